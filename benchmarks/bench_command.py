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
    for _ in range(3):
        with clock:
            subprocess.run([sys.executable, "-m", "matinee", *map(str, words)], check=True, capture_output=True)
    clock.gib = 0  # The work was another process's.


def recommend(model, clock):
    with tempfile.TemporaryDirectory() as folder:
        data = matinee.read(generated("movies-20m"), items=catalog("movies-20m"))
        matinee.fit(data, model).save(path := Path(folder, "model"))
        command(["recommend", path, "--user", 42], clock)


def search(clock):
    rec = matinee.fit(matinee.read(SMALL / "ratings.csv", items=SHARED / "data/ml-25m-movies.csv.gz"), "popular")
    for _ in range(5):
        with clock:
            rec.search("the shawshenk redemtion")
    clock.gib = 0


JOBS = [
    Job("help", "`matinee --help`", partial(command, ["--help"]), {}),
    Job("knn", "`matinee recommend`, item k-NN, movies-20m", partial(recommend, "item-knn"), {}),
    Job("blend", "`matinee recommend`, Blend, movies-20m", partial(recommend, "blend"), {}),
    Job(
        "evaluate",
        "`matinee evaluate`, ml-latest-small",
        partial(command, ["evaluate", SMALL / "ratings.csv", "--items", SMALL / "movies.csv"]),
        {},
    ),
    Job("search", "Search 62,000 titles, with typos", search, {}),
]
