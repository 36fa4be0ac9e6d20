"""Times sinkc beside its peers on servers of its own, and prints Markdown tables."""

import argparse
import json
import tempfile
from functools import partial
from pathlib import Path

from testbed import fleet
from testbed.processes import exit_on_signals

from . import builds, chart, generation, growth, report, rounds, seatunnel, sinkc
from .databases import Mysql, Postgres
from .followers import Streams
from .harness import Bench
from .rounds import Race
from .streams import STREAMS
from .workloads import WORKLOADS

WITHOUT_PEERS = FIRST_RUN, CODECS, GROWTH, BUILDS = "N1", "codecs", "growth", "builds"


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> argparse.Namespace:
    names = [*WORKLOADS, *STREAMS, *WITHOUT_PEERS]
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    add = parser.add_argument
    usual = [name for name in names if name != "S1" or seatunnel.HOME]
    add("--workloads", nargs="+", choices=names, default=usual, help="default: all that can run")
    add("--rows", type=positive, default=1_000_000, help="default: %(default)s")
    add("--repeats", type=positive, default=5, help="default: %(default)s")
    add("--chart", type=Path, help="also draw the times into this SVG file")
    subject = parser.add_mutually_exclusive_group()
    subject.add_argument("--sinkc", type=Path, help="default: a release build of this checkout")
    subject.add_argument("--peers-only", action="store_true", help="leave out sinkc and its builds")
    arguments = parser.parse_args()
    if arguments.sinkc and not arguments.sinkc.is_file():
        parser.error(f"{arguments.sinkc} is not a file")
    if "S1" in arguments.workloads and not seatunnel.HOME:
        parser.error("S1 needs a SeaTunnel with its Jdbc connector and drivers in SEATUNNEL_HOME")
    if arguments.peers_only and set(arguments.workloads) <= set(WITHOUT_PEERS):
        parser.error("N1, codecs, growth and builds are measured for sinkc alone")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    exit_on_signals()
    program = None if arguments.peers_only else (arguments.sinkc or sinkc.release()).resolve()
    races: list[Race] = []

    def show(result: Race | str) -> None:
        print(report.race(result) if isinstance(result, Race) else result, flush=True)
        if isinstance(result, Race) and result.limits and arguments.chart:
            races.append(result)
            arguments.chart.write_text(chart.draw(races))

    with (
        fleet.temporary(["postgres", "postgres_awkward", "mysql"], durable=True) as manifest,
        tempfile.TemporaryDirectory(prefix="sinkc-bench-") as folder,
    ):
        servers = json.loads(manifest.read_text())["servers"]
        postgres, mysql = Postgres.of(servers["postgres"]), Mysql.of(servers["mysql"])
        compiler = sinkc.Compiler(program, Path(folder)) if program else None
        bench = Bench(postgres, mysql, arguments.rows, compiler, partial(fleet.provide, manifest))

        show(report.conditions(bench, arguments.repeats))
        chosen = [name for name in WORKLOADS if name in arguments.workloads]
        # Prepared first, so that a missing peer or a failed build shows at once.
        workloads = [each for name in chosen for each in WORKLOADS[name](bench)]
        for workload in workloads:
            show(rounds.run(workload, arguments.repeats))
        sources = Postgres.of(servers["postgres_awkward"]).sibling("live"), mysql.sibling("live")
        streams = Streams(*sources, bench, arguments.repeats)
        for name in (name for name in STREAMS if name in arguments.workloads):
            for result in STREAMS[name](streams):
                show(result)
        if compiler and FIRST_RUN in arguments.workloads:
            show(report.builds([builds.first_run()]))
        if compiler and CODECS in arguments.workloads:
            show(report.codecs(generation.measure(arguments.rows, arguments.repeats)))
        if compiler and GROWTH in arguments.workloads:
            grown = growth.measure(compiler, postgres, arguments.rows, arguments.repeats)
            show(report.growth(grown))
        if compiler and BUILDS in arguments.workloads:
            show(report.builds(builds.measure(compiler, postgres, arguments.repeats)))


if __name__ == "__main__":
    main()
