"""Writes the benchmark's jobs and has sinkc compile them."""

import json
import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from testbed.folders import CHECKOUT
from testbed.processes import run

from . import usage
from .databases import Database
from .usage import Contender, Usage

# Not the tests' cache, whose jobs are not optimised.
CACHE = Path(os.environ.get("SINKC_CACHE", CHECKOUT / "target/bench-cache"))
CATCH_UP = "--set=source.stop.mode=latest"


def release() -> Path:
    print("Building sinkc", file=sys.stderr)
    build = ["cargo", "build", "--release", "--package", "sinkc", "--message-format=json"]
    messages = map(json.loads, run(build, cwd=CHECKOUT).splitlines())
    return next(Path(each["executable"]) for each in messages if each.get("executable"))


def connection(database: Database, role: str) -> str:
    return f"""
    url = "{database.jdbc_url}"
    driver = "{database.driver}"
    user = "{database.user}"
    password = ${{{role.upper()}_PASSWORD}}
    """.strip()


@dataclass(frozen=True)
class Extras:
    """What a job has beside a plain copy, as HOCON."""

    sink: str = ""
    transform: str = ""
    # A whole plugin, in place of the source's.
    source: str = ""


PLAIN = Extras()


def every_table(source: Database, schema: str = "") -> Extras:
    """Without a schema, those of the usual one."""
    schema = schema or source.path("").removesuffix(".")
    tables = f'table_path = "{schema}[.].*", use_regex = true'
    return Extras(source=f"Jdbc {{ {connection(source, 'source')}\n{tables} }}")


def job_text(source: Database, target: Database, table: str, streams: bool, extras: Extras) -> str:
    mode, plugin, tables = "BATCH", "Jdbc", f'table_path = "{source.path(table)}"'
    if streams:
        mode, plugin = "STREAMING", source.cdc_plugin
        tables = f'table-names = ["{source.path(table)}"]'
    reader = extras.source or f"{plugin} {{\n{connection(source, 'source')}\n{tables}\n}}"
    return f"""
env {{
  parallelism = 2
  job.mode = {mode}
}}
source {{
  {reader}
}}
transform {{
  {extras.transform}
}}
sink {{
  Jdbc {{
    {connection(target, "target")}
    generate_sink_sql = true
    database = "{target.name}"
    table = "{table}"
    {extras.sink}
  }}
}}
"""


@dataclass(frozen=True)
class Job:
    file: Path
    passwords: dict[str, str]

    @property
    def binary(self) -> Path:
        return self.file.with_suffix("")

    def run(self, *arguments: str) -> Usage:
        return usage.of_command([self.binary, *arguments], self.passwords)


@dataclass(frozen=True)
class Compiler:
    program: Path
    folder: Path
    cache: Path = CACHE

    def locked_job(
        self,
        source: Database,
        target: Database,
        table: str,
        *,
        streams: bool = False,
        extras: Extras = PLAIN,
    ) -> Job:
        file = Path(tempfile.mkdtemp(dir=self.folder)) / "job.conf"
        file.write_text(job_text(source, target, table, streams, extras))
        job = Job(file, {"SOURCE_PASSWORD": source.password, "TARGET_PASSWORD": target.password})
        self.call("lock", job)
        return job

    def call(self, subcommand: str, job: Job, *flags: str | Path) -> Usage:
        return usage.of_command(
            [self.program, subcommand, job.file, *flags],
            {**job.passwords, "SINKC_CACHE": str(self.cache)},
        )

    def build(self, job: Job) -> Usage:
        return self.call("build", job, "--locked", "-o", job.binary)

    def stream(self, source: Database, target: Database, table: str, extras: Extras = PLAIN) -> Job:
        job = self.locked_job(source, target, table, streams=True, extras=extras)
        self.build(job)
        return job

    def contender(
        self,
        source: Database,
        target: Database,
        *settings: str,
        table: str = "orders",
        extras: Extras = PLAIN,
    ) -> Contender:
        print(f"Building the job from {source.product} to {target.product}", file=sys.stderr)
        job = self.locked_job(source, target, table, extras=extras)
        self.build(job)
        flags = [f"--set={setting}" for setting in settings]
        return lambda: job.run(*flags)
