"""SeaTunnel itself, in local mode, with the job file that sinkc compiles."""

import json
import os
import tempfile
from pathlib import Path

from testbed.server import free_port

from . import usage
from .databases import Database
from .harness import Bench, Peer, Workload
from .sinkc import Compiler, Extras, Job, connection
from .usage import Contender, Usage

HOME = os.environ.get("SEATUNNEL_HOME")


def configuration(folder: Path) -> dict[str, str]:
    """In place of its own, which listens on every address and reports to Hazelcast's makers."""
    port = free_port()
    network = {
        "port": {"port": port},
        "interfaces": {"enabled": True, "interfaces": ["127.0.0.1"]},
        "join": {
            "auto-detection": {"enabled": False},
            "multicast": {"enabled": False},
            "tcp-ip": {"enabled": False},
        },
    }
    properties = {"hazelcast.phone.home.enabled": False, "hazelcast.socket.bind.any": False}
    place = {"storage.type": "hdfs", "fs.defaultFS": "file:///", "namespace": f"{folder}/state/"}
    engine = {
        "slot-service": {"dynamic-slot": True},
        "checkpoint": {"storage": {"type": "hdfs", "plugin-config": place}},
        "http": {"enable-http": False},
    }
    files = {
        "HAZELCAST_CONFIG": {"hazelcast": {"network": network, "properties": properties}},
        "HAZELCAST_CLIENT_CONFIG": {
            "hazelcast-client": {"network": {"cluster-members": [f"127.0.0.1:{port}"]}}
        },
        "SEATUNNEL_CONFIG": {"seatunnel": {"engine": engine}},
    }
    for name, content in files.items():
        (folder / f"{name}.yaml").write_text(json.dumps(content))
    return {name: str(folder / f"{name}.yaml") for name in files}


def contender(job: Job) -> Contender:
    def run() -> Usage:
        with tempfile.TemporaryDirectory() as folder:
            command = [f"{HOME}/bin/seatunnel.sh", "--config", str(job.file), "-m", "local"]
            return usage.of_command(command, {**job.passwords, **configuration(Path(folder))})

    return run


def within_database(database: Database) -> str:
    return database.path("orders").removeprefix(f"{database.name}.")


def copy(
    bench: Bench, compiler: Compiler, source: Database, target: Database, factor: int
) -> Workload:
    table = f'table_path = "{source.name}.{within_database(source)}", split.size = 100000'
    extras = Extras(
        source=f"Jdbc {{ {connection(source, 'source')}\n{table} }}",
        sink=f'url = "{target.jdbc_url}&{target.batch_rewriting}"',
    )
    job = compiler.locked_job(source, target, within_database(target), extras=extras)
    compiler.build(job)
    title = f"S1: {source.product} to a new {target.product} table, from one job file"
    peer = Peer("SeaTunnel", contender(job), 1 / factor)
    return Workload(title, target, target.recreate, bench.sources[source], job.run, [peer])


def s1(bench: Bench) -> list[Workload]:
    if not (compiler := bench.compiler):
        return []
    postgres, mysql = bench.postgres, bench.mysql
    routes = (postgres, postgres, 12), (mysql, postgres, 10), (mysql, mysql, 4)
    return [
        copy(bench, compiler, bench.source(source), target.sibling("target"), factor)
        for source, target, factor in routes
    ]
