"""Change streams: how fast a backlog is applied, and how soon a change shows."""

from collections.abc import Callable, Sequence
from functools import partial

from . import large_rows, latency, link, replica, report
from .databases import Database
from .followers import MEGABYTES_LIMIT, Streams
from .rounds import Race


def c1(streams: Streams) -> list[Race]:
    source = streams.postgres
    rivals = [(streams.subscription(source), 0.6), (streams.apitap(source), 0.45)]
    return [streams.backlog("C1", source, rivals)]


def c2(streams: Streams) -> list[Race]:
    return [streams.backlog("C2", streams.mysql, [(streams.apitap(streams.mysql), 0.5)])]


def c3(streams: Streams) -> list[str]:
    if not (compiler := streams.bench.compiler):
        return []
    target = streams.bench.postgres.sibling("by_sinkc")
    delays = {s.product: latency.measure(compiler, s, target) for s in streams.sources()}
    return [report.delays(delays)]


def c4(streams: Streams) -> list[Race]:
    def one_transaction(source: Database) -> Race:
        update = "UPDATE orders SET amount = amount + 1;"
        script = f"BEGIN; {update} {update} COMMIT"
        results = streams.race(source, streams.sinkc(source), lambda: source.query(script), 1)
        title = f"C4: one transaction of {2 * streams.bench.rows:,} updates in {source.product}"
        return Race(title, {}, MEGABYTES_LIMIT, results)

    return [one_transaction(source) for source in streams.sources()]


def d2(streams: Streams) -> list[Race]:
    source = streams.postgres
    near, far = (partial(link.behind, round_trip=delay) for delay in (0, link.ROUND_TRIP))
    rivals = streams.sinkc(source, "sinkc without them", near)
    name = "D2, with 20 ms to each server and back"
    return [streams.backlog(name, source, [(rival, 1.5)], far) for rival in rivals]


STREAMS: dict[str, Callable[[Streams], Sequence[Race | str]]] = {
    "C1": c1,
    "C2": c2,
    "C3": c3,
    "C4": c4,
    "C5": replica.c5,
    "D2": d2,
    "M2": large_rows.m2,
}
