"""Submits manifests to a Kubernetes API server on loopback, and prints what it has stored."""

import json
import secrets
import ssl
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from . import install
from .folders import servers_folder
from .processes import Command, exit_on_signals, run
from .server import free_port


@contextmanager
def running(command: Command, log: Path) -> Iterator[subprocess.Popen[bytes]]:
    with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output) as own:
        try:
            yield own
        finally:
            own.kill()


class Api:
    def __init__(self, port: int, token: str, certificate: Path) -> None:
        self.port, self.token, self.certificate = port, token, certificate

    def call(self, path: str, body: object = None) -> bytes:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"https://127.0.0.1:{self.port}{path}", data, headers)
        secure = urllib.request.HTTPSHandler(
            context=ssl.create_default_context(cafile=self.certificate)
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({}), secure).open(
            request
        ) as answer:
            return bytes(answer.read())

    def is_ready(self) -> bool:
        try:
            return self.call("/readyz") == b"ok" and bool(self.call("/api/v1/namespaces/default"))
        except OSError:
            return False

    def create(self, item: dict[str, Any]) -> Any:
        path = f"/apis/{item['apiVersion']}/namespaces/default/{item['kind'].lower()}s"
        try:
            return json.loads(self.call(f"{path}?fieldValidation=Strict", item))
        except urllib.error.HTTPError as refusal:
            raise SystemExit(refusal.read().decode()) from None


@contextmanager
def api_server(folder: Path) -> Iterator[Api]:
    packages = "kubernetes-server", "etcd", "openssl"
    programs = install.from_conda_forge(servers_folder() / "kubernetes", *packages) / "bin"
    client, peer, port = (free_port() for _ in range(3))
    token, key, store = secrets.token_hex(), folder / "account.key", f"http://127.0.0.1:{client}"
    (folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
    run([programs / "openssl", "genrsa", "-out", key, "2048"])
    etcd: Command = [
        programs / "etcd",
        f"--data-dir={folder / 'etcd'}",
        f"--listen-client-urls={store}",
        f"--advertise-client-urls={store}",
        f"--listen-peer-urls=http://127.0.0.1:{peer}",
    ]
    server: Command = [
        programs / "kube-apiserver",
        f"--etcd-servers={store}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--secure-port={port}",
        f"--cert-dir={folder}",
        f"--token-auth-file={folder / 'tokens'}",
        f"--service-account-key-file={key}",
        f"--service-account-signing-key-file={key}",
        "--service-account-issuer=https://localhost",
        "--service-cluster-ip-range=10.0.0.0/24",
    ]
    log, api = folder / "server.log", Api(port, token, folder / "apiserver.crt")
    with running(etcd, folder / "etcd.log"), running(server, log) as process:
        deadline = time.monotonic() + 300
        while not api.is_ready():
            if process.poll() is not None or time.monotonic() > deadline:
                raise SystemExit(f"kube-apiserver did not start:\n{log.read_text()[-4000:]}")
            time.sleep(0.2)
        yield api


def main() -> None:
    exit_on_signals()
    items = [item for path in sys.argv[1:] for item in json.loads(Path(path).read_text())["items"]]
    with (
        tempfile.TemporaryDirectory(prefix="sinkc-kubernetes-") as folder,
        api_server(Path(folder)) as api,
    ):
        print(json.dumps([api.create(item) for item in items]))


if __name__ == "__main__":
    main()
