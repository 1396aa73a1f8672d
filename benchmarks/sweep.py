"""Time every question for every model through each interface, to find the slowest.

Each figure is in milliseconds. Of two, the first is the first call's, which may include building an index.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import httpx2
import polars as pl

import matinee
from benchmarks.bench_serving import free_port, running
from benchmarks.harness import catalog, generated
from matinee.export import export
from matinee.models.registry import MODELS
from matinee.reports import write_report

WHERE, INTERESTS = ["genres=Genre3", "year>=1990"], ["genres=Genre3", "genres=Genre7"]


def lists(rec):
    """The options of `recommend`, by a name for each case."""
    user, items = rec.data.users.ids[0], rec.data.items.ids.to_list()
    many = {item: 1 + at % 5 for at, item in enumerate(items[:10_000])}
    return {
        "user": {"user": user},
        "3 ratings": {"history": dict.fromkeys(items[100:103], 5)},
        "10,000 ratings": {"history": many},
        "n=1000": {"user": user, "n": 1000},
        "five left": {"user": user, "among": items[-5:]},
        "where": {"user": user, "where": WHERE},
        "interests": {"user": user, "interests": INTERESTS},
        "re-ranked": {"user": user, "diversity": 0.5, "novelty": 0.5},
        "about": {"user": user, "about": "genre3 film"},
        "include_seen": {"user": user, "include_seen": True},
        "only_seen": {"user": user, "only_seen": True},
        "cart": {"user": user, "cart": items[100:103]},
        "offset=500": {"user": user, "offset": 500},
        "why": {"user": user, "why": True},
        "why, 10,000 ratings": {"history": many, "why": True},
    }


def pairs(rec):
    """Of 2,000 users, since user k-NN searches for each one's neighbors."""
    sides = rec.data.users.ids.head(2000), rec.data.items.ids
    users, items = (side.sample(100_000, with_replacement=True, seed=0) for side in sides)
    return pl.DataFrame({"user": users, "item": items})


def timed(label, call, times=2):
    figures = []
    for _ in range(times):
        start = time.perf_counter()
        call()
        figures.append(f"{1000 * (time.perf_counter() - start):,.1f}")
    print(f"{label} {'/'.join(figures)}", end="; ", flush=True)


def by_python(rec, model):
    users, item, asked = rec.data.users.ids[:2000].to_list(), rec.data.items.ids[100], pairs(rec)
    for label, options in lists(rec).items():
        timed(label, lambda options=options: rec.recommend(**options))
    timed("home", lambda: rec.home(users[0]))
    timed("group of 5", lambda: rec.recommend_group(users[:5]))
    timed("similar", lambda: rec.similar(item))
    timed("similar users", lambda: rec.similar_users(users[0]))
    timed("search", lambda: rec.search("flim 1234"))
    timed("predict one", lambda: rec.predict_for([item], users[0]))
    timed("predict 100,000", lambda: rec.predict(asked))
    timed("2,000 lists", lambda: rec.recommend_all(users=users))
    timed("2,000 re-ranked lists", lambda: rec.recommend_all(users=users, diversity=0.5, novelty=0.5))
    timed("load", lambda: matinee.load(model))


def by_batch(rec, model):
    for suffix in (".sqlite", ".parquet", ".csv"):
        timed(f"export {suffix}", lambda suffix=suffix: export(rec, model.with_suffix(suffix)), 1)
    for label, make in {
        "inspect": lambda: matinee.inspect(rec.data),
        "evaluate": lambda: matinee.evaluate(rec.data, rec.model),
        "tune, 3 trials": lambda: matinee.tune(rec.data, rec.model, trials=3),
    }.items():
        timed(f"{label} and report", lambda make=make: write_report(make(), model.with_suffix(".html")), 1)


def by_command(rec, model):
    def run(verb, *words):
        command = [sys.executable, "-m", "matinee", verb, model, *words]
        timed(
            " ".join([verb, *map(str, words[::2])])[:40],
            lambda: subprocess.run(command, check=True, capture_output=True),
            1,
        )

    user, title = rec.data.users.ids[0], rec.data.items.titles[100]
    pairs(rec).write_csv(asked := model.with_suffix(".pairs.csv"))
    run("info")
    run("recommend", "--user", user)
    run("recommend", "--user", user, "-n", "1000", "--diversity", "0.5", "--why")
    run("recommend", "--rate", f"{title}=5", "--where", WHERE[0], "--why")
    run("similar", title)
    run("similar", "--user", user)
    run("search", "flim 1234")
    run("predict", asked)


@contextmanager
def served(model):
    port, start = free_port(), time.perf_counter()
    with running(port, sys.executable, "-m", "matinee", "serve", model, "--port", port, "--workers", 1):
        print(f"start {1000 * (time.perf_counter() - start):,.0f}", end="; ")
        yield f"http://127.0.0.1:{port}"


def by_http(rec, model):
    user, item, numbers = rec.data.users.ids[0], rec.data.items.ids[100], count()
    with served(model) as url, httpx2.Client(base_url=f"{url}/v1/", timeout=None, trust_env=False) as client:

        def ask(label, method, route, body=lambda: None, **query):
            timed(label, lambda: client.request(method, route, json=body(), params=query).raise_for_status())

        for label, options in lists(rec).items():
            ask(label, "POST", "recommendations", lambda options=options: options)
        ask("home", "GET", "home", user=user)
        ask("similar", "GET", "similar", item=item)
        ask("search", "GET", "search", q="flim 1234")
        ask("prediction", "GET", "prediction", user=user, item=item)
        ask("info", "GET", "info")
        ask("feedback", "POST", "feedback", lambda: {"user": user, "item": item, "id": next(numbers)})
        ask("change an item", "PUT", "items", lambda: {"item": item, "stock": next(numbers)})
        ask("add an item", "PUT", "items", lambda: {"item": f"new-{next(numbers)}", "title": "New", "genres": "Genre3"})
        ask("then a list", "GET", "recommendations", user=user, why=True, where=WHERE)
        ask("then a search", "GET", "search", q="flim 1234")
        ask("erase", "DELETE", "users", user=user)


INTERFACES = {"python": by_python, "batch": by_batch, "command": by_command, "http": by_http}


def sweep(data, name, interfaces):
    fitted = []
    with tempfile.TemporaryDirectory() as folder:
        print(f"\n{name}", end=": ")
        timed("fit", lambda: fitted.append(matinee.fit(data, name)), 1)
        timed("save", lambda: fitted[0].save(Path(folder, "model")), 1)
        for interface in interfaces:
            print(f"\n  {interface}", end=": ")
            INTERFACES[interface](fitted[0], Path(folder, "model"))
    print()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", help="such as movies-2m or shop-10m")
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--via", action="append", choices=INTERFACES, help="by default, all")
    asked = parser.parse_args()
    log = matinee.read(generated(asked.shape), items=catalog(asked.shape))
    for model in asked.models:
        sweep(log, model, asked.via or INTERFACES)
