"""Real servers for tests, all on loopback."""

import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import httpx2
import pytest
from starlette.testclient import TestClient
from support import films, program, ratings

import matinee
from benchmarks.processes import children
from matinee.events import open_store
from matinee.server import create_app

PASSWORD = "hunter2-secret"


@cache
def recommender(seed=0, model="item-knn"):
    return matinee.fit(matinee.read(ratings(seed=seed), items=films()), model)


def client_of(app, **options):
    return TestClient(app, "http://localhost", **{"client": ("127.0.0.1", 50000)} | options)


def local(source, **options):
    """A client of an app in this process."""
    return client_of(create_app(source, **options))


def rows(client, path="/v1/recommendations", **query):
    response = client.get(path, params=query)
    assert response.status_code == 200, response.text
    return response.json()["items"]


def ids(client, path="/v1/recommendations", **query):
    return [row["item"] for row in rows(client, path, **query)]


def tell(client, user, item, **more):
    response = client.post("/v1/feedback", json={"user": user, "item": item, **more})
    assert response.status_code == 200, response.text
    return response.json()


def stored(location):
    with closing(open_store(location, write=False)) as store:
        return store.snapshot()


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return found


def metric(client, name):
    return float(re.search(rf"^matinee_{re.escape(name)} (\S+)$", client.get("/metrics").text, re.MULTILINE)[1])


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@dataclass
class Server:
    process: subprocess.Popen
    temporary: Path
    log: Path
    url: str = ""
    client: httpx2.Client | None = None  # It opens a connection for each request, so that every worker gets some.

    def workers(self):
        return children(self.process.pid, "spawn_main")

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


@contextmanager
def serving(source, *options, token=""):
    """`matinee serve` on a free port, in a process group of its own."""
    command = [sys.executable, "-m", "matinee", "serve", str(source), "--port", "0", "--workers", "1"]
    command += map(str, options)
    with tempfile.TemporaryDirectory() as folder, (log := Path(folder, "log")).open("w") as output:
        environment = os.environ | {"MATINEE_TOKEN": token, "TMPDIR": folder}
        process = subprocess.Popen(command, stderr=output, env=environment, start_new_session=True)
        server = Server(process, Path(folder), log)
        try:
            wait_for(lambda: "Serving" in log.read_text() or server.process.poll() is not None)
            found = re.search(r"Serving (\S+)", log.read_text())
            assert found, log.read_text()
            server.url, limits = found[1], httpx2.Limits(max_keepalive_connections=0)
            with httpx2.Client(base_url=server.url, timeout=60, limits=limits, trust_env=False) as server.client:
                yield server
        finally:
            server.kill()
            print(log.read_text())


@pytest.fixture
def redis_url(tmp_path):
    pytest.importorskip("redis")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = ["--bind", "127.0.0.1", "--port", str(port), "--save", "", "--requirepass", PASSWORD]
    with subprocess.Popen([program("redis-server"), *options], cwd=tmp_path, stdout=subprocess.DEVNULL) as process:
        try:
            wait_for(lambda: is_listening(port))
            yield f"redis://:{PASSWORD}@127.0.0.1:{port}/0"
        finally:
            process.kill()
