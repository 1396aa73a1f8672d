"""What can be compared, and its label: settings to fit, a fitted recommender, or the lists of another system.

`item-knn:neighbors=50,shrink=0` is both a label and a way to ask for settings.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from matinee import model_file
from matinee.arrays import Floats
from matinee.data.catalog import Catalog
from matinee.data.feedback import Feedback
from matinee.data.histories import Histories
from matinee.errors import MatineeError
from matinee.models.base import Model, Scorer, as_model
from matinee.models.registry import MODELS
from matinee.models.settings import settings_of
from matinee.recommender import Recommender, load
from matinee.words import shown

POPULAR, FREQUENT = "popular", "frequent"  # The labels of the baselines.
RANKS, SCORES = ("rank", "position"), ("score", "prediction")


@dataclass(frozen=True, eq=False)
class OutsideLists:
    """One ranked list for each of `users`, best first, with positions in `items`."""

    users: Catalog
    items: Catalog
    lists: Histories

    @classmethod
    def read(cls, source: Any) -> Self:
        """From rows of a user and an item, ordered by a rank column, or else by a score, or else as they come."""
        from matinee.data.reading import read_pairs

        rows = read_pairs(source, time_column="none")
        columns = {name.strip().lower(): name for name in rows.columns}
        order = pl.int_range(len(rows), eager=True)
        if by := next((name for name in (*RANKS, *SCORES) if name in columns), None):
            given = rows[columns[by]]
            numbers = given if given.dtype.is_numeric() else given.cast(pl.String).str.strip_chars()
            order = numbers.cast(pl.Float64, strict=False).fill_nan(None) * (-1 if by in SCORES else 1)
            for row in order.is_null().arg_true()[:1]:
                raise MatineeError(f"row {row + 1:,} of the lists has the {by} {shown(given[row])}; give a number")
        users, items = (Catalog.of(rows[name].unique(maintain_order=True)) for name in ("user", "item"))
        user, item = users.positions(rows["user"]), items.positions(rows["item"])
        places = pl.DataFrame({"user": user, "item": item, "order": order}).sort("user", "order", maintain_order=True)
        places = places.filter((pl.col("user").cast(pl.Int64) * len(items) + pl.col("item")).is_first_distinct())
        indptr = np.searchsorted(places["user"].to_numpy(), np.arange(len(users) + 1))
        return cls(users, items, Histories(indptr, places["item"].to_numpy(writable=True), len(items), Feedback()))


@dataclass(frozen=True, eq=False)
class MostFrequent(Scorer):
    """The baseline for repeats: what this user chose most often, and then what is popular."""

    popularity: Floats

    def score(self, histories: Histories) -> Floats:
        times = histories.frequency.astype(np.float32) * histories.welcome
        scores: Floats = histories.matrix(times).toarray() + self.popularity / (self.popularity.max() + 1)
        return scores


Candidate = Model | Recommender | OutsideLists | MostFrequent


def is_model_file(path: str | os.PathLike[str]) -> bool:
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        return file.read(len(model_file.MAGIC)) == model_file.MAGIC


def is_path(given: Any) -> bool:
    if not isinstance(given, str):
        return isinstance(given, os.PathLike)
    return given not in MODELS and (Path(given).is_file() or "." in given.partition(":")[0])


def as_candidate(given: Any) -> Candidate:
    if isinstance(given, Candidate):
        return given
    if is_path(given):
        return load(given) if is_model_file(given) else OutsideLists.read(given)
    return OutsideLists.read(given) if hasattr(given, "columns") else as_model(given)


def changed(model: Model) -> dict[str, Any]:
    """The settings that are not at their defaults."""
    declared = settings_of(type(model)).items()
    return {name: getattr(model, name) for name, setting in declared if getattr(model, name) != setting.default}


def as_text(value: Any) -> str:
    """A setting's value as `--set` takes it."""
    return (value if isinstance(value, str) else str(value).lower()).removesuffix(".0")


def label(candidate: Candidate) -> str:
    model = candidate.model if isinstance(candidate, Recommender) else candidate
    if not isinstance(model, Model):
        return "lists"
    settings = ",".join(f"{name}={as_text(value)}" for name, value in changed(model).items())
    return f"{model.name}:{settings}" if settings else model.name


def labeled(*groups: Any) -> dict[str, Candidate]:
    """Each group is one candidate, several, or a dict of them by label. A file is labeled with its name."""
    found: dict[str, Candidate] = {}
    for group in groups:
        if isinstance(group, Mapping):
            given = [(str(name), one) for name, one in group.items()]
        else:
            is_several = hasattr(group, "__iter__") and not isinstance(group, str) and not hasattr(group, "columns")
            given = [(Path(one).stem if is_path(one) else "", one) for one in (group if is_several else [group])]
        for name, one in given:
            candidate = as_candidate(one)
            first = name or label(candidate)
            names = (first if n == 1 else f"{first} ({n})" for n in count(1))
            found[next(name for name in names if found.get(name, candidate) == candidate)] = candidate
    return found
