"""The backlog spread over ten tables with foreign keys, beside MySQL's own replica."""

from dataclasses import replace
from functools import partial

from . import checks, usage
from .databases import Database, Mysql
from .followers import MEGABYTES_LIMIT, Follower, Streams, Tables
from .rounds import SINKC, Race
from .sinkc import Compiler, Extras, connection
from .usage import Usage

PARTS = [f"orders_{number}" for number in range(10)]
CUSTOMERS = 100_003
REPLICA = "MySQL's replica"


def create(database: Database) -> None:
    """Its server must have the table `origin.orders`."""
    script = ["CREATE TABLE customers (id int PRIMARY KEY)"]
    for table in PARTS:
        script += [
            f"CREATE TABLE {table} LIKE origin.orders",
            f"ALTER TABLE {table} ADD FOREIGN KEY (customer_id) REFERENCES customers (id)",
        ]
    database.query(";\n".join(script))


def fill(database: Database) -> None:
    create(database)
    script = [
        f"SET cte_max_recursion_depth = {CUSTOMERS}",
        f"""INSERT INTO customers WITH RECURSIVE series (n) AS
            (SELECT 0 UNION ALL SELECT n + 1 FROM series WHERE n + 1 < {CUSTOMERS})
            SELECT n FROM series""",
        *(
            f"INSERT INTO {table} SELECT * FROM origin.orders WHERE id % {len(PARTS)} = {place}"
            for place, table in enumerate(PARTS)
        ),
    ]
    database.query(";\n".join(script))


def tidy(database: Database) -> None:
    tables = ", ".join(PARTS)
    database.query(f"ANALYZE TABLE {tables}; FLUSH TABLES {tables} FOR EXPORT; UNLOCK TABLES")


def sinkc(compiler: Compiler, source: Mysql, target: Mysql) -> Follower:
    source.recreate()
    create(source)
    target.recreate()
    tables = f'table-pattern = "{source.name}[.].*"'
    reader = Extras(source=f"{source.cdc_plugin} {{ {connection(source, 'source')}\n{tables} }}")
    follower = Follower.of(compiler.stream(source, target, "${table_name}", reader), SINKC, target)

    def begin() -> None:
        create(target)
        follower.begin()

    return replace(follower, begin=begin)


def replica(source: Mysql, target: Mysql) -> Follower:
    def position() -> tuple[str, str]:
        file, offset, *_ = source.query("SHOW BINARY LOG STATUS").split()
        return file, offset

    def begin() -> None:
        fill(target)
        file, offset = position()
        target.query(f"""
            SET GLOBAL replica_parallel_workers = 2;
            CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = {source.port},
                SOURCE_LOG_FILE = '{file}', SOURCE_LOG_POS = {offset}, GET_SOURCE_PUBLIC_KEY = 1""")

    def catch_up() -> Usage:
        file, offset = position()
        script = f"""
            START REPLICA USER = '{source.user}' PASSWORD = '{source.password}';
            DO SOURCE_POS_WAIT('{file}', {offset})"""
        used = Usage(usage.timed(lambda: target.query(script)))
        target.query("STOP REPLICA; RESET REPLICA ALL")
        return used

    return Follower(REPLICA, target, begin, catch_up)


def c5(streams: Streams) -> list[Race]:
    bench, source = streams.bench, streams.mysql
    targets = Mysql.of(bench.provide("mysql_replica"))
    for server in (source, targets):
        bench.source(server)
    followers = [replica(source, targets.sibling(source.name))]
    if bench.compiler:
        followers.insert(0, sinkc(bench.compiler, source, targets.sibling("by_sinkc")))
    tables = Tables(lambda own, _: fill(own), tidy, partial(checks.summarize_all, PARTS))
    change = partial(source.change_orders, bench.rows, streams.changes, PARTS)
    results = streams.race(source, followers, change, streams.repeats, tables)
    title = f"C5: {streams.changes:,} changes to ten tables with foreign keys, MySQL to MySQL"
    return [Race(title, {REPLICA: 0.7}, MEGABYTES_LIMIT, results)]
