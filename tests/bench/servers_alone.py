"""The work that PostgreSQL must do whatever the client, on two connections."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from .databases import Postgres
from .usage import Contender, Usage, timed


def halves(rows: int) -> list[str]:
    return [f"id <= {rows // 2}", f"id > {rows // 2}"]


def together(database: Postgres, statements: Iterable[str]) -> None:
    with ThreadPoolExecutor() as pool:
        list(pool.map(database.query, statements))


def export(source: Postgres, rows: int, files: list[str]) -> None:
    copy = "COPY (SELECT * FROM orders WHERE {}) TO '{}' (FORMAT binary)"
    together(source, map(copy.format, halves(rows), files))


def load(source: Postgres, target: Postgres, rows: int) -> Contender:
    files = [str(source.home / f"{source.name}-{half}.copy") for half in (1, 2)]
    export(source, rows, files)
    columns = source.query("""
        SELECT string_agg(concat_ws(' ', attname, format_type(atttypid, atttypmod),
            CASE WHEN attnotnull THEN 'NOT NULL' END), ', ' ORDER BY attnum)
        FROM pg_attribute WHERE attrelid = 'orders'::regclass AND attnum > 0""")

    def work() -> None:
        export(source, rows, ["/dev/null"] * 2)
        target.query(f"CREATE TABLE orders ({columns})")
        together(target, (f"COPY orders FROM '{file}' (FORMAT binary)" for file in files))
        target.query("ALTER TABLE orders ADD PRIMARY KEY (id)")

    return lambda: Usage(timed(work))


def upsert(source: Postgres, target: Postgres, rows: int) -> Contender:
    """The target must hold the source's rows in a table `incoming`."""
    updates = source.query("""
        SELECT string_agg(format('%1$I = excluded.%1$I', attname), ', ')
        FROM pg_attribute WHERE attrelid = 'orders'::regclass AND attnum > 0 AND attname <> 'id'""")
    insert = "INSERT INTO orders SELECT * FROM incoming WHERE {} ON CONFLICT (id) DO UPDATE SET {}"

    def work() -> None:
        export(source, rows, ["/dev/null"] * 2)
        together(target, (insert.format(half, updates) for half in halves(rows)))

    return lambda: Usage(timed(work))
