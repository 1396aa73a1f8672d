"""Lists over HTTP: wrk on loopback, 16 connections, a random user each time, and two workers on the same cores.

The time in the table is one over the throughput. The peer is implicit's ALS behind Flask and gunicorn, with as many
factors as ours, and with the better of gunicorn's two usual kinds of worker. The headline is what a site sends: a user
with a rating since the fit, a filter, and a reason for each item. For that the peer reads the rating from SQLite, and
calls `recalculate_user`, `filter_items` and `explain`.

`python -m benchmarks.bench_serving MODEL [postgresql://…]` measures each kind of request on a model of films.
"""

import json
import os
import re
import socket
import sqlite3
import subprocess
import sys
import threading
import time
import urllib.request
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import polars as pl

from benchmarks.harness import Clock, Job, catalog, generated, peer_matrix

SHAPE = "movies-20m"
WORKERS, CONNECTIONS, SECONDS = 2, 16, 6
LIVE_USERS = 5000  # Requests for users with live events go to this many.
SCRIPT = """
local requests = {}
init = function(arguments)
  for user in io.lines(arguments[1]) do
    requests[#requests + 1] = wrk.format("GET", arguments[2] .. user)
  end
end
request = function() return requests[math.random(#requests)] end
"""


class Kind(NamedTuple):
    options: str = ""
    is_live: bool = False


GENRE = "Genre0"  # The commonest of the generated catalog.
PLAIN, REAL = Kind(), Kind(f"&where=genres={GENRE}&why=true", is_live=True)
KINDS = {
    "A known user, nothing else": PLAIN,
    "Logged, with a placement": Kind("&placement=home"),
    "With a where": Kind("&where=genres=Drama"),
    "A user with one live event": Kind(is_live=True),
    "Live and filtered": Kind("&where=genres=Drama", is_live=True),
    "Live, filtered and with reasons": Kind("&where=genres=Drama&why=true", is_live=True),
}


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


def call(url: str, body: object = None) -> list[dict]:
    request = urllib.request.Request(url, body and json.dumps(body).encode(), {"Content-Type": "application/json"})
    with urllib.request.urlopen(request) as response:
        return json.load(response).get("items")


def load(clock: Clock, port: int, folder: str, kind: Kind, users: list[str] | None = None) -> None:
    """Keep this run's figures if they are the best so far."""
    url, path = f"http://127.0.0.1:{port}", f"/v1/recommendations?n=10{kind.options}&user="
    users = users or pl.read_parquet(generated(SHAPE), columns=["userId"])["userId"].unique().cast(str).to_list()
    if kind.is_live:
        users, item = users[:LIVE_USERS], call(url + path + users[0])[0]["item"]
        for at in range(0, len(users), 1000):
            call(f"{url}/v1/feedback", [{"user": user, "item": item, "rating": 5} for user in users[at : at + 1000]])
        assert item not in [row["item"] for row in call(url + path + users[0])]
    rows = call(url + path + users[0])
    assert [("title" in row, "reason" in row) for row in rows] == [(True, "why" in kind.options)] * 10
    (listed := Path(folder, "users")).write_text("\n".join(users))
    (script := Path(folder, "users.lua")).write_text(SCRIPT)
    for seconds in (3, SECONDS):  # The first run is for every worker to be up and warm.
        options = ["-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--latency", "--timeout", "10s", "-s", script]
        command = ["wrk", *options, url, "--", listed, path]
        report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert not re.search("Non-2xx|Socket errors", report), report
    rate, p99 = float(re.search(r"Requests/sec:\s+(\S+)", report)[1]), re.search(r" 99%\s+(\S+)", report)[1]
    if 1 / rate < clock.seconds:
        clock.seconds, clock.remark = 1 / rate, f"{rate:,.0f} a second, p99 {p99}"


@contextmanager
def serving(*arguments: object) -> Iterator[int]:
    port = free_port()
    with running(port, sys.executable, "-m", "matinee", "serve", *arguments, "--port", port, "--workers", WORKERS):
        yield port


def serve(clock: Clock, source: object, folder: str, kind: Kind = PLAIN) -> None:
    with serving(source) as port:
        load(clock, port, folder, kind)


def fitted(name: str):
    import matinee

    # A list costs the same however long the factors were trained.
    model = matinee.ALS(epochs=2) if name == "als" else name
    return matinee.fit(matinee.read(generated(SHAPE), items=catalog(SHAPE)), model)


