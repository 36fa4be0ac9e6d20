"""The other programs that copy tables, installed on first use."""

import tempfile
from dataclasses import replace
from pathlib import Path

from testbed import install, java
from testbed.folders import servers_folder

from . import checks, usage
from .databases import Database, Mysql, Postgres
from .usage import Contender, Usage

APITAP_VERSION = "0.63.0"

# No peer is known to report on its use; this asks later versions not to.
NO_TELEMETRY = {"DO_NOT_TRACK": "1"}

TRANSFER = """
import apitap, os
source, target, table, mode = (os.environ[name] for name in ("SOURCE", "TARGET", "TABLE", "MODE"))
apitap.transfer(source, target, table, mode=mode)
"""


def apitap(source: Database, target: Database, mode: str = "replace") -> Contender:
    prefix = servers_folder() / f"apitap-{APITAP_VERSION}"
    python = install.from_pypi(prefix, f"apitap=={APITAP_VERSION}") / "bin/python"
    # Unqualified, since a schema in the name would carry over to the target.
    environment = {**NO_TELEMETRY, "SOURCE": source.url, "TARGET": target.url, "TABLE": "orders"}
    environment["MODE"] = mode

    def transfer() -> Usage:
        used = usage.of_command([python, "-I", "-c", TRANSFER], environment)
        if checks.primary_key(target):
            return used
        adding = usage.timed(lambda: target.query("ALTER TABLE orders ADD PRIMARY KEY (id)"))
        return replace(used, seconds=used.seconds + adding)

    return transfer


def jdbc_loop(source: Postgres, target: Postgres) -> Contender:
    programs = servers_folder()
    class_path = f"{java.compile_into(programs / 'classes', programs)}:{postgres_jar()}"
    arguments = ["-cp", class_path, "JdbcLoop", source.jdbc_url, target.jdbc_url, source.user]
    environment = {**NO_TELEMETRY, "PASSWORD": source.password}
    return lambda: usage.of_command([java.home(programs) / "bin/java", *arguments], environment)


def kafka_loop(broker: str, topic: str, target: Postgres) -> Contender:
    programs = servers_folder()
    class_path = java.compile_for_kafka(programs / "classes", programs)
    url = f"{target.jdbc_url}&{target.batch_rewriting}"
    arguments = ["-cp", str(class_path), "KafkaLoop", broker, topic, url, target.user]
    environment = {**NO_TELEMETRY, "PASSWORD": target.password}
    return lambda: usage.of_command([java.home(programs) / "bin/java", *arguments], environment)


def psql_copy(file: Path, target: Postgres) -> Contender:
    copy = f"\\copy orders FROM '{file}' (FORMAT csv)"
    return lambda: usage.of_command([*target.psql, "--command", copy], target.environment)


def dump_and_restore(source: Postgres, target: Postgres) -> Contender:
    def copy() -> Usage:
        with tempfile.TemporaryDirectory(dir=source.home) as folder:
            tools = source.prefix / "bin"
            dump = ["-Fd", "-j2", "-Z0", "-f", folder, source.plain_url]
            restore = ["-j2", "--exit-on-error", "-d", target.plain_url, folder]
            first = usage.of_command([tools / "pg_dump", *dump], source.environment)
            return first.then(
                usage.of_command([tools / "pg_restore", *restore], target.environment)
            )

    return copy


def pgloader(source: Mysql, target: Postgres) -> Contender:
    usr = install.from_debian(servers_folder() / "pgloader", "pgloader") / "usr"
    # By default it runs out of memory, and gives the timestamps a time zone.
    load = f"""
        LOAD DATABASE FROM mysql://{source.user}@{source.location}
        INTO {target.plain_url}
        WITH on error stop, prefetch rows = 10000
        CAST type datetime to timestamp
        ALTER SCHEMA '{source.name}' RENAME TO 'public';
    """
    environment = {**NO_TELEMETRY, **target.environment, "MYSQL_PWD": source.password}
    environment["LD_LIBRARY_PATH"] = ":".join(map(str, usr.glob("lib/*-linux-gnu")))

    def copy() -> Usage:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / "whole.load"
            file.write_text(load)
            return usage.of_command([usr / "bin/pgloader", "--root-dir", folder, file], environment)

    return copy


def postgres_jar() -> Path:
    return java.jars(servers_folder()) / "postgresql.jar"


def java_version() -> int:
    return java.version(java.home(servers_folder()) / "bin/javac")
