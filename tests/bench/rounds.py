"""Runs a workload's contenders in turns, and checks what each one wrote."""

import sys
from collections import deque
from dataclasses import dataclass

from .harness import Workload
from .usage import Usage

SINKC = "sinkc"

Results = dict[str, list[Usage]]


@dataclass(frozen=True)
class Race:
    title: str
    # The most that sinkc's time may be, as a multiple of each peer's.
    limits: dict[str, float]
    megabytes_limit: int
    results: Results


def run(workload: Workload, repeats: int) -> Race:
    turns = deque((peer.name, peer.run) for peer in workload.peers)
    if workload.sinkc:
        turns.appendleft((SINKC, workload.sinkc))
    results: Results = {name: [] for name, _ in turns}
    for _ in range(repeats):
        for name, contender in turns:
            workload.reset()
            workload.target.settle()
            used = contender()
            label = f"{workload.title}, {name}"
            if (found := workload.summarize(workload.target)) != workload.expected:
                raise SystemExit(f"{label}: wrote {found}, but the source is {workload.expected}")
            print(f"{label}: {used.seconds:.2f} s", file=sys.stderr)
            results[name].append(used)
        # So that nobody always goes first.
        turns.rotate(-1)
    # Else autovacuum could work on it during the next workload.
    workload.target.drop()
    limits = {peer.name: peer.limit for peer in workload.peers}
    return Race(workload.title, limits, workload.megabytes_limit, results)