def from_model(name: str, kind: Kind, clock: Clock) -> None:
    with TemporaryDirectory() as folder:
        fitted(name).save(path := Path(folder, "movies.matinee"))
        serve(clock, path, folder, kind)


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
    import numpy as np
    import scipy.sparse as sp
    from implicit.cpu.als import AlternatingLeastSquares

    model, seen = AlternatingLeastSquares.load(f"{folder}/als.npz"), sp.load_npz(f"{folder}/seen.npz")
    model.num_threads = 1
    log = pl.read_parquet(generated(SHAPE), columns=["userId", "movieId"])
    rows = {str(user): row for row, user in enumerate(log["userId"].unique().sort())}
    items = log["movieId"].unique().sort().to_list()
    films = pl.read_csv(catalog(SHAPE), columns=["movieId", "title", "genres"])
    titles, positions = dict(films.select("movieId", "title").rows()), {item: at for at, item in enumerate(items)}
    wanted = set(films.filter(pl.col("genres").str.split("|").list.contains(GENRE))["movieId"])
    filtered_out = {f"genres={GENRE}": np.array([at for at, item in enumerate(items) if item not in wanted])}
    app, local = flask.Flask(__name__), threading.local()

    def events() -> sqlite3.Connection:
        if not hasattr(local, "db"):
            local.db = sqlite3.connect(f"{folder}/events.sqlite")
        return local.db

    @app.post("/v1/feedback")
    def feedback():
        with events() as db:
            db.executemany("REPLACE INTO events VALUES (:user, :item, :rating)", flask.request.json)
        return {}

    def live_and_explained(user: str, n: int, where: str):
        stored = seen[rows[user]]
        ratings = dict(zip(stored.indices.tolist(), stored.data.tolist(), strict=True))
        for item, rating in events().execute("SELECT item, rating FROM events WHERE user = ?", [user]):
            ratings[positions[item]] = rating
        history = sp.csr_matrix((list(ratings.values()), list(ratings), [0, len(ratings)]), stored.shape, np.float32)
        found, scores = model.recommend(0, history, N=n, filter_items=filtered_out[where], recalculate_user=True)
        weights = None  # implicit lets one user's factorization serve all ten explanations.
        for at, score in zip(found.tolist(), scores.tolist(), strict=True):
            _, causes, weights = model.explain(0, history, at, weights, N=2)
            reason = "because you liked " + " and ".join(titles[items[cause]] for cause, _ in causes)
            yield {"item": items[at], "title": titles[items[at]], "score": score, "reason": reason}

    @app.get("/v1/recommendations")
    def recommend():
        user, n = flask.request.args["user"], int(flask.request.args["n"])
        if where := flask.request.args.get("where"):
            return {"items": list(live_and_explained(user, n, where))}
        found, scores = model.recommend(rows[user], seen[rows[user]], N=n)
        pairs = zip(found.tolist(), scores.tolist(), strict=True)
        return {"items": [{"item": items[at], "title": titles[items[at]], "score": score} for at, score in pairs]}

    return app


def from_flask(kind: Kind, clock: Clock) -> None:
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
            with closing(sqlite3.connect(f"{folder}/events.sqlite")) as db:
                table = "CREATE TABLE events (user TEXT, item INTEGER, rating REAL, PRIMARY KEY (user, item))"
                db.executescript(f"PRAGMA journal_mode = WAL; DROP TABLE IF EXISTS events; {table}")
            port = free_port()
            options = ["--preload", "--no-control-socket", "--workers", WORKERS, "--threads", threads]
            target = ["--bind", f"127.0.0.1:{port}", f"{__name__}:flask_app({folder!r})"]
            with running(port, sys.executable, "-m", "gunicorn", "--log-level", "error", *options, *target):
                load(clock, port, folder, kind)


PEERS, REAL_PEERS = ({"Flask + gunicorn + implicit": partial(from_flask, kind)} for kind in (PLAIN, REAL))
MIX = "live, filtered and with reasons"
JOBS = [
    Job("real", f"Serve Blend lists, {MIX}, {SHAPE}, per request", partial(from_model, "blend", REAL), REAL_PEERS),
    Job("real-als", f"Serve ALS lists, {MIX}, {SHAPE}, per request", partial(from_model, "als", REAL), REAL_PEERS),
    Job("als", f"Serve plain ALS lists, {SHAPE}, per request", partial(from_model, "als", PLAIN), PEERS),
    Job("blend", f"Serve plain Blend lists, {SHAPE}, per request", partial(from_model, "blend", PLAIN), PEERS),
    Job("sqlite", f"Serve a SQLite table, {SHAPE}, per request", from_sqlite, PEERS),
    Job("redis", f"Serve a Redis table, {SHAPE}, per request", from_redis, PEERS),
]


def each_kind(model: str, events: str | None = None) -> None:
    """A PostgreSQL database should be empty, since it keeps what each kind stores for the next."""
    import matinee

    users = matinee.load(model).data.users.ids.to_list()
    for name, kind in KINDS.items():
        with TemporaryDirectory() as folder, serving(model, "--events", events or f"{folder}/events.sqlite") as port:
            load(clock := Clock(), port, folder, kind, users)
        print(f"| {name} | {clock.remark} |", flush=True)


if __name__ == "__main__":
    each_kind(*sys.argv[1:])
