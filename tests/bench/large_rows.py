"""Peak memory with rows of 100 MB."""

from functools import partial

from . import checks, growth
from .databases import Database, Postgres, Sqlite
from .followers import Follower, Streams, Tables
from .harness import Bench, Workload
from .rounds import SINKC, Race

MEGABYTES, ROWS = 100, 6
BESIDE_ROWS = 64


def digests(database: Database) -> list[str]:
    listed = database.query("SELECT n, md5(content) FROM large ORDER BY n")
    # SQLite's texts come quoted.
    return checks.cells_of(listed.replace("'", ""))


def fill(source: Database, rows: int) -> None:
    if isinstance(source, Postgres):
        growth.large_rows(source, MEGABYTES, rows)
        return
    source.query("SET GLOBAL max_allowed_packet = 1 << 30")
    source.query("CREATE TABLE large (n int PRIMARY KEY, content longblob)")
    for row in range(1, rows + 1):
        source.query(
            f"INSERT INTO large VALUES ({row}, repeat(random_bytes(1000), {1000 * MEGABYTES}))"
        )


def m1(bench: Bench) -> list[Workload]:
    if not (compiler := bench.compiler):
        return []
    postgres, mysql = bench.postgres.sibling("large"), bench.mysql.sibling("large")
    sqlite = Sqlite.within(compiler.folder)
    for source in postgres, mysql:
        source.recreate()
        fill(source, ROWS)

    def copies(source: Database, target: Database) -> list[Workload]:
        sinkc = compiler.contender(source, target, table="large")

        def make_stale() -> None:
            target.recreate()
            sinkc()
            target.query("UPDATE large SET content = ''")

        start, expected = f"M1: rows of {MEGABYTES} MB from {source.product},", digests(source)
        limit = 2 * MEGABYTES + BESIDE_ROWS
        return [
            Workload(
                f"{start} {way} {target.product}",
                target,
                reset,
                expected,
                sinkc,
                [],
                limit,
                digests,
            )
            for way, reset in (
                ("to a new table in", target.recreate),
                ("upserted into", make_stale),
            )
        ]

    routes = (postgres, postgres), (mysql, postgres), (postgres, mysql), (postgres, sqlite)
    return [each for source, server in routes for each in copies(source, server.sibling("target"))]


def m2(streams: Streams) -> list[Race]:
    if not (compiler := streams.bench.compiler):
        return []
    rows, target = ROWS // 2, streams.bench.postgres.sibling("by_sinkc")
    tables = Tables(lambda source, _: fill(source, rows), lambda _: None, digests)
    changes = {
        "inserts": f"INSERT INTO large SELECT n + {rows}, content FROM large",
        "updates": "UPDATE large SET content = substr(content, 2)",
    }
    races = []
    for source in streams.sources():
        source.recreate()
        fill(source, 0)
        followers = [Follower.of(compiler.stream(source, target, "large"), SINKC, target)]
        for name, sql in changes.items():
            results = streams.race(source, followers, partial(source.query, sql), 1, tables)
            title = f"M2: {name} of rows of {MEGABYTES} MB from {source.product} to PostgreSQL"
            races.append(Race(title, {}, 2 * MEGABYTES + BESIDE_ROWS, results))
    return races
