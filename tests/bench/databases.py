"""The kinds of database. The servers are reached through their own command-line clients."""

import hashlib
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

from testbed.processes import run

D = TypeVar("D", bound="Database")


@dataclass(frozen=True)
class Database(ABC):
    """Every URL turns TLS off, since the clients' defaults differ."""

    prefix: Path
    home: Path
    port: int
    user: str
    password: str
    name: str

    product: ClassVar[str]
    driver: ClassVar[str]
    cdc_plugin: ClassVar[str]
    scheme: ClassVar[str]
    own_database: ClassVar[str]
    url_options: ClassVar[str]
    jdbc_options: ClassVar[str]
    batch_rewriting: ClassVar[str]

    @classmethod
    def of(cls, server: dict[str, Any]) -> Self:
        """From an entry of the test bed's manifest."""
        folders = Path(server["prefix"]), Path(server["log"]).parent
        return cls(*folders, server["port"], server["user"], server["password"], cls.own_database)

    def sibling(self, name: str) -> Self:
        return replace(self, name=name)

    def drop(self) -> None:
        self.sibling(self.own_database).query(f"DROP DATABASE IF EXISTS {self.name}")

    def recreate(self, options: str = "") -> None:
        self.drop()
        self.sibling(self.own_database).query(f"CREATE DATABASE {self.name} {options}")

    @property
    def location(self) -> str:
        return f"127.0.0.1:{self.port}/{self.name}"

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.user}:{self.password}@{self.location}?{self.url_options}"

    @property
    def plain_url(self) -> str:
        """Without the password."""
        return f"{self.scheme}://{self.user}@{self.location}?{self.url_options}"

    @property
    def jdbc_url(self) -> str:
        return f"jdbc:{self.scheme}://{self.location}?{self.jdbc_options}"

    @abstractmethod
    def query(self, sql: str) -> str:
        """Runs a script, and returns its rows without headings."""

    @abstractmethod
    def path(self, table: str) -> str:
        """The table's qualified name."""

    @abstractmethod
    def generate_orders(self, rows: int) -> None: ...

    @abstractmethod
    def change_orders(self, rows: int, changes: int) -> None: ...

    @abstractmethod
    def settle(self) -> None:
        """Clears up after earlier work, so that no run pays for the one before."""


class Postgres(Database):
    product = "PostgreSQL"
    driver = "org.postgresql.Driver"
    cdc_plugin = "Postgres-CDC"
    scheme = "postgresql"
    own_database = "postgres"
    url_options = jdbc_options = "sslmode=disable"
    batch_rewriting = "reWriteBatchedInserts=true"

    @property
    def psql(self) -> list[str | Path]:
        flags = ["--no-psqlrc", "--quiet", "--tuples-only", "--no-align", "--set=ON_ERROR_STOP=1"]
        return [self.prefix / "bin/psql", *flags, self.plain_url]

    @property
    def environment(self) -> dict[str, str]:
        return {"PGPASSWORD": self.password, "PGCLIENTENCODING": "UTF8"}

    def query(self, sql: str) -> str:
        return run(self.psql, self.environment, input=sql).strip()

    def drop(self) -> None:
        # A slot's reader outlives its client for a moment.
        self.sibling(self.own_database).query(f"""
            SELECT pg_terminate_backend(active_pid, 5000) FROM pg_replication_slots
            WHERE database = '{self.name}'""")
        super().drop()

    def path(self, table: str) -> str:
        return f"public.{table}"

    def generate_orders(self, rows: int) -> None:
        self.query(f"\\set rows {rows}\n{script('orders.postgres.sql')}")

    def change_orders(self, rows: int, changes: int) -> None:
        sizes = f"\\set rows {rows}\n\\set changes {changes}"
        self.query(f"{sizes}\n{script('changes.postgres.sql')}")

    def settle(self) -> None:
        self.query("CHECKPOINT")


class Mysql(Database):
    product = "MySQL"
    driver = "com.mysql.cj.jdbc.Driver"
    cdc_plugin = "MySQL-CDC"
    scheme = "mysql"
    own_database = "mysql"
    client = "bin/mysql"
    url_options = "ssl-mode=DISABLED"
    jdbc_options = "sslMode=DISABLED&allowPublicKeyRetrieval=true"
    batch_rewriting = "rewriteBatchedStatements=true"

    def query(self, sql: str) -> str:
        flags = ["--no-defaults", "--skip-column-names", "--default-character-set=utf8mb4"]
        login = ["--host=127.0.0.1", f"--port={self.port}", f"--user={self.user}", self.name]
        libraries = ":".join(map(str, self.prefix.glob("usr/lib/*-linux-gnu")))
        environment = {"MYSQL_PWD": self.password, "LD_LIBRARY_PATH": libraries}
        return run([self.prefix / self.client, *flags, *login], environment, input=sql).strip()

    def path(self, table: str) -> str:
        return f"{self.name}.{table}"

    def generate_orders(self, rows: int) -> None:
        self.query(f"SET @rows = {rows};\n{script('orders.mysql.sql')}")
        # MySQL has no CHECKPOINT, but this writes out the table's pages.
        self.query("FLUSH TABLES orders FOR EXPORT; UNLOCK TABLES")

    def change_orders(self, rows: int, changes: int, tables: Sequence[str] = ("orders",)) -> None:
        """Each row is in the table whose place is the remainder of its id."""
        head, branch, tail = script("changes.mysql.sql").split("-- For each table\n")
        branches = (branch.format(place=at, table=table) for at, table in enumerate(tables))
        sizes = f"SET @rows = {rows}, @changes = {changes}, @tables = {len(tables)};\n"
        self.query("".join([sizes, head, *branches, tail]))

    def settle(self) -> None:
        # Dropping a table has already discarded its pages; only its binlog is left.
        self.query("RESET BINARY LOGS AND GTIDS")


class Mariadb(Mysql):
    """Only ever a source."""

    product = "MariaDB"
    client = "usr/bin/mariadb"

    def generate_orders(self, rows: int) -> None:
        sql = script("orders.mysql.sql").replace(
            "cte_max_recursion_depth", "max_recursive_iterations"
        )
        self.query(f"SET @rows = {rows};\n{sql}")

    def settle(self) -> None:
        self.query("RESET MASTER")


class Sqlite(Database):
    """Only ever a target. It is a file in `home`."""

    product = "SQLite"
    driver = "org.sqlite.JDBC"

    @classmethod
    def within(cls, folder: Path) -> Self:
        return cls(folder, folder, 0, "", "", "main")

    @property
    def file(self) -> Path:
        return self.home / f"{self.name}.db"

    @property
    def jdbc_url(self) -> str:
        return f"jdbc:sqlite:{self.file}"

    def query(self, sql: str) -> str:
        with closing(sqlite3.connect(self.file)) as connection, connection:
            connection.create_function("md5", 1, lambda value: hashlib.md5(value).hexdigest())
            return "\n".join("|".join(map(repr, row)) for row in connection.execute(sql))

    def drop(self) -> None:
        self.file.unlink(missing_ok=True)

    def recreate(self, options: str = "") -> None:
        self.drop()

    def path(self, table: str) -> str:
        return table

    def generate_orders(self, rows: int) -> None:
        raise NotImplementedError

    def change_orders(self, rows: int, changes: int) -> None:
        raise NotImplementedError

    def settle(self) -> None:
        """Each commit has been synced."""


def script(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")
