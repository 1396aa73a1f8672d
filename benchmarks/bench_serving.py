"""Lists over HTTP: wrk on loopback, 16 connections, a random user each time, and two workers on the same cores.

The time in the table is one over the throughput. The peer is implicit's ALS behind Flask and gunicorn, with as many
factors as ours, and with the better of gunicorn's two usual kinds of worker. The headline is what a site sends: a user
with a rating since the fit, a filter, and a reason for each item. For that the peer reads the rating from SQLite, and
calls `recalculate_user`, `filter_items` and `explain`.

`python -m benchmarks.bench_serving MODEL` measures each kind of request on a model of films, and the peer on the same
ratings; `--help` tells how to add PostgreSQL, or an earlier release.
"""

import argparse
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
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.harness import Clock, Job, catalog, generated

SHAPE = "movies-20m"
WORKERS, CONNECTIONS = 2, 16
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
    is_live: bool = False
    is_filtered: bool = False  # To the commonest genre.
    more: str = ""


PLAIN, REAL = Kind(), Kind(is_live=True, is_filtered=True, more="&why=true")
# A PostgreSQL database keeps what each kind stores, and logged lists would slow the kinds after them.
KINDS = {
    "A known user, nothing else": PLAIN,
    "Live and filtered": Kind(is_live=True, is_filtered=True),
    "Live, filtered and with reasons": REAL,
    "Logged, with a placement": Kind(more="&placement=home"),
}


class Site(NamedTuple):
    """What the contestants serve, and how long each is measured for."""

    data: object
    seconds: int = 6

    @property
    def genre(self) -> str:
        return self.data.items.table["genres"].explode().mode().sort()[0]


def generated_site() -> Site:
    import matinee

    return Site(matinee.read(generated(SHAPE), items=catalog(SHAPE)))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def running(port: int, *command: object, **environment: str) -> Iterator[None]:
    environment = os.environ | environment | {"OPENBLAS_NUM_THREADS": "1", "MATINEE_TOKEN": ""}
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


