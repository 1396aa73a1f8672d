"""The queries of one fold, and the tables of how a recommender answered them. `exam.py` describes the tables."""

from dataclasses import replace

import numpy as np
import polars as pl

from matinee import progress
from matinee.arrays import Floats, Ints, Mask
from matinee.data.dataset import Dataset
from matinee.data.splits import Fold
from matinee.evaluation.plan import LONGEST, Plan
from matinee.kernels import parallel
from matinee.ranking import predictions
from matinee.ranking.lists import BLOCK
from matinee.recommender import Recommender


class Queries:
    """A fold's queries, with their targets placed in the training catalog."""

    def __init__(self, fold: Fold, number: int) -> None:
        targets = fold.targets
        self.fold, self.row_indices, self.is_liked = fold, targets.row_indices, targets.liked
        self.positions = fold.known[targets.items]
        self.is_rated = ~np.isnan(targets.values) & (targets.feedback.is_rated and fold.train.feedback.is_rated)
        self.asked = np.flatnonzero(np.bincount(self.row_indices[self.is_liked]))
        numbers = np.argsort(np.argsort(fold.users.hashes))  # Or sums over users would follow the order of the rows.
        people = pl.DataFrame({"user": numbers[fold.user], "history": fold.lengths})
        people = people.with_columns(query=pl.int_range(pl.len()) + (number << 32))
        self.askers = people[self.asked]
        self._liked, self._rated = (self._rows(people, kept) for kept in (self.is_liked, self.is_rated))

    def _rows(self, people: pl.DataFrame, kept: Mask) -> pl.DataFrame:
        item = self.fold.items.ids.gather(self.fold.targets.items[kept])
        known = np.append(fame(self.fold.train), np.nan)[self.positions[kept]]
        return people[self.row_indices[kept]].with_columns(item=item, fame=pl.Series(known, nan_to_null=True))

    def facts(self) -> dict[str, int]:
        fold, tested = self.fold, self.is_liked | self.is_rated
        return {
            "users": fold.candidates,
            "queries": len(self.asked),
            "likes": int(self.is_liked.sum()),
            "likes_of_unknown_items": int((self.is_liked & (self.positions < 0)).sum()),
            "pairs": int(tested.sum()),
            "pairs_without_history": int((tested & (fold.starts == fold.stops)[self.row_indices]).sum()),
        }

    def rank(self, recommender: Recommender, plan: Plan) -> Ints:
        request, blocks = plan.request(self.fold.train), parallel.blocks(len(self.asked), BLOCK)

        def rank(block: slice) -> Ints:
            return recommender.ranker.rank(self.fold.histories(self.asked[block]), request).items

        with parallel.serial_blas():
            return np.concatenate(list(progress.track(parallel.stream(rank, blocks), "Recommending", len(blocks))))

    def likes(self, lists: Ints) -> pl.DataFrame:
        rows, sought = np.searchsorted(self.asked, self.row_indices[self.is_liked]), self.positions[self.is_liked]

        def find(block: slice) -> Ints:
            places = (lists.take(rows[block], axis=0) == sought[block, None]).argmax(axis=1)
            is_listed = (lists[rows[block], places] == sought[block]) & (sought[block] >= 0)
            return np.where(is_listed, places, LONGEST).astype(np.int16)

        places = np.concatenate(parallel.run(find, parallel.blocks(len(rows), (1 << 19) // lists.shape[1])))
        return self._liked.with_columns(place=pl.Series(places))

    def ratings(self, recommender: Recommender) -> pl.DataFrame:
        predictor, fold = recommender.predictor, self.fold
        rated = replace(fold.targets, items=self.positions).where(self.is_rated)

        def predict(block: slice) -> Floats:
            pairs = rated[block]
            found = predictions.predict(predictor, fold.histories(block), pairs.row_indices, pairs.items, pairs.times)
            return found["prediction"]

        with parallel.serial_blas():
            predicted = np.concatenate(parallel.run(predict, parallel.blocks(len(rated), BLOCK), "Predicting"))
        rows = self._rated.with_columns(liked=pl.Series(rated.liked), prediction=pl.Series(predicted))
        if predictor.predicts_chance and rated.feedback.kind != "thumbs":
            return rows
        return rows.with_columns(error=pl.Series(predicted - rated.values))


def fame(data: Dataset) -> Floats:
    """For each item, the share of all ratings that went to items with more of them; NaN for one with none.

    Items with as many count half. On a sparse log those with one rating hold over a third, and are still the tail.
    """
    held = np.bincount(data.counts, data.counts)  # The ratings of all the items that have so many.
    shares = 1 - (np.cumsum(held) - held / 2) / max(held.sum(), 1)
    return np.where(data.counts > 0, shares[data.counts], np.nan)
