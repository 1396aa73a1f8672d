"""Lists over HTTP: wrk on loopback, 16 connections, a random user each time, and two workers on the same cores.

The time in the table is one over the throughput. The peer is implicit's ALS behind Flask and gunicorn, with as many
factors as ours, and with the better of gunicorn's two usual kinds of worker.
"""

import os
import re
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from benchmarks.harness import Clock, Job, catalog, generated, peer_matrix

SHAPE = "movies-20m"
WORKERS, CONNECTIONS, SECONDS = 2, 16, 6
SCRIPT = """
local requests = {}
init = function(arguments)
  for user in io.lines(arguments[1]) do
    requests[#requests + 1] = wrk.format("GET", "/v1/recommendations?n=10&user=" .. user)
  end
end
request = function() return requests[math.random(#requests)] end
"""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def running(port: int, *command: object) -> Iterator[None]:
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "MATINEE_TOKEN": ""}
    with subprocess.Popen(list(map(str, command)), env=environment, stdout=subprocess.DEVNULL) as process:
        try:
            while True:
                assert process.poll() is None, f"{command} stopped"
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            yield
        finally:
            process.terminate()


def load(clock: Clock, port: int, folder: str) -> None:
    """Keep this run's figures if they are the best so far."""
    users = pl.read_parquet(generated(SHAPE), columns=["userId"]).unique()
    users.write_csv(listed := Path(folder, "users"), include_header=False)
    (script := Path(folder, "users.lua")).write_text(SCRIPT)
    url = f"http://127.0.0.1:{port}"
    with urllib.request.urlopen(f"{url}/v1/recommendations?n=10&user={users.item(0, 0)}") as response:
        assert response.read().count(b'"title"') == 10
    for seconds in (3, SECONDS):  # The first run is for every worker to be up and warm.
        command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--latency", "-s", script, url, "--", listed]
        report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert not re.search("Non-2xx|Socket errors", report), report
    rate, p99 = float(re.search(r"Requests/sec:\s+(\S+)", report)[1]), re.search(r" 99%\s+(\S+)", report)[1]
    if 1 / rate < clock.seconds:
        clock.seconds, clock.remark = 1 / rate, f"{rate:,.0f} a second, p99 {p99}"


def serve(clock: Clock, source: object, folder: str) -> None:
    port = free_port()
    with running(port, sys.executable, "-m", "matinee", "serve", source, "--port", port, "--workers", WORKERS):
        load(clock, port, folder)


def fitted(name: str):
    import matinee

    # A list costs the same however long the factors were trained.
    model = matinee.ALS(epochs=2) if name == "als" else name
    return matinee.fit(matinee.read(generated(SHAPE), items=catalog(SHAPE)), model)


def from_model(name: str, clock: Clock) -> None:
    with TemporaryDirectory() as folder:
        fitted(name).save(path := Path(folder, "movies.matinee"))
        serve(clock, path, folder)


def from_sqlite(clock: Clock) -> None:
    from matinee.export import export

    with TemporaryDirectory() as folder:
        serve(clock, export(fitted("als"), Path(folder, "lists.sqlite")), folder)


def from_redis(clock: Clock) -> None:
    from matinee.export import export

    port = free_port()
    with (
        TemporaryDirectory() as folder,
        running(port, "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", folder),
    ):
        serve(clock, export(fitted("als"), f"redis://127.0.0.1:{port}"), folder)


def flask_app(folder: str):
    """What one would write by hand. Gunicorn builds it once and then forks."""
    import flask
    import scipy.sparse as sp
    from implicit.cpu.als import AlternatingLeastSquares

    model, seen = AlternatingLeastSquares.load(f"{folder}/als.npz"), sp.load_npz(f"{folder}/seen.npz")
    model.num_threads = 1
    log = pl.read_parquet(generated(SHAPE), columns=["userId", "movieId"])
    rows = {str(user): row for row, user in enumerate(log["userId"].unique().sort())}
    items = log["movieId"].unique().sort().to_list()
    titles = dict(pl.read_csv(catalog(SHAPE), columns=["movieId", "title"]).rows())
    app = flask.Flask(__name__)

    @app.get("/v1/recommendations")
    def recommend():
        row = rows[flask.request.args["user"]]
        found, scores = model.recommend(row, seen[row], N=int(flask.request.args["n"]))
        pairs = zip(found.tolist(), scores.tolist(), strict=True)
        return {"items": [{"item": items[at], "title": titles[items[at]], "score": score} for at, score in pairs]}

    return app


def from_flask(clock: Clock) -> None:
    import scipy.sparse as sp
    from implicit.cpu.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    import matinee

    with TemporaryDirectory() as folder, threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(factors=matinee.ALS().factors, iterations=1)
        model.fit(seen := peer_matrix(SHAPE), show_progress=False)
        model.save(f"{folder}/als.npz")
        sp.save_npz(f"{folder}/seen.npz", seen, compressed=False)
        for threads in (1, 4):  # With threads, gunicorn keeps connections open.
            port = free_port()
            options = ["--preload", "--no-control-socket", "--workers", WORKERS, "--threads", threads]
            target = ["--bind", f"127.0.0.1:{port}", f"{__name__}:flask_app({folder!r})"]
            with running(port, sys.executable, "-m", "gunicorn", "--log-level", "error", *options, *target):
                load(clock, port, folder)


PEERS = {"Flask + gunicorn + implicit": from_flask}
JOBS = [
    Job("als", f"Serve ALS lists, {SHAPE}, per request", partial(from_model, "als"), PEERS),
    Job("blend", f"Serve Blend lists, {SHAPE}, per request", partial(from_model, "blend"), PEERS),
    Job("sqlite", f"Serve a SQLite table, {SHAPE}, per request", from_sqlite, PEERS),
    Job("redis", f"Serve a Redis table, {SHAPE}, per request", from_redis, PEERS),
]