def load(clock: Clock, port: int, folder: str, kind: Kind, site: Site) -> None:
    """Keep this run's figures if they are the best so far."""
    where, users = f"&where=genres={site.genre}" * kind.is_filtered, site.data.users.ids.to_list()
    url, path = f"http://127.0.0.1:{port}", f"/v1/recommendations?n=10{where}{kind.more}&user="
    if kind.is_live:
        users, item = users[:LIVE_USERS], call(url + path + users[0])[0]["item"]
        for at in range(0, len(users), 1000):
            call(f"{url}/v1/feedback", [{"user": user, "item": item, "rating": 5} for user in users[at : at + 1000]])
        assert item not in [row["item"] for row in call(url + path + users[0])]
    rows = call(url + path + users[0])
    assert [("title" in row, "reason" in row) for row in rows] == [(True, "why" in kind.more)] * 10
    (listed := Path(folder, "users")).write_text("\n".join(users))
    (script := Path(folder, "users.lua")).write_text(SCRIPT)
    for seconds in ((site.seconds + 1) // 2, site.seconds):  # The first run is for every worker to be up and warm.
        options = ["-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--latency", "--timeout", "10s", "-s", script]
        command = ["wrk", *options, url, "--", listed, path]
        report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert not re.search("Non-2xx|Socket errors", report), report
    rate, p99 = float(re.search(r"Requests/sec:\s+(\S+)", report)[1]), re.search(r" 99%\s+(\S+)", report)[1]
    if 1 / rate < clock.seconds:
        clock.seconds, clock.remark = 1 / rate, f"{rate:,.0f} a second, p99 {p99}"


def serve(clock: Clock, site: Site, kind: Kind, *arguments: object, **environment: str) -> None:
    port = free_port()
    command = [sys.executable, "-m", "matinee", "serve", *arguments, "--port", port, "--workers", WORKERS]
    with TemporaryDirectory() as folder, running(port, *command, **environment):
        load(clock, port, folder, kind, site)


def als(site: Site):
    import matinee

    # A list costs the same however long the factors were trained.
    return matinee.fit(site.data, matinee.ALS(epochs=2))


def from_model(name: str, kind: Kind, clock: Clock) -> None:
    site = generated_site()
    with TemporaryDirectory() as folder:
        if name == "als":
            als(site).save(path := Path(folder, "movies.matinee"))
        else:
            from benchmarks.bench_blend import saved

            path = saved(SHAPE)
        serve(clock, site, kind, path, "--events", Path(folder, "events.sqlite"))


def from_sqlite(clock: Clock) -> None:
    from matinee.export import export

    with TemporaryDirectory() as folder:
        site = generated_site()
        serve(clock, site, PLAIN, export(als(site), Path(folder, "lists.sqlite")))


def from_redis(clock: Clock) -> None:
    from matinee.export import export

    port, site = free_port(), generated_site()
    with (
        TemporaryDirectory() as folder,
        running(port, "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", folder),
    ):
        serve(clock, site, PLAIN, export(als(site), f"redis://127.0.0.1:{port}"))


def flask_app(folder: str):
    """What one would write by hand. Gunicorn builds it once and then forks."""
    import flask
    import numpy as np
    import scipy.sparse as sp
    from implicit.cpu.als import AlternatingLeastSquares

    model, seen = AlternatingLeastSquares.load(f"{folder}/als.npz"), sp.load_npz(f"{folder}/seen.npz")
    model.num_threads = 1
    users, items, titles, filtered_out = json.loads(Path(folder, "labels.json").read_text())
    rows, positions = ({name: at for at, name in enumerate(names)} for names in (users, items))
    filtered_out = {where: np.array(left_out) for where, left_out in filtered_out.items()}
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
            reason = "because you liked " + " and ".join(titles[cause] for cause, _ in causes)
            yield {"item": items[at], "title": titles[at], "score": score, "reason": reason}

    @app.get("/v1/recommendations")
    def recommend():
        user, n = flask.request.args["user"], int(flask.request.args["n"])
        if where := flask.request.args.get("where"):
            return {"items": list(live_and_explained(user, n, where))}
        found, scores = model.recommend(rows[user], seen[rows[user]], N=n)
        pairs = zip(found.tolist(), scores.tolist(), strict=True)
        return {"items": [{"item": items[at], "title": titles[at], "score": score} for at, score in pairs]}

    return app


def from_flask(kind: Kind, clock: Clock, site: Site | None = None) -> None:
    import scipy.sparse as sp
    from implicit.cpu.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    import matinee

    site = site or generated_site()
    data, films = site.data, site.data.items.table
    filtered_out = {
        f"genres={site.genre}": (~films["genres"].list.contains(site.genre).fill_null(False)).arg_true().to_list()
    }
    labels = [data.users.ids.to_list(), films["id"].to_list(), films["title"].fill_null("").to_list(), filtered_out]
    seen = sp.csr_matrix(data.histories.matrix(data.histories.ratings))
    seen = sp.csr_matrix((seen.data, seen.indices.astype("int32"), seen.indptr.astype("int32")), seen.shape)
    with TemporaryDirectory() as folder, threadpool_limits(1, "blas"):
        Path(folder, "labels.json").write_text(json.dumps(labels))
        model = AlternatingLeastSquares(factors=matinee.ALS().factors, iterations=1)
        model.fit(seen, show_progress=False)
        model.save(f"{folder}/als.npz")
        sp.save_npz(f"{folder}/seen.npz", seen, compressed=False)
        for threads in (1, 4):  # With threads, gunicorn keeps connections open.
            with closing(sqlite3.connect(f"{folder}/events.sqlite")) as db:
                table = "CREATE TABLE events (user TEXT, item TEXT, rating REAL, PRIMARY KEY (user, item))"
                db.executescript(f"PRAGMA journal_mode = WAL; DROP TABLE IF EXISTS events; {table}")
            port = free_port()
            options = ["--preload", "--no-control-socket", "--workers", WORKERS, "--threads", threads]
            target = ["--bind", f"127.0.0.1:{port}", f"benchmarks.bench_serving:flask_app({folder!r})"]
            with running(port, sys.executable, "-m", "gunicorn", "--log-level", "error", *options, *target):
                load(clock, port, folder, kind, site)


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


def main() -> None:
    import matinee

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a model of films with genres and ratings")
    parser.add_argument("--events", help="an empty PostgreSQL database, in place of SQLite; the peer is then left out")
    parser.add_argument("--earlier", nargs=2, metavar=("SRC", "MODEL"), help="an earlier release, and a model of its")
    parser.add_argument("--seconds", type=int, default=6)
    given = parser.parse_args()
    site, (source, model) = Site(matinee.load(given.model).data, given.seconds), given.earlier or (None, None)

    def row(name: str, contestant: Callable[[Clock, str], None]) -> None:
        with TemporaryDirectory() as folder:
            contestant(clock := Clock(), given.events or f"{folder}/events.sqlite")
        print(f"| {name} | {clock.remark} |", flush=True)

    for name, kind in KINDS.items():
        row(name, lambda clock, events, kind=kind: serve(clock, site, kind, given.model, "--events", events))
        if kind in (PLAIN, REAL) and not given.events:
            row("The same from Flask and implicit", lambda clock, _, kind=kind: from_flask(kind, clock, site))
        if kind == PLAIN and source:
            row(
                "The same from the earlier release",
                lambda clock, events: serve(clock, site, PLAIN, model, "--events", events, PYTHONPATH=source),
            )


if __name__ == "__main__":
    main()
