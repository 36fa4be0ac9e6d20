"""Measures one run."""

import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from testbed import install
from testbed.folders import servers_folder
from testbed.processes import Command, run


@dataclass(frozen=True)
class Usage:
    """`cpu` and `megabytes` are the client's, where there is one."""

    seconds: float
    cpu: float | None = None
    megabytes: float | None = None

    def then(self, later: "Usage") -> "Usage":
        """Of two clients that ran in turn."""
        cpu = (self.cpu or 0) + (later.cpu or 0)
        return Usage(
            self.seconds + later.seconds, cpu, max(self.megabytes or 0, later.megabytes or 0)
        )


Contender = Callable[[], Usage]


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def of_command(command: Command, environment: Mapping[str, str] | None = None) -> Usage:
    # A direct child's peak memory would start at this interpreter's, so GNU time forks it.
    gnu_time = install.from_conda_forge(servers_folder() / "time", "time") / "bin/time"
    with tempfile.NamedTemporaryFile("r") as output:
        watched: Command = [gnu_time, "--format=%U %S %M", f"--output={output.name}", *command]
        seconds = timed(lambda: run(watched, environment))
        user, system, kibibytes = map(float, output.read().split())
    return Usage(seconds, user + system, kibibytes * 1024 / 1e6)
