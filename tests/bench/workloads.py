"""What is measured. A workload is a function that `WORKLOADS` lists."""

from collections.abc import Callable
from dataclasses import replace

from . import checks, large_rows, link, peers, seatunnel, servers_alone, topics, whole
from .databases import Database, Postgres, Sqlite
from .harness import Bench, Peer, Workload
from .sinkc import Compiler, Extras
from .usage import Usage


def new_table(bench: Bench, name: str, source: Database, target: Database, *more: Peer) -> Workload:
    title = f"{name}: {source.product} to a new {target.product} table"
    apitap = Peer("apitap", peers.apitap(source, target), 0.95)
    return bench.workload(title, source, target, [apitap, *more])


def b1(bench: Bench) -> list[Workload]:
    source, target = bench.source(bench.postgres), bench.postgres.sibling("target")
    floor = Peer("servers alone", servers_alone.load(source, target, bench.rows), 1.1)
    return [new_table(bench, "B1", source, target, floor)]


def b2(bench: Bench) -> list[Workload]:
    return [new_table(bench, "B2", bench.source(bench.mysql), bench.postgres.sibling("target"))]


def b3(bench: Bench) -> list[Workload]:
    sources = bench.source(bench.mysql), bench.source(bench.postgres)
    return [new_table(bench, "B3", source, bench.mysql.sibling("target")) for source in sources]


def b4(bench: Bench) -> list[Workload]:
    source, target = bench.source(bench.postgres), bench.postgres.sibling("target")

    def fill_with_stale_rows() -> None:
        target.recreate(f"TEMPLATE {source.name}")
        # Unlike an UPDATE, a rewrite leaves no free space for the upsert to enjoy.
        target.query("""
            CREATE TABLE incoming AS TABLE orders;
            ALTER TABLE incoming ADD PRIMARY KEY (id);
            ALTER TABLE orders ALTER amount TYPE numeric(12, 2) USING amount + 0.01;
            VACUUM ANALYZE orders, incoming""")
        if checks.summarize(target) == bench.sources[source]:
            raise SystemExit("The checksum can't tell stale rows from fresh ones")

    rivals = [
        Peer("servers alone", servers_alone.upsert(source, target, bench.rows), 1.25),
        Peer("JDBC loop", peers.jdbc_loop(source, target), 0.3),
    ]
    title = "B4: PostgreSQL into a full PostgreSQL table, as an upsert"
    return [bench.workload(title, source, target, rivals, fill_with_stale_rows)]


def u1(bench: Bench) -> list[Workload]:
    if not bench.compiler:
        return []
    source, target = bench.source(bench.postgres), bench.postgres.sibling("target")
    upsert = bench.compiler.contender(source, target)

    def make_stale(one_in: int) -> None:
        target.recreate(f"TEMPLATE {source.name}")
        target.query(f"""
            ALTER TABLE orders ALTER amount TYPE numeric(12, 2)
                USING amount + CASE WHEN id % {one_in} = 0 THEN 0.01 ELSE 0 END;
            VACUUM ANALYZE orders""")

    def change_every_row() -> Usage:
        make_stale(1)
        target.settle()
        return upsert()

    title, peer = "U1: B4, where 1 row in 100 has changed", Peer("B4", change_every_row, 0.5)
    return [Workload(title, target, lambda: make_stale(100), bench.sources[source], upsert, [peer])]


def b5(bench: Bench) -> list[Workload]:
    if not bench.compiler:
        return []
    source, target = bench.source(bench.postgres), bench.postgres.sibling("target")

    def create_keyless_table() -> None:
        target.recreate(f"TEMPLATE {source.name}")
        target.query("TRUNCATE orders; ALTER TABLE orders DROP CONSTRAINT orders_pkey")

    each_second = "env.checkpoint.interval=1000"
    plain = bench.compiler.contender(source, target, each_second)
    workload = Workload(
        "B5: PostgreSQL into a keyless PostgreSQL table, exactly once",
        target,
        create_keyless_table,
        replace(bench.sources[source], key=""),
        bench.compiler.contender(source, target, each_second, "sink.is_exactly_once=true"),
        [Peer("sinkc without it", plain, 1.2)],
    )
    return [workload]


def empty_table(source: Postgres, target: Postgres) -> Callable[[], None]:
    def create() -> None:
        target.recreate(f"TEMPLATE {source.name}")
        target.query("TRUNCATE orders")

    return create


CSV_FIELDS = """id = bigint, customer_id = int, status = string, amount = "decimal(12,2)"
    weight = double, quantity = smallint, is_gift = boolean, order_date = date
    created_at = timestamp, email = string, reference = string, note = string"""


def f1(bench: Bench) -> list[Workload]:
    source, target = bench.source(bench.postgres), bench.postgres.sibling("target")
    file = source.home / "orders.csv"
    source.query(f"COPY orders TO '{file}' (FORMAT csv)")
    options = f'path = "{file}", file_format_type = csv, schema {{ fields {{ {CSV_FIELDS} }} }}'
    reader = Extras(source=f"LocalFile {{ {options} }}")
    workload = Workload(
        "F1: a CSV file into an empty PostgreSQL table",
        target,
        empty_table(source, target),
        bench.sources[source],
        bench.compiler.contender(source, target, extras=reader) if bench.compiler else None,
        [Peer("psql \\copy", peers.psql_copy(file, target), 1.0)],
    )
    return [workload]


