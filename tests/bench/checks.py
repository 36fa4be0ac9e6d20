"""Whether a target is a faithful, keyed and durable copy."""

import zlib
from dataclasses import dataclass

from .databases import Database, Postgres, Sqlite

# Columns that both servers print alike.
PLAIN = "id customer_id status amount weight quantity order_date email reference note"


@dataclass(frozen=True)
class Summary:
    """Equal for equal tables, on either kind of server. SQLite spells its values in its own way."""

    rows: int
    checksum: int
    key: str
    durable: bool


@dataclass(frozen=True)
class Inventory:
    """The same for several tables."""

    checksum: int
    indexes: int
    foreign_keys: int
    durable_tables: int


def summarize(database: Database) -> Summary:
    """Of its table `orders`."""
    if isinstance(database, Sqlite):
        lines = database.query("SELECT * FROM orders").splitlines()
        key = database.query("SELECT name FROM pragma_table_info('orders') WHERE pk")
        return Summary(len(lines), sum(zlib.crc32(line.encode()) for line in lines), key, True)
    rows, checksum = map(int, cells_of(database.query(totals(database, "orders"))))
    return Summary(rows, checksum, primary_key(database), durable_tables(database, ["orders"]) == 1)


def summarize_all(tables: list[str], database: Database) -> Inventory:
    """Of tables that have the columns of `orders`."""
    contents = database.query(";".join(totals(database, table) for table in tables))
    if isinstance(database, Postgres):
        indexes = "SELECT count(*) FROM pg_index WHERE indisvalid AND indrelid::regclass::text"
        keys = """SELECT count(*) FROM pg_constraint
            WHERE contype = 'f' AND convalidated AND conrelid::regclass::text"""
    else:
        indexes = """SELECT count(*) FROM information_schema.statistics
            WHERE seq_in_index = 1 AND table_schema = DATABASE() AND table_name"""
        keys = """SELECT count(*) FROM information_schema.referential_constraints
            WHERE constraint_schema = DATABASE() AND table_name"""
    counts = (int(database.query(f"{count} IN {listed(tables)}")) for count in (indexes, keys))
    checksum = zlib.crc32(" ".join(cells_of(contents)).encode())
    return Inventory(checksum, next(counts), next(counts), durable_tables(database, tables))


def totals(database: Database, table: str) -> str:
    """A query of its count and checksum."""
    if isinstance(database, Postgres):
        cells = [f"{column}::text" for column in PLAIN.split()]
        cells += ["is_gift::int::text", "to_char(created_at, 'YYYY-MM-DD HH24:MI:SS.US')"]
        number = "('x' || {})::bit(60)::bigint"
    else:
        cells = [f"CAST({column} AS char)" for column in [*PLAIN.split(), "is_gift + 0"]]
        cells += ["DATE_FORMAT(created_at, '%Y-%m-%d %H:%i:%s.%f')"]
        number = "CAST(CONV({}, 16, 10) AS unsigned)"
    row = ", ".join(f"coalesce({cell}, '<null>')" for cell in cells)
    row_hash = number.format(f"left(md5(concat_ws('|', {row})), 15)")
    return f"SELECT count(*), coalesce(sum({row_hash}), 0) FROM {table}"


def durable_tables(database: Database, tables: list[str]) -> int:
    if isinstance(database, Postgres):
        count = "SELECT count(*) FROM pg_class WHERE relpersistence = 'p' AND relname"
    else:
        count = """SELECT count(*) FROM information_schema.tables
            WHERE table_schema = DATABASE() AND engine = 'InnoDB' AND table_name"""
    return int(database.query(f"{count} IN {listed(tables)}"))


def listed(names: list[str]) -> str:
    return f"({', '.join(map(repr, names))})"


def cells_of(output: str) -> list[str]:
    """From either server's client."""
    return output.replace("|", " ").split()


def primary_key(database: Database) -> str:
    """Its columns, or nothing."""
    return database.query(f"""
        SELECT k.column_name
        FROM information_schema.table_constraints AS c
        JOIN information_schema.key_column_usage AS k
            USING (table_schema, table_name, constraint_name)
        WHERE c.constraint_type = 'PRIMARY KEY'
            AND concat(table_schema, '.', table_name) = '{database.path("orders")}'
        ORDER BY k.ordinal_position""")
