"""How long a user waits for the compiler."""

import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from testbed.folders import CHECKOUT
from testbed.processes import run

from . import usage
from .databases import Postgres
from .sinkc import Compiler, Job, every_table


@dataclass(frozen=True)
class Wait:
    title: str
    limit: float
    seconds: list[float]


def measure(compiler: Compiler, postgres: Postgres, repeats: int) -> list[Wait]:
    print("Timing builds", file=sys.stderr)
    compiler = replace(compiler, cache=compiler.folder / "empty-cache")
    source, target = postgres.sibling("builds_source"), postgres.sibling("builds_target")
    source.recreate()
    target.recreate()
    source.generate_orders(1)

    def new_job(number: int) -> Job:
        # A table's name alone may be a setting; another column forces new code.
        source.query(f"ALTER TABLE orders ADD extra_{number} integer")
        return compiler.locked_job(source, target, "orders")

    def many_tables(number: int) -> Job:
        source.query("DROP SCHEMA IF EXISTS many CASCADE; CREATE SCHEMA many")
        for table in range(200):
            own = f"extra_{number}_{table}"
            source.query(f"CREATE TABLE many.t{table} (LIKE orders INCLUDING ALL, {own} integer)")
        reader = every_table(source, "many")
        return compiler.locked_job(source, target, "${table_name}", extras=reader)

    first, *later = (compiler.build(new_job(number)).seconds for number in range(1 + repeats))
    # Its first run also creates the target table, and isn't counted.
    job = compiler.locked_job(source, target, "orders")
    _, *unchanged = (compiler.call("run", job).seconds for _ in range(1 + repeats))
    large = [compiler.build(many_tables(number)).seconds for number in range(repeats)]
    return [
        Wait("First build, on an empty cache", 180, [first]),
        Wait("A new one-table job, on a warm cache", 5, later),
        Wait("A new job of 200 different tables, on a warm cache", 45, large),
        Wait("`sinkc run` of an unchanged job, one row", 0.3, unchanged),
    ]


def first_run() -> Wait:
    """The README's first command, in a clone of the last commit."""
    print("Timing the first run", file=sys.stderr)
    with tempfile.TemporaryDirectory() as folder:
        clone, cache = Path(folder) / "sinkc", {"SINKC_CACHE": f"{folder}/cache"}
        run(["git", "clone", CHECKOUT, clone])
        run(["cargo", "fetch", "--locked"], cwd=clone)
        command = (clone / "README.md").read_text().split("```sh\n")[1].splitlines()[0]
        environment = {**cache, "CARGO_TARGET_DIR": str(clone / "target")}
        seconds = usage.timed(lambda: run(["sh", "-c", command], environment, cwd=clone))
    return Wait("N1: the README's first command, from a fresh clone", 180, [seconds])
