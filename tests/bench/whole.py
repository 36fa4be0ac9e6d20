"""A whole database: a few large tables and many small ones, each with its key and three indexes."""

import sys
from dataclasses import replace
from functools import partial
from itertools import pairwise

from . import checks, peers
from .databases import Database, Mariadb, Postgres
from .harness import Bench, Peer, Workload
from .sinkc import every_table

LARGE = [f"large_{number}" for number in range(4)]
SMALL = [f"small_{number}" for number in range(200)]
SMALL_ROWS = 200
INDEXED = ["customer_id", "created_at", "email"]


def generate(source: Database, rows: int) -> None:
    print(f"Generating {len(LARGE + SMALL)} tables in {source.product}", file=sys.stderr)
    source.recreate()
    source.generate_orders(rows // len(LARGE))
    like = "(LIKE orders INCLUDING ALL)" if isinstance(source, Postgres) else "LIKE orders"
    script = []
    for table in LARGE + SMALL:
        size = SMALL_ROWS if table in SMALL else rows
        script += [
            f"CREATE TABLE {table} {like}",
            f"INSERT INTO {table} SELECT * FROM orders WHERE id <= {size}",
            *(f"CREATE INDEX {table}_{column} ON {table} ({column})" for column in INDEXED),
            f"{'VACUUM ANALYZE' if isinstance(source, Postgres) else 'ANALYZE TABLE'} {table}",
        ]
    source.query(";\n".join([*script, "DROP TABLE orders"]))
    source.settle()


def copy(bench: Bench, title: str, source: Database, target: Database, peer: Peer) -> Workload:
    summarize = partial(checks.summarize_all, LARGE + SMALL)
    extras = replace(every_table(source), sink="create_constraints = true")
    sinkc = None
    if bench.compiler:
        sinkc = bench.compiler.contender(source, target, table="${table_name}", extras=extras)
    return Workload(
        title, target, target.recreate, summarize(source), sinkc, [peer], summarize=summarize
    )


def w1(bench: Bench) -> list[Workload]:
    source, target = bench.postgres.sibling("whole"), bench.postgres.sibling("target")
    generate(source, bench.rows)
    peer = Peer("pg_dump, pg_restore", peers.dump_and_restore(source, target), 0.8)
    return [copy(bench, "W1: a whole database, PostgreSQL to PostgreSQL", source, target, peer)]


def w2(bench: Bench) -> list[Workload]:
    """pgloader can neither log in to MySQL 8.4 nor read the catalog of earlier 8.x."""
    source = Mariadb.of(bench.provide("mariadb")).sibling("whole")
    target = bench.postgres.sibling("target")
    generate(source, bench.rows)
    # The rows are known to match, and a check would rebuild each table.
    script = ["SET foreign_key_checks = 0"]
    for parent, child in (*pairwise(LARGE), *pairwise(SMALL)):
        script.append(f"ALTER TABLE {child} ADD FOREIGN KEY (id) REFERENCES {parent} (id)")
    source.query(";\n".join(script))
    title = "W2: a whole database with foreign keys, MariaDB to PostgreSQL"
    peer = Peer("pgloader", peers.pgloader(source, target), 0.4)
    return [copy(bench, title, source, target, peer)]
