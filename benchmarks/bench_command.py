"""Whole processes, as someone at a terminal waits for them, and title search."""

import subprocess
import sys
from functools import partial

import matinee
from benchmarks.bench_blend import saved
from benchmarks.harness import SHARED, Job

SMALL = SHARED / "data/ml-latest-small"


def command(words, clock):
    """The first run may compile, and the fastest counts."""
    for _ in range(4):
        with clock:
            subprocess.run([sys.executable, "-m", "matinee", *map(str, words)], check=True, capture_output=True)
    clock.gib = 0  # The work was another process's.


def recommend(shape, clock):
    command(["recommend", saved(shape), "--user", 42], clock)


def search(clock):
    rec = matinee.fit(matinee.read(SMALL / "ratings.csv", items=SHARED / "data/ml-25m-movies.csv.gz"), "popular")
    for _ in range(5):
        with clock:
            rec.search("the shawshenk redemtion")
    clock.gib = 0


JOBS = [
    Job("help", "`matinee --help`", partial(command, ["--help"]), {}),
    Job("blend", "`matinee recommend`, Blend, movies-20m", partial(recommend, "movies-20m"), {}),
    Job("small", "`matinee recommend`, Blend, ml-latest-small", partial(recommend, "ml-latest-small"), {}),
    Job(
        "evaluate",
        "`matinee evaluate`, ml-latest-small",
        partial(command, ["evaluate", SMALL / "ratings.csv", "--items", SMALL / "movies.csv"]),
        {},
    ),
    Job("search", "Search 62,000 titles, with typos", search, {}),
]
