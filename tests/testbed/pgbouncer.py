"""Prepares a PgBouncer in transaction mode."""

import signal
from pathlib import Path

from .server import ADMIN, Launch, Site


def prepare(prefix: Path, site: Site, server_port: int) -> Launch:
    """The site has the password of the server that it stands in front of."""
    accounts, settings = site.home / "accounts", site.home / "pgbouncer.ini"
    accounts.write_text(f'"{ADMIN}" "{site.password}"\n')
    settings.write_text(
        f"[databases]\n* = host=127.0.0.1 port={server_port}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {site.port}\nunix_socket_dir =\n"
        f"auth_type = scram-sha-256\nauth_file = {accounts}\npool_mode = transaction\n"
    )
    libraries = ":".join(map(str, (prefix / "usr").glob("lib/*-linux-gnu")))
    return Launch(
        [prefix / "usr/sbin/pgbouncer", settings],
        ready_message="process up",
        stop_signal=signal.SIGKILL,
        environment={"LD_LIBRARY_PATH": libraries},
    )
