"""The two sides of a test: made by `split`, or given by the user."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import reduce
from typing import Any

import numpy as np
import polars as pl

from matinee.arrays import Ints
from matinee.data.catalog import Catalog
from matinee.data.dataset import Dataset
from matinee.data.histories import COLUMNS
from matinee.data.log import Log
from matinee.data.splits import BY_ITEM, Split, training_data
from matinee.errors import MatineeError
from matinee.kernels.membership import within_runs

# A test is later if this share of its rows follow their user's training. A random one gets to a half at most, where
# each user has one training row.
LATER = 0.75


def split(
    data: Dataset,
    split: str | None = None,
    *,
    holdout: float | None = None,
    cut: str | date | float | None = None,
    seed: int = 0,
) -> tuple[Dataset, Dataset]:
    """Training and test data, cut as `evaluate` cuts them: by default by time, or without times at random."""
    if not isinstance(data, Dataset):
        raise MatineeError(f"split takes the result of matinee.read(...), not a {type(data).__name__}")
    rule = Split(split, holdout, cut, seed=seed).settled(log := data.log)
    if rule.split in ("k-fold", "none"):
        raise MatineeError(f"the split {rule.split} does not make two sides; use random or time")
    held = next(rule.held(log))
    past, later = log.select(~held), replace(log.select(held), min_item_ratings=0, min_user_ratings=0)
    train = training_data(past, later, list_unrated=rule.split in BY_ITEM)
    test, sources = Dataset.from_log(later, keep_unrated=False), {"sources": data.origin.get("sources", [])}
    return replace(train, origin=sources), replace(test, origin=sources)


def source_names(data: Dataset) -> list[str]:
    """The files or frames that it was read from."""
    return [source["name"] for source in data.origin.get("sources", [])]


def read_like(data: Dataset, test: Any, **options: Any) -> Dataset:
    """Read test data to mean what the training data does: on their own, a few stars could pass for counts."""
    from matinee.data.reading import read

    feedback = data.feedback
    options = {"weight": feedback.weights} | options
    meaning: dict[str, Any] = {"feedback": None if feedback.kind == "pairs" else feedback.kind, "scale": feedback.scale}
    if feedback.watch_length:  # Watch time is no count, and a few test rows cannot tell how long an item is.
        lengths = pl.DataFrame({"id": list(feedback.lengths), "runtime": list(feedback.lengths.values())})
        meaning |= {"feedback": None, "items": lengths if len(lengths) else None}
    try:
        found = read(test, **(meaning | options))
    except MatineeError:
        with suppress(MatineeError):  # A bare list of pairs lacks the values, and stands for likes.
            if (pairs := read(test, **options)).feedback.kind == "pairs":
                return pairs
        raise
    if not found.feedback.kind == feedback.kind == "stars":
        return found
    return replace(found, histories=replace(found.histories, feedback=feedback))


def on_scale_of(data: Dataset, test: Dataset) -> Log:
    """The test rows, unfiltered. A like is what it is in training, whatever range the test ratings happen to span."""
    log, scale = test.log, data.feedback
    if not (scale.is_rated and log.feedback.is_rated) or log.ratings is None:
        return log
    outside = log.ratings[(log.ratings < scale.floor) | (log.ratings > scale.high)]
    if len(outside):
        span = f"{scale.low:g} to {scale.high:g}"
        raise MatineeError(f"the test rating {outside[0]:g} is outside the training scale, {span}; use the same scale")
    return replace(log, feedback=scale)


def is_later(train: Dataset, test: Log) -> bool | None:
    """Whether the test asks what users chose next; None if a side has no times."""
    if (times := train.histories.times) is None or test.times is None:
        return None
    starts, stops = train.histories.bounds(train.users.positions(test.users.ids))
    has_history = (stops > starts)[test.user]
    follows = test.times[has_history] >= times[stops[test.user[has_history]] - 1]
    return bool(follows.sum() >= LATER * len(follows))


def without_times(data: Dataset) -> Dataset:
    """As if it had been read with no time column."""
    return Dataset.from_log(replace(replace(data, unmerged=None).log, times=None))


def union(datasets: Sequence[Dataset]) -> Dataset:
    """Every pair that any of them has. A pair's events come from the largest that has it, of those with times."""
    scales = {f"{one.feedback.kind}" + f" up to {one.feedback.high:g}" * one.feedback.is_rated for one in datasets}
    if len(scales) > 1:
        raise MatineeError(
            f"the models were fitted on different feedback, {' and '.join(sorted(scales))}; "
            "compare the lists of one of them instead, from recommend_all or matinee export"
        )
    ordered = sorted(datasets, key=lambda one: (not one.histories.is_timed, -len(one.histories.timeline.items)))
    return reduce(_extended, ordered)


def _extended(data: Dataset, other: Dataset) -> Dataset:
    pairs, events = data.histories, other.histories.timeline
    own, items = data.users.positions(other.users.ids), data.items.positions(other.items.ids)
    is_new = ~within_runs(pairs.items, *pairs.bounds(own), events.indptr, items[events.items], pairs.n_items)
    if not is_new.any():
        return data
    log, more = replace(data, unmerged=None).log, replace(other, unmerged=None).log.select(is_new)
    more = replace(more, names=None, baskets=None)  # Their numbers mean nothing in another log.
    blank = {"ratings": np.nan, "amounts": log.feedback.nets_returns, "seen": True, "names": -1, "baskets": -1}
    blank["times"] = 0 if log.times is None else int(log.times.min())
    columns: dict[str, Any] = {
        name: np.concatenate(
            [part.columns().get(name, np.full(len(part), blank[name], COLUMNS[name])) for part in (log, more)]
        )
        for name in log.columns() | more.columns()
    }
    (users, user), (catalog, item) = with_ids(log.users, more.users), with_ids(log.items, more.items)
    user, item = np.append(log.user, user[more.user]), np.append(log.item, item[more.item])
    return Dataset.from_log(Log(users, catalog, user, item, log.feedback, **columns))


def with_ids(catalog: Catalog, other: Catalog) -> tuple[Catalog, Ints]:
    """The catalog with the other's further ids at its end, and the position there of each of the other's."""
    new = other.table.select("id").filter(catalog.positions(other.ids) < 0)
    both = replace(catalog, table=pl.concat([catalog.table, new], how="diagonal"))
    return both, both.positions(other.ids)
