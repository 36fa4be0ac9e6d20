"""What every kind of server is given, and what it answers."""

import contextlib
import random
import signal
import socket
from dataclasses import dataclass, field
from pathlib import Path

from .processes import Command

ADMIN = "sinkc"
TLS_USER = "tls_only"
# Below those that the system gives to connections, which could take one before its server binds it.
PORTS = range(10_000, 32_768)
UNUSED_PORTS = iter(random.sample(PORTS, len(PORTS)))


@dataclass(frozen=True)
class Site:
    """`home` is private to the server, and holds its certificate and key."""

    home: Path
    port: int
    password: str
    durable: bool

    @property
    def data(self) -> Path:
        return self.home / "data"


@dataclass(frozen=True)
class Launch:
    """How to start a server whose data folder is ready."""

    command: Command
    ready_message: str
    stop_signal: signal.Signals
    environment: dict[str, str] = field(default_factory=dict)
    # An interpreter may lie where only root can reach it.
    sheds_root: bool = True


def free_port() -> int:
    """One that this process has not given out before."""
    for port in UNUSED_PORTS:
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise SystemExit("no port is free")
