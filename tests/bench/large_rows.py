"""Peak memory with rows of 100 MB."""

from . import checks, growth
from .databases import Database
from .harness import Bench, Workload

MEGABYTES, ROWS = 100, 6


def digests(database: Database) -> list[str]:
    return checks.cells_of(database.query("SELECT n, md5(content) FROM large ORDER BY n"))


def m1(bench: Bench) -> list[Workload]:
    if not (compiler := bench.compiler):
        return []
    postgres, mysql = bench.postgres.sibling("large"), bench.mysql.sibling("large")
    postgres.recreate()
    growth.large_rows(postgres, MEGABYTES, ROWS)
    bench.mysql.query("SET GLOBAL max_allowed_packet = 1 << 30")
    mysql.recreate()
    compiler.contender(postgres, mysql, table="large")()
    expected = digests(postgres)

    def copy(source: Database, target: Database, is_upsert: bool) -> Workload:
        sinkc = compiler.contender(source, target, table="large")

        def reset() -> None:
            target.recreate()
            if is_upsert:
                sinkc()
                target.query("UPDATE large SET content = ''")

        way = "upserted into" if is_upsert else "to a new table in"
        title = f"M1: rows of {MEGABYTES} MB from {source.product}, {way} {target.product}"
        return Workload(title, target, reset, expected, sinkc, [], 2 * MEGABYTES + 64, digests)

    return [
        copy(source, server.sibling("target"), is_upsert)
        for source, server in ((postgres, postgres), (mysql, postgres), (postgres, mysql))
        for is_upsert in (False, True)
    ]
