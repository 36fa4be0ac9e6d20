"""The results as Markdown."""

import os
import platform
from statistics import median, quantiles

from . import peers
from .builds import Wait
from .generation import Rates
from .growth import Growth
from .harness import Bench
from .rounds import SINKC, Race
from .usage import Usage

COSTS = ["Time (s)", "Client CPU (s)", "Peak memory (MB)"]
RATIOS = ["sinkc's time ÷ this", "CPU ÷ this", "Memory ÷ this"]


def conditions(bench: Bench, repeats: int) -> str:
    postgres = bench.postgres.query("SHOW server_version")
    mysql = bench.mysql.query("SELECT version()")
    return (
        f"{bench.rows:,} rows; medians and ranges of {repeats} runs; "
        f"{len(os.sched_getaffinity(0))} {platform.machine()} cores; "
        f"PostgreSQL {postgres}, MySQL {mysql}, "
        f"apitap {peers.APITAP_VERSION}, Java {peers.java_version()}.\n"
    )


def race(run: Race) -> str:
    results, megabytes = run.results, run.megabytes_limit
    rows = []
    if SINKC in results:
        small = all(used.megabytes and used.megabytes < megabytes for used in results[SINKC])
        rows.append(
            [
                SINKC,
                *costs(results[SINKC]),
                *[""] * len(RATIOS),
                f"< {megabytes} MB, {verdict(small)}",
            ]
        )
    for peer, limit in run.limits.items():
        time, *others = ratios(results.get(SINKC, []), results[peer])
        goal = f"≤ {limit:.3g}×" + (f", {verdict(time <= limit)}" if time else "")
        rows.append([peer, *costs(results[peer]), *map(times, [time, *others]), goal])
    return table(run.title, ["", *COSTS, *RATIOS, "Goal"], rows)


def growth(all_grown: list[Growth]) -> str:
    def row(grown: Growth) -> list[str]:
        time, cpu, memory = ratios(grown.large, grown.small)
        goals = [
            f"{name} ≤ {limit}×, {verdict(bool(ratio and ratio <= limit))}"
            for name, ratio, limit in (("time", time, 11), ("memory", memory, 1.1))
        ]
        return [
            grown.title,
            *costs(grown.large),
            *map(times, (time, cpu, memory)),
            # The servers alone have no client, and no goal.
            "; ".join(goals) if memory else "",
        ]

    headings = ["", *COSTS, "Time grew", "CPU grew", "Memory grew", "Goal"]
    return table("Growth", headings, [row(grown) for grown in all_grown])


def delays(by_source: dict[str, list[float]]) -> str:
    def row(source: str, seconds: list[float]) -> list[str]:
        slow = quantiles(seconds, n=100)[98]
        shown = [f"{1000 * value:.0f}" for value in (median(seconds), slow, max(seconds))]
        return [source, *shown, f"99% < 250 ms, {verdict(slow < 0.25)}"]

    headings = ["From", "Median (ms)", "99% (ms)", "Longest (ms)", "Goal"]
    rows = [row(source, seconds) for source, seconds in by_source.items()]
    return table("C3: the delay at 1,000 changes a second", headings, rows)


def codecs(rates: Rates) -> str:
    def row(route: str, generated: list[float], dynamic: list[float]) -> list[str]:
        millions = (spread([rate / 1e6 for rate in own]) for own in (generated, dynamic))
        return [route, *millions, times(median(generated) / median(dynamic))]

    rows = [row(route, **by_codec) for route, by_codec in rates.items()]
    return table("Codecs: million rows a second", ["", "Generated", "Dynamic", "Ratio"], rows)


def builds(waits: list[Wait]) -> str:
    def row(wait: Wait) -> list[str]:
        goal = f"< {wait.limit} s, {verdict(median(wait.seconds) < wait.limit)}"
        return [wait.title, spread(wait.seconds), goal]

    return table("Builds", ["", "Time (s)", "Goal"], [row(wait) for wait in waits])


def measures(runs: list[Usage]) -> list[list[float]]:
    """In the order of `COSTS`."""
    return [
        [used.seconds for used in runs],
        [used.cpu for used in runs if used.cpu is not None],
        [used.megabytes for used in runs if used.megabytes is not None],
    ]


def costs(runs: list[Usage]) -> list[str]:
    seconds, cpu, megabytes = measures(runs)
    return [spread(seconds), spread(cpu), spread(megabytes, digits=0)]


def ratios(runs: list[Usage], others: list[Usage]) -> list[float | None]:
    pairs = zip(measures(runs), measures(others), strict=True)
    return [median(a) / median(b) if a and b and median(b) else None for a, b in pairs]


def times(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.{3 if ratio < 0.15 else 2}f}×"


def spread(values: list[float], digits: int = 2) -> str:
    if not values:
        return ""
    middle, low, high = (f"{pick(values):.{digits}f}" for pick in (median, min, max))
    return middle if low == high else f"{middle} ({low}–{high})"


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def table(title: str, headings: list[str], rows: list[list[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return f"### {title}\n\n" + "".join(f"| {' | '.join(cells)} |\n" for cells in lines)