# Every row passes and every value comes out as it went in, so that the copy can be checked.
QUERY = """SELECT id, customer_id, lower(upper(status)) AS status,
    round(amount * 3 - amount - amount, 2) AS amount, weight,
    CASE WHEN quantity > 0 THEN quantity ELSE 0 END AS quantity, is_gift,
    dateadd(dateadd(order_date, 1), -1) AS order_date, created_at,
    left(email, 8) || substring(email, 9) AS email, reference, note
    FROM orders WHERE amount >= 0 AND status <> 'void'
"""


def f2(bench: Bench) -> list[Workload]:
    if not bench.compiler:
        return []
    source, target = bench.source(bench.postgres), bench.postgres.sibling("target")
    transformed = Extras(transform=f'Sql {{ query = """{QUERY}""" }}')
    workload = Workload(
        "F2: B1 through a filter and five expressions",
        target,
        target.recreate,
        bench.sources[source],
        bench.compiler.contender(source, target, extras=transformed),
        [Peer("sinkc without them", bench.compiler.contender(source, target), 1.1)],
    )
    return [workload]


def j1(bench: Bench) -> list[Workload]:
    source, target = bench.source(bench.postgres), bench.postgres.sibling("target")

    jar, bridged = f"env.jars={peers.postgres_jar()}", Extras(sink="use_jdbc_driver = true")
    workload = Workload(
        "J1: PostgreSQL into an empty PostgreSQL table, through its JDBC driver",
        target,
        empty_table(source, target),
        bench.sources[source],
        bench.compiler.contender(source, target, jar, extras=bridged) if bench.compiler else None,
        [Peer("JDBC loop", peers.jdbc_loop(source, target), 1.25)],
        megabytes_limit=256,
    )
    return [workload]


def v1(bench: Bench) -> list[Workload]:
    if not (compiler := bench.compiler):
        return []
    source, target = bench.source(bench.mysql), bench.postgres.sibling("target")
    copy, job = compiler.contender(source, target), compiler.locked_job(source, target, "orders")

    def verify() -> Usage:
        copy()
        target.settle()
        return compiler.call("verify", job)

    # The first call builds what compares.
    target.recreate()
    verify()
    title, peer = "V1: `sinkc verify` after B2", Peer("the copy", copy, 2.0)
    return [Workload(title, target, target.recreate, bench.sources[source], verify, [peer])]


def reload(bench: Bench, compiler: Compiler, target: Database, way: str, sql: str = "") -> Workload:
    """`sql` gives the target whatever makes the reload take that way."""
    source, extras = bench.source(bench.postgres), Extras(sink="data_save_mode = DROP_DATA")
    in_place = compiler.contender(source, target, "sink.atomic_reload=false", extras=extras)

    def fill_with_other_rows() -> None:
        target.recreate()
        in_place()
        target.query("DELETE FROM orders WHERE id = 1")
        if sql:
            target.query(sql)

    expected = bench.sources[source]
    if isinstance(target, Sqlite):
        in_place()
        compiler.call("verify", compiler.locked_job(source, target, "orders"))
        expected = checks.summarize(target)
    return Workload(
        f"R1: PostgreSQL into a full {target.product} table, reloaded by {way}",
        target,
        fill_with_other_rows,
        expected,
        compiler.contender(source, target, extras=extras),
        [Peer("sinkc in place", in_place, 1.25)],
    )


def r1(bench: Bench) -> list[Workload]:
    if not (compiler := bench.compiler):
        return []
    postgres = bench.postgres.sibling("target")
    targets = postgres, bench.mysql.sibling("target"), Sqlite.within(compiler.folder)
    published = "CREATE PUBLICATION everything FOR TABLE orders"
    return [
        *(reload(bench, compiler, target, "a swap") for target in targets),
        reload(bench, compiler, postgres, "one transaction", published),
    ]


def k1(bench: Bench) -> list[Workload]:
    source, target = bench.source(bench.postgres), bench.postgres.sibling("target")
    broker = topics.fill(source, bench.provide)
    options = f'bootstrap.servers = "{broker}", topic = "{topics.TOPIC}", format = debezium_json'
    reader = Extras(source=f"Kafka {{ {options}, start_mode = earliest }}")
    workload = Workload(
        "K1: Debezium's records from Kafka into an empty PostgreSQL table",
        target,
        empty_table(source, target),
        bench.sources[source],
        bench.compiler.contender(source, target, extras=reader) if bench.compiler else None,
        [Peer("Java consumer", peers.kafka_loop(broker, topics.TOPIC, target), 0.33)],
        megabytes_limit=128,
    )
    return [workload]


def d1(bench: Bench) -> list[Workload]:
    if not (compiler := bench.compiler):
        return []
    source, target = bench.source(bench.postgres), bench.postgres.sibling("target")
    target.recreate()
    near, far = (
        compiler.contender(link.behind(source, delay), link.behind(target, delay))
        for delay in (0, link.ROUND_TRIP)
    )
    title, peer = "D1: B1 with 20 ms to each server and back", Peer("sinkc without them", near, 1.5)
    return [Workload(title, target, target.recreate, bench.sources[source], far, [peer])]


WORKLOADS: dict[str, Callable[[Bench], list[Workload]]] = {
    "B1": b1,
    "B2": b2,
    "B3": b3,
    "B4": b4,
    "B5": b5,
    "S1": seatunnel.s1,
    "W1": whole.w1,
    "W2": whole.w2,
    "M1": large_rows.m1,
    "U1": u1,
    "F1": f1,
    "F2": f2,
    "J1": j1,
    "V1": v1,
    "R1": r1,
    "K1": k1,
    "D1": d1,
}
