"""Whole processes, as someone at a terminal waits for them, and title search."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import matinee
from benchmarks.harness import SHARED, Job, catalog, generated

SMALL = SHARED / "data/ml-latest-small"


def command(words, clock):
    """The first run may compile, and the fastest counts."""
    for _ in range(4):
        with clock:
            subprocess.run([sys.executable, "-m", "matinee", *map(str, words)], check=True, capture_output=True)
    clock.gib = 0  # The work was another process's.


def recommend(model, shape, clock):
    ratings, items = (generated(shape), catalog(shape)) if shape else (SMALL / "ratings.csv", SMALL / "movies.csv")
    with tempfile.TemporaryDirectory() as folder:
        matinee.fit(matinee.read(ratings, items=items), model).save(path := Path(folder, "model"))
        command(["recommend", path, "--user", 42], clock)


def search(clock):
    rec = matinee.fit(matinee.read(SMALL / "ratings.csv", items=SHARED / "data/ml-25m-movies.csv.gz"), "popular")
    for _ in range(5):
        with clock:
            rec.search("the shawshenk redemtion")
    clock.gib = 0


JOBS = [
    Job("help", "`matinee --help`", partial(command, ["--help"]), {}),
    Job("knn", "`matinee recommend`, item k-NN, movies-20m", partial(recommend, "item-knn", "movies-20m"), {}),
    Job("blend", "`matinee recommend`, Blend, movies-20m", partial(recommend, "blend", "movies-20m"), {}),
    Job("small", "`matinee recommend`, Blend, ml-latest-small", partial(recommend, "blend", None), {}),
    Job(
        "evaluate",
        "`matinee evaluate`, ml-latest-small",
        partial(command, ["evaluate", SMALL / "ratings.csv", "--items", SMALL / "movies.csv"]),
        {},
    ),
    Job("search", "Search 62,000 titles, with typos", search, {}),
]
