"""Data and programs for tests."""

import os
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from matinee.data.catalog import Catalog
from matinee.data.dataset import Dataset
from matinee.data.feedback import Feedback
from matinee.data.log import Log

SHARED = Path(os.environ.get("MATINEE_SHARED", Path(__file__).parents[2] / "shared"))
GENRES = ["Action", "Comedy", "Drama", "Sci-Fi"]


def real(name):
    """The path of a public data set, which the repository may not redistribute."""
    if not (path := SHARED / "data" / name).exists():
        pytest.skip(f"the data set {name} is not under {SHARED / 'data'}")
    return path


def program(name):
    if not (path := shutil.which(name)):
        pytest.skip(f"{name} is not installed")
    return path


def dataset(rows, feedback=None, **options):
    """A dataset from `(user, item[, rating[, time]])` tuples, without going through a file reader."""
    user, item, *rest = zip(*rows, strict=True)
    (users, user), (items, item) = (np.unique([str(name) for name in ids], return_inverse=True) for ids in (user, item))
    feedback = feedback or (Feedback("stars", 0.5, 5) if rest else Feedback())
    if rest:
        options["ratings" if feedback.is_rated else "amounts"] = np.array(rest[0], np.float32)
    if len(rest) > 1:
        options["times"] = np.array(rest[1], np.int64)
    catalogs = Catalog.of(users.tolist()), Catalog.of(items.tolist())
    return Dataset.from_log(Log(*catalogs, user.astype(np.int32), item.astype(np.int32), feedback, **options))


def films(n_items=60):
    """A catalog in which film i has genre i mod 4."""
    return pl.DataFrame(
        {
            "movieId": range(n_items),
            "title": [f"Film {item} ({1970 + item % 50})" for item in range(n_items)],
            "genres": [GENRES[item % 4] + "|Classic" * (item % 5 == 0) for item in range(n_items)],
        }
    )


@cache
def ratings(n_users=200, n_items=60, seed=0):
    """A log in which user u mostly watches, and loves, the films of genre u mod 4."""
    rng, rows = np.random.default_rng(seed), []
    for user in range(n_users):
        own = np.arange(n_items) % 4 == user % 4
        odds = np.where(own, 8.0, 1.0) / (np.arange(n_items) + 20)
        start = rng.integers(1_500_000_000, 1_600_000_000)
        for step, item in enumerate(rng.choice(n_items, rng.integers(6, 16), replace=False, p=odds / odds.sum())):
            stars = np.clip(np.rint(rng.normal(4.4 if own[item] else 2.4, 0.7)), 1, 5)
            rows.append((user, int(item), float(stars), int(start) + 86_400 * step))
    return pl.DataFrame(rows, ["userId", "movieId", "rating", "timestamp"], orient="row")
