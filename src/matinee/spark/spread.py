"""A dataset whose histories lie on the executors."""

from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import polars as pl
from pyspark.sql import DataFrame

from matinee import progress
from matinee.arrays import Floats, Ints, Mask
from matinee.data import outliers
from matinee.data.catalog import Catalog
from matinee.data.dataset import Dataset, by_popularity, item_counts
from matinee.data.feedback import Feedback
from matinee.data.histories import Histories
from matinee.data.log import Log
from matinee.data.reading.options import Options
from matinee.data.reading.sources import Source
from matinee.data.reading.wording import feedback_in_words, layout_in_words
from matinee.errors import MatineeError
from matinee.events import Location
from matinee.spark.shuffle import People, by_user, shard_count
from matinee.spark.sums import Sharded
from matinee.spark.survey import survey
from matinee.words import counted

R = TypeVar("R")


@dataclass(frozen=True, eq=False)
class Spread:
    """Items are numbered as `Dataset` numbers them. `counts` are their entries, and `popularity` the welcome ones."""

    people: Sharded[People]
    items: Catalog
    feedback: Feedback
    counts: Ints
    popularity: Ints
    n_users: int
    origin: dict[str, Any]

    @classmethod
    def of(
        cls,
        log: DataFrame,
        items: Source,
        events: Location | None,
        options: Options,
        minimums: tuple[int, int],
        keeps_bots: bool,
        shards: int | None,
        scope: ExitStack,
    ) -> "Spread":
        """`minimums` are the fewest entries of an item and of a user. `keeps_bots` leaves those to a later `fit`."""
        log, found, catalog, origin = survey(log, options, items, events)
        progress.note(f"Read the log: {layout_in_words(origin['sources'][0])}.")
        read = by_user(log, found, catalog, shards or shard_count(found.rows), scope).kept()

        # Dropping rare items makes users rare and the reverse, so go on until both minimums hold at once.
        (min_item, min_user), frequent = minimums, np.ones(len(catalog), np.bool_)
        while True:
            people = read.map(partial(_frequent, frequent, min_user))
            counts, popularity, n_users, rows = people.map(_tally).total(16 * len(catalog))
            if (counts[frequent] >= min_item).all():
                break
            frequent = counts >= min_item
        if not n_users:
            cause = "lower --min-item-ratings or --min-user-ratings" if any(minimums) else "the log has no usable row"
            raise MatineeError(f"no ratings are left: {cause}")

        n_pairs, n_items = int(counts.sum()), int(frequent.sum())
        most, is_rated, said = outliers.most_rows(rows, n_items), counts > 0, []
        if not keeps_bots and any(max(tally) > limit for tally, limit in zip(rows, most, strict=True)):
            people = people.map(partial(_without_bots, most))
            counts, popularity, n_kept, _ = people.map(_tally).total(16 * len(catalog))
            said = [f"Left out of training: {counted(n_users - n_kept, 'account')} with far too many rows."]
            progress.warn(said[0])

        order = by_popularity(catalog, counts, popularity)
        order = order[np.argsort(~is_rated[order], kind="stable")]
        order = order[frequent[order]]
        position = np.full(len(catalog), -1, np.int32)
        position[order] = np.arange(len(order))
        feedback, origin = found.meaning.feedback, origin | {"discounted": said}
        sizes = f"{counted(n_pairs, 'pair')} of {counted(n_users, 'user')} and {counted(len(order), 'item')}"
        progress.note(f"{counted(found.rows, 'row')} became {sizes}, as {feedback_in_words(feedback)}.")
        people = people.map(partial(_renumbered, position, len(order)))
        return cls(people, catalog.take(order), feedback, counts[order], popularity[order], n_users, origin)

    def map(self, work: Callable[[Histories], R]) -> Sharded[R]:
        return self.people.map(lambda people: work(people.histories))

    def total(self, work: Callable[[Histories], Floats]) -> Floats:
        """The sum over all users of a few numbers for each item."""
        return self.map(lambda histories: histories.total(work)).total(32 * len(self.items))

    def without_histories(self) -> Dataset:
        facts = {"ratings": int(self.counts.sum()), "users": self.n_users, "histories": "left on the cluster"}
        histories = replace(Histories.empty(0, len(self.items), self.feedback), rows=np.zeros(0, np.int32))
        return Dataset(Catalog.of([]), self.items, histories, self.origin | {"cluster": facts})

    def sample(self, size: int) -> Dataset:
        """The whole catalog, and the first `size` users: a fair sample, as they stand in hash order."""
        before = np.cumsum([0, *self.map(len).collect()])
        needed = list(range(min(int(np.searchsorted(before, size)), len(self.people))))
        first = self.people.rdd.map(
            lambda record: _rows(record[1], size - int(before[record[0]]), int(before[record[0]]))
        )
        ids, frames = zip(*first.context.runJob(first, list, needed), strict=True)
        columns = {column.name: column.to_numpy() for column in pl.concat(frames, how="diagonal")}
        user, item = columns.pop("user"), columns.pop("items")
        data = Dataset.from_log(Log(Catalog.of(pl.concat(ids)), self.items, user, item, self.feedback, **columns))
        return replace(data, origin=self.origin)


def _frequent(items: Mask, min_user: int, people: People) -> People:
    histories = people.histories if items.all() else people.histories.where(items[people.histories.items])
    kept = np.flatnonzero(histories.lengths >= max(min_user, 1))
    return People(people.ids.gather(kept), histories if len(kept) == len(histories) else histories[kept])


def _without_bots(most: tuple[float, float], people: People) -> People:
    kept = np.flatnonzero(~outliers.are_heavy(people.histories, most))
    return People(people.ids.gather(kept), people.histories[kept])


def _tally(people: People) -> tuple[Ints, Ints, int, tuple[Counter[int], ...]]:
    """Each item's entries and welcome ones, the number of users, and how many have each number of rows."""
    histories = people.histories
    return item_counts(histories), item_counts(histories, welcome=True), len(histories), outliers.row_tallies(histories)


def _renumbered(position: Ints, n_items: int, people: People) -> People:
    return People(people.ids, people.histories.renumbered(position, n_items))


def _rows(people: People, size: int, first_user: int) -> tuple[pl.Series, pl.DataFrame]:
    histories = people.histories[:size].timeline
    return people.ids[:size], pl.DataFrame({"user": histories.row_indices + first_user, **histories.columns()})
