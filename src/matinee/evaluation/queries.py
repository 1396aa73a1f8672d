"""The queries of one fold, and the tables of how they were answered. `evaluator.py` describes the tables."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from matinee import progress
from matinee.arrays import Floats, Ints, Mask
from matinee.data.catalog import Catalog
from matinee.data.dataset import Dataset
from matinee.data.histories import Histories
from matinee.data.splits import Fold
from matinee.errors import MatineeError
from matinee.evaluation.candidates import MostFrequent, OutsideLists
from matinee.evaluation.holdout import with_ids
from matinee.evaluation.metrics import Metric
from matinee.evaluation.plan import LONGEST, Plan
from matinee.kernels import parallel
from matinee.kernels.membership import within_runs
from matinee.ranking import predictions
from matinee.ranking.lists import BLOCK
from matinee.recommender import Recommender
from matinee.words import shown


class Listing(NamedTuple):
    items: Ints  # Shape (asked queries, depth): positions in `catalog`, and -1 past the end of a list.
    catalog: Catalog


class Queries:
    """Every model gets the same histories and is held to the same targets, whatever it was fitted on."""

    def __init__(self, plan: Plan, fold: Fold, number: int) -> None:
        targets = fold.targets
        self.plan, self.fold, self.row_indices = plan, fold, targets.row_indices
        self.is_liked = _liked(targets, plan.like)
        self.positions = fold.train.items.positions(fold.items.ids)[targets.items]
        self.is_rated = ~np.isnan(targets.values) & (targets.feedback.is_rated and fold.train.feedback.is_rated)
        self.asked = np.flatnonzero(np.bincount(self.row_indices[self.is_liked]))  # The queries with a like to find.
        numbers = np.argsort(np.argsort(fold.users.hashes))  # Or sums over users would follow the order of the rows.
        people = pl.DataFrame({"user": numbers[fold.user], "history": fold.lengths})
        people = people.with_columns(query=pl.int_range(pl.len()) + (number << 32))
        self.askers = people[self.asked]
        self._liked, self._rated = (self._rows(people, kept) for kept in (self.is_liked, self.is_rated))

    def _rows(self, people: pl.DataFrame, kept: Mask) -> pl.DataFrame:
        item = self.fold.items.ids.gather(self.fold.targets.items[kept])
        known = np.append(more_popular(self.fold.train), np.nan)[self.positions[kept]]
        return people[self.row_indices[kept]].with_columns(item=item, more_popular=pl.Series(known, nan_to_null=True))

    def facts(self) -> dict[str, int]:
        fold, tested = self.fold, self.is_liked | self.is_rated
        return {
            "users": fold.candidates,
            "queries": len(self.asked),
            "likes": int(self.is_liked.sum()),
            "likes_of_unknown_items": int((self.is_liked & (self.positions < 0)).sum()),
            "pairs": int(tested.sum()),
            "pairs_without_history": int((tested & (fold.starts == fold.stops)[self.row_indices]).sum()),
            "test_rows": fold.test_rows,
            "repeats": fold.repeats,
        }

    def each_block(self, work: Callable[[slice], np.ndarray], label: str | None = None) -> np.ndarray:
        """`work` over runs of the asked queries, on all cores."""
        blocks = parallel.blocks(len(self.asked), BLOCK)
        with parallel.serial_blas():
            return np.concatenate(list(progress.track(parallel.stream(work, blocks), label, len(blocks))))

    def _histories_for(self, data: Dataset) -> Callable[[slice | Ints], Histories]:
        """The queries' histories in the positions of a model's own training data."""
        fold = self.fold
        if data.items is fold.train.items and data.users is fold.train.users:
            return fold.histories
        items, rows = data.items.positions(fold.train.items.ids), data.users.positions(fold.users.ids)[fold.user]
        return lambda queries: replace(fold.histories(queries).renumbered(items, len(data.items)), rows=rows[queries])

    def rank(self, recommender: Recommender, is_baseline: bool) -> Listing:
        histories, ranker = self._histories_for(recommender.data), recommender.ranker

        def rank(block: slice) -> Ints:
            return ranker.rank(self.plan.query(histories(self.asked[block]), recommender.data, is_baseline)).items

        return Listing(self.each_block(rank, "Recommending"), recommender.data.items)

    def by_frequency(self, scorer: MostFrequent) -> Listing:
        catalog = self.fold.train.items
        n, allowed = min(self.plan.depth, len(catalog)), np.ones(len(catalog), np.bool_)

        def rank(block: slice) -> Ints:
            histories = self.fold.histories(self.asked[block])
            return scorer.top(histories, n, allowed, histories.where(histories.disliked)).items

        return Listing(self.each_block(rank), catalog)

    def look_up(self, outside: OutsideLists) -> Listing:
        """Another system's lists. As from any model's, what the user has seen is taken out unless repeats count."""
        fold = self.fold
        rows = outside.users.positions(fold.users.ids)[fold.user[self.asked]]
        known = fold.train.items.positions(outside.items.ids)
        if rows.max() < 0:
            raise MatineeError(
                f"no test user has a list; they have ids such as {shown(fold.users.ids[int(fold.user[0])])}"
            )
        if known.max() < 0 and fold.items.positions(outside.items.ids).max() < 0:
            raise MatineeError(f"no listed item is in the data, which has ids such as {shown(fold.items.ids[0])}")

        def look_up(block: slice) -> Ints:
            lists = outside.lists.of_users(rows[block])
            if not self.plan.repeats:
                had = fold.histories(self.asked[block]).without_impressions()
                runs = had.items, had.indptr[:-1], had.indptr[1:]
                lists = lists.where(~within_runs(*runs, lists.indptr, known[lists.items], had.n_items))
            places = np.arange(self.plan.depth)
            entries = np.where(places < lists.lengths[:, None], lists.indptr[:-1, None] + places, -1)
            return np.append(lists.items, np.int32(-1))[entries]

        return Listing(self.each_block(look_up), outside.items)

    def with_cold_start(self, listing: Listing, popular: Listing) -> tuple[Listing, Ints]:
        """A user with neither a history nor a list gets the popular one, as from a model. Also the others' lengths."""
        lengths = (listing.items >= 0).sum(axis=1)
        is_cold = (lengths == 0) & (self.fold.lengths[self.asked] == 0)
        catalog, positions = with_ids(listing.catalog, popular.catalog)
        items, fallback = listing.items.copy(), np.append(positions, -1)[popular.items[is_cold]]
        items[is_cold, : fallback.shape[1]] = fallback
        return Listing(items, catalog), lengths[~is_cold]

    def likes(self, listing: Listing) -> pl.DataFrame:
        lists, rows = listing.items, np.searchsorted(self.asked, self.row_indices[self.is_liked])
        sought = listing.catalog.positions(self.fold.items.ids)[self.fold.targets.items[self.is_liked]]

        def find(block: slice) -> Ints:
            places = (lists.take(rows[block], axis=0) == sought[block, None]).argmax(axis=1)
            is_listed = (lists[rows[block], places] == sought[block]) & (sought[block] >= 0)
            return np.where(is_listed, places, LONGEST).astype(np.int16)

        places = np.concatenate(parallel.run(find, parallel.blocks(len(rows), (1 << 19) // lists.shape[1])))
        return self._liked.with_columns(place=pl.Series(places))

    def judged(self, listing: Listing, metric: Metric) -> pl.Series:
        """What a user's own function makes of each list."""
        assert metric.function is not None
        ids, values = listing.catalog.ids.to_list(), []
        likes = self._liked.group_by("query", maintain_order=True).agg("item")["item"].to_list()
        for items, liked in zip(listing.items[:, : self.plan.k].tolist(), likes, strict=True):
            value = metric.function([ids[item] for item in items if item >= 0], set(liked))
            if not (isinstance(value, int | float | np.number | np.bool_) and np.isfinite(value)):
                raise MatineeError(f"the metric {metric.name} gave {value!r}; it must give a number for every list")
            values.append(float(value))
        return pl.Series(values)

    def ratings(self, recommender: Recommender) -> pl.DataFrame:
        predictor, fold, histories = recommender.predictor, self.fold, self._histories_for(recommender.data)
        positions = recommender.data.items.positions(fold.items.ids)[fold.targets.items]
        rated = replace(fold.targets, items=positions).where(self.is_rated)

        def predict(block: slice) -> Floats:
            pairs = rated[block]
            found = predictions.predict(predictor, histories(block), pairs.row_indices, pairs.items, pairs.times)
            return found["prediction"]

        with parallel.serial_blas():
            predicted = np.concatenate(parallel.run(predict, parallel.blocks(len(rated), BLOCK), "Predicting"))
        rows = self._rated.with_columns(liked=pl.Series(self.is_liked[self.is_rated]), prediction=pl.Series(predicted))
        if predictor.predicts_chance and rated.feedback.kind != "thumbs":
            return rows
        return rows.with_columns(error=pl.Series(predicted - rated.values))


def _liked(targets: Histories, like: float | None) -> Mask:
    if like is None:
        return targets.liked
    scale = targets.feedback
    if (values := targets.ratings if scale.is_rated else targets.amounts) is None:
        raise MatineeError("the test data has no ratings or counts, so every pair is a like; leave out --like")
    if scale.is_rated and not scale.floor <= like <= scale.high:
        raise MatineeError(f"like must be a rating from {scale.low:g} to {scale.high:g}, not {like:g}")
    return (values >= np.float32(like)) & (scale.is_rated | ~targets.disliked)


def more_popular(data: Dataset) -> Floats:
    """Shape (items,): the share of all ratings that went to items with more of them; NaN for an item with none.

    Items with as many count half. On a sparse log those with one rating hold over a third, and are still the tail.
    """
    held = np.bincount(data.counts, data.counts)  # The ratings of all the items that have so many.
    shares = 1 - (np.cumsum(held) - held / 2) / max(held.sum(), 1)
    return np.where(data.counts > 0, shares[data.counts], np.nan)
