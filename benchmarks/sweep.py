"""Time every question for every model, to find the slowest: `python -m benchmarks.sweep SHAPE [MODEL]...`.

Each figure is in milliseconds, for the first call and then for the second. The first may include building an index.
"""

import sys
import tempfile
import time
from pathlib import Path

import matinee
from benchmarks.harness import catalog, generated
from matinee.export import export
from matinee.models import MODELS


def questions(rec, folder):
    users, items = rec.data.users.ids[:2000].to_list(), rec.data.items.ids.to_list()
    few = dict.fromkeys(items[100:103], 5)
    many = {item: 1 + at % 5 for at, item in enumerate(items[:10_000])}
    pairs = [(user, items[at % len(items)]) for at, user in enumerate(users * 50)]
    return {
        "user": lambda: rec.recommend(users[0]),
        "3 ratings": lambda: rec.recommend(history=few),
        "10,000 ratings": lambda: rec.recommend(history=many),
        "n=1000": lambda: rec.recommend(users[0], 1000),
        "five left": lambda: rec.recommend(users[0], among=items[-5:]),
        "where": lambda: rec.recommend(users[0], where=["genres=Genre3", "year>=1990"]),
        "interests": lambda: rec.recommend(users[0], interests=["genres=Genre3", "genres=Genre7"]),
        "dials": lambda: rec.recommend(users[0], diversity=0.5, novelty=0.5),
        "why": lambda: rec.recommend(users[0], why=True),
        "why, 10,000 ratings": lambda: rec.recommend(history=many, why=True),
        "similar": lambda: rec.similar(items[100]),
        "similar users": lambda: rec.similar_users(users[0]),
        "search": lambda: rec.search("flim 1234"),
        "predict one": lambda: rec.predict_for([items[5]], users[0]),
        "predict 100,000": lambda: rec.predict(pairs),
        "2,000 lists": lambda: rec.recommend_all(users=users),
        "save": lambda: rec.save(folder / "model"),
        "load": lambda: matinee.load(folder / "model"),
    }


def milliseconds(call):
    start = time.perf_counter()
    call()
    return f"{1000 * (time.perf_counter() - start):,.1f}"


def sweep(data, name):
    start = time.perf_counter()
    rec = matinee.fit(data, name)
    print(f"{name}: fit {1000 * (time.perf_counter() - start):,.0f}", end="", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        for label, ask in questions(rec, Path(folder)).items():
            print(f"; {label} {milliseconds(ask)}/{milliseconds(ask)}", end="", flush=True)
        if len(data.users) <= 20_000:
            print(f"; export {milliseconds(lambda: export(rec, Path(folder, 'lists.sqlite')))}", end="")
    print()


if __name__ == "__main__":
    shape, *names = sys.argv[1:]
    log = matinee.read(generated(shape), items=catalog(shape))
    for model in names or MODELS:
        sweep(log, model)
