"""The programs that follow a source's changes, and how they take turns at a backlog."""

import sys
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from . import checks, peers, usage
from .databases import Database, Mysql, Postgres
from .harness import Bench
from .rounds import SINKC, Race, Results
from .sinkc import CATCH_UP, Job
from .usage import Contender, Usage

MEGABYTES_LIMIT = 128
SHARE_CHANGED = 0.3


@dataclass(frozen=True)
class Follower:
    """It copies the table once, untimed, and later applies what has changed since."""

    name: str
    target: Database
    begin: Callable[[], object]
    catch_up: Contender
    end: Callable[[], object] = field(default=lambda: None)

    @staticmethod
    def of(job: Job, name: str, target: Database) -> "Follower":
        def catch_up() -> Usage:
            return job.run(CATCH_UP)

        return Follower(name, target, catch_up, catch_up, lambda: job.run("reset"))


@dataclass(frozen=True)
class Tables:
    """What a source holds before its backlog."""

    fill: Callable[[Database, int], object]
    # Does for a target what time would do, once it has its first copy.
    tidy: Callable[[Database], object]
    summarize: Callable[[Database], object]


ORDERS = Tables(
    lambda source, rows: source.generate_orders(rows),
    lambda target: target.query("VACUUM ANALYZE orders"),
    checks.summarize,
)


def direct(database: Database) -> Database:
    return database


@dataclass(frozen=True)
class Streams:
    """The sources have servers of their own, so that no target's writes are in their logs."""

    postgres: Postgres
    mysql: Mysql
    bench: Bench
    repeats: int

    @property
    def changes(self) -> int:
        return int(self.bench.rows * SHARE_CHANGED)

    def sinkc(
        self, source: Database, name: str = SINKC, route: Callable[[Database], Database] = direct
    ) -> list[Follower]:
        if not self.bench.compiler:
            return []
        target = self.bench.postgres.sibling(f"by_{name.replace(' ', '_')}")
        source.recreate()
        source.generate_orders(1)
        target.recreate()
        job = self.bench.compiler.stream(route(source), route(target), "orders")
        return [Follower.of(job, name, target)]

    def apitap(self, source: Database) -> Follower:
        target = self.bench.postgres.sibling("by_apitap")
        transfer = peers.apitap(source, target, "log_based")
        return Follower("apitap", target, transfer, transfer)

    def subscription(self, source: Postgres) -> Follower:
        target = self.bench.postgres.sibling("by_subscription")

        def wait_for(condition: str) -> str:
            loop = f"WHILE NOT ({condition}) LOOP PERFORM pg_sleep(0.01); END LOOP"
            return f"DO $$ BEGIN {loop}; END $$;"

        def begin() -> None:
            source.query("CREATE PUBLICATION everything FOR TABLE orders")
            target.generate_orders(0)
            target.query(f"""
                CREATE SUBSCRIPTION copy CONNECTION '{source.url}' PUBLICATION everything;
                {wait_for("SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel")}
                ALTER SUBSCRIPTION copy DISABLE""")

        def catch_up() -> Usage:
            # The last transaction has the last insert.
            last = source.query("SELECT max(id) FROM orders")
            arrival = wait_for(f"EXISTS (SELECT FROM orders WHERE id = {last})")
            script = f"ALTER SUBSCRIPTION copy ENABLE; {arrival}"
            return Usage(usage.timed(lambda: target.query(script)))

        return Follower(
            "subscription", target, begin, catch_up, lambda: target.query("DROP SUBSCRIPTION copy")
        )

    def race(
        self,
        source: Database,
        followers: list[Follower],
        change: Callable[[], object],
        repeats: int,
        tables: Tables = ORDERS,
    ) -> Results:
        """In each round, all of them apply the same backlog, one after another."""
        turns = deque(followers)
        results: Results = {follower.name: [] for follower in followers}
        for _ in range(repeats):
            source.recreate()
            tables.fill(source, self.bench.rows)
            source.settle()
            for follower in turns:
                follower.target.recreate()
                follower.begin()
                tables.tidy(follower.target)
            change()
            expected = tables.summarize(source)
            for follower in turns:
                follower.target.settle()
                used = follower.catch_up()
                if (found := tables.summarize(follower.target)) != expected:
                    raise SystemExit(f"{follower.name} wrote {found}, but the source is {expected}")
                print(f"{source.product}, {follower.name}: {used.seconds:.2f} s", file=sys.stderr)
                results[follower.name].append(used)
                follower.end()
                follower.target.drop()
            turns.rotate(-1)
        return results

    def backlog(
        self,
        name: str,
        source: Database,
        rivals: list[tuple[Follower, float]],
        route: Callable[[Database], Database] = direct,
    ) -> Race:
        followers = [*self.sinkc(source, route=route), *(follower for follower, _ in rivals)]
        changes = self.changes
        results = self.race(
            source, followers, lambda: source.change_orders(self.bench.rows, changes), self.repeats
        )
        title = f"{name}: {changes:,} changes from {source.product} to PostgreSQL"
        limits = {follower.name: limit for follower, limit in rivals}
        return Race(title, limits, MEGABYTES_LIMIT, results)

    def sources(self) -> list[Database]:
        """Those of the workloads that have no peer."""
        return [self.postgres, self.mysql] if self.bench.compiler else []
