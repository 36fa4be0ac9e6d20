"""What a workload is, and what it is made from."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from . import checks
from .checks import Summary
from .databases import D, Database, Mysql, Postgres
from .sinkc import Compiler
from .usage import Contender


@dataclass(frozen=True)
class Peer:
    name: str
    run: Contender
    # The most that sinkc's time may be, as a multiple of this peer's.
    limit: float


@dataclass(frozen=True)
class Workload:
    title: str
    target: Database
    reset: Callable[[], None]
    expected: object
    sinkc: Contender | None
    peers: list[Peer]
    megabytes_limit: int = 64
    # It must give `expected` for the target.
    summarize: Callable[[Database], object] = checks.summarize


@dataclass
class Bench:
    postgres: Postgres
    mysql: Mysql
    rows: int
    compiler: Compiler | None
    # Starts a further server of the test bed, and gives its entry in the manifest.
    provide: Callable[[str], Any]
    sources: dict[Database, Summary] = field(default_factory=dict)

    def source(self, server: D) -> D:
        """A database with the table `orders`, generated on first use."""
        source = server.sibling("origin")
        if source not in self.sources:
            print(f"Generating {self.rows:,} rows in {source.product}", file=sys.stderr)
            source.recreate()
            source.generate_orders(self.rows)
            self.sources[source] = checks.summarize(source)
            source.settle()
        return source

    def workload(
        self,
        title: str,
        source: Database,
        target: Database,
        peers: list[Peer],
        reset: Callable[[], None] | None = None,
    ) -> Workload:
        """The target starts as an empty database, unless `reset` makes it otherwise."""
        sinkc = self.compiler.contender(source, target) if self.compiler else None
        return Workload(title, target, reset or target.recreate, self.sources[source], sinkc, peers)
