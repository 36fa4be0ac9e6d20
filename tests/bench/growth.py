"""What ten times as much of one thing costs, from PostgreSQL to PostgreSQL."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

from . import servers_alone
from .databases import Postgres
from .sinkc import Compiler, every_table
from .usage import Contender, Usage

FACTOR = 10


@dataclass(frozen=True)
class Dimension:
    unit: str
    small: int
    fill: Callable[[Postgres, int], object]
    # What the server does for the same rows without a client, given source, target and size.
    floor: Callable[[Postgres, Postgres, int], Contender] | None = None
    # How often it grows by the factor.
    steps: int = 1


@dataclass(frozen=True)
class Growth:
    title: str
    small: list[Usage]
    large: list[Usage]


def wide_table(source: Postgres, columns: int, rows: int) -> None:
    cells = (
        f"n + {place} AS c{place}" if place % 2 else f"(n % 97)::text AS c{place}"
        for place in range(1, columns)
    )
    keyed_table(source, "wide", ", ".join(cells), rows)


def large_rows(source: Postgres, megabytes: int, rows: int) -> None:
    # 100 kB of digests, which repeat too far apart for the server to compress them.
    digests = "string_agg(encode(sha256(int8send(n * 10000 + part)), 'hex'), '')"
    text = f"repeat({digests}, {10 * megabytes})"
    cell = f"(SELECT decode({text}, 'hex') FROM generate_series(1, 3125) AS part)"
    keyed_table(source, "large", f"{cell} AS content", rows)


def small_tables(source: Postgres, tables: int, rows: int) -> None:
    for table in range(tables):
        keyed_table(source, f"t{table}", f"md5(n::text) AS c{table}", rows)


def dimensions(rows: int) -> list[Dimension]:
    return [
        Dimension("rows", rows, Postgres.generate_orders, servers_alone.load),
        Dimension("rows of 1,000 columns", rows // 100, lambda s, n: wide_table(s, 1000, n)),
        Dimension("rows of 10 MB", max(rows // 50_000, 1), lambda s, n: large_rows(s, 10, n)),
        Dimension(
            "rows in each of 200 tables",
            rows // 1000,
            lambda s, n: small_tables(s, 200, n),
            steps=2,
        ),
        Dimension("columns", 100, lambda s, n: wide_table(s, n, rows // 50)),
        Dimension("MB a row", 1, lambda s, n: large_rows(s, n, rows // 25_000)),
        Dimension("tables", 20, lambda s, n: small_tables(s, n, rows // 1000)),
    ]


def keyed_table(source: Postgres, name: str, cells: str, rows: int) -> None:
    source.query(f"""
        CREATE TABLE {name} AS SELECT n, {cells} FROM generate_series(1, {max(rows, 1)}) AS n;
        ALTER TABLE {name} ADD PRIMARY KEY (n);
        VACUUM ANALYZE {name}""")


def contents(database: Postgres) -> str:
    """Each table's name, count and checksum, and whether it is logged and keyed."""
    return database.query(r"""
        SELECT format('SELECT %L, count(*), sum(hashtextextended(each::text, 0)) FROM %I AS each',
            (relname, relpersistence, oid IN (SELECT indrelid FROM pg_index WHERE indisprimary)),
            relname)
        FROM pg_class WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace
        ORDER BY relname \gexec""")


def measure(compiler: Compiler, postgres: Postgres, rows: int, repeats: int) -> list[Growth]:
    target = postgres.sibling("target")

    def copiers(source: Postgres, dimension: Dimension, size: int) -> list[Contender]:
        """sinkc, and then the floor if there is one."""
        label = f"{size:,} {dimension.unit}"
        print(f"Generating {label}", file=sys.stderr)
        source.recreate()
        dimension.fill(source, size)
        expected = contents(source)
        target.recreate()
        reader = every_table(source)
        job = compiler.locked_job(source, target, "${table_name}", extras=reader)
        compiler.build(job)

        def copy(contender: Contender) -> Usage:
            target.recreate()
            target.settle()
            used = contender()
            if contents(target) != expected:
                raise SystemExit(f"{label}: the target differs from the source")
            print(f"{label}: {used.seconds:.2f} s", file=sys.stderr)
            return used

        floor = [dimension.floor(source, target, size)] if dimension.floor else []
        return [partial(copy, contender) for contender in (job.run, *floor)]

    def grow(dimension: Dimension) -> list[Growth]:
        sizes = [dimension.small * FACTOR**step for step in range(dimension.steps + 1)]
        sources = [postgres.sibling(f"size{step}") for step in range(len(sizes))]
        contenders = list(map(copiers, sources, [dimension] * len(sizes), sizes))
        # By contender, and then by size.
        turns = list(zip(*contenders, strict=True))
        runs: list[list[list[Usage]]] = [[[] for _ in sizes] for _ in turns]
        for _ in range(repeats):
            for copies, own in zip(turns, runs, strict=True):
                for copy, used in zip(copies, own, strict=True):
                    used.append(copy())
        for database in (*sources, target):
            database.drop()
        titles = [f"{small:,} to {large:,} {dimension.unit}" for small, large in pairwise(sizes)]
        titles += ["The same, servers alone"] * len(titles) * bool(dimension.floor)
        steps = (step for own in runs for step in pairwise(own))
        return [Growth(title, *step) for title, step in zip(titles, steps, strict=True)]

    return [growth for dimension in dimensions(rows) for growth in grow(dimension)]
