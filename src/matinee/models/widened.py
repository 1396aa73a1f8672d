"""Letting a model that knows nothing of catalogs live with items added after it was fitted."""

from dataclasses import dataclass, replace

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.data.dataset import Dataset
from matinee.data.histories import Histories
from matinee.kernels.top import Top
from matinee.models.base import Predictor, Scorer


@dataclass(frozen=True, eq=False)
class Widened(Scorer, Predictor, tag="widened"):
    """New items have no evidence for or against them, and count for nothing in a history."""

    scorer: Scorer
    predictor: Predictor
    fitted_on: Dataset

    @property
    def _known(self) -> int:
        return len(self.fitted_on.items)

    def _narrowed(self, histories: Histories) -> Histories:
        return replace(histories.where(histories.items < self._known), n_items=self._known)

    def score(self, histories: Histories) -> Floats:
        return np.pad(self.scorer.score(self._narrowed(histories)), ((0, 0), (0, histories.n_items - self._known)))

    def contributions(self, history: Histories, items: Ints) -> Floats:
        table = np.zeros((len(items), len(history.items)), np.float32)
        rows, columns = items < self._known, history.items < self._known
        if rows.any() and columns.any():
            table[np.ix_(rows, columns)] = self.scorer.contributions(self._narrowed(history), items[rows])
        return table

    def neighbors(self, items: Ints, n: int, allowed: Mask, data: Dataset) -> Top:
        top = Top.blank(len(items), n)
        if (rows := items < self._known).any():
            top.items[rows], top.scores[rows] = self.scorer.neighbors(
                items[rows], n, allowed[: self._known], self.fitted_on
            )
        return top

    def self_similarity(self) -> float:
        return self.scorer.self_similarity()

    def distance(self, similarities: Floats) -> Floats | None:
        return self.scorer.distance(similarities)

    def user_similarity(self, history: Histories, data: Dataset) -> Floats:
        return self.scorer.user_similarity(self._narrowed(history), self.fitted_on)

    def item_vectors(self, data: Dataset) -> Floats | None:
        return self._padded(self.scorer.item_vectors(self.fitted_on), data)

    def user_vectors(self, histories: Histories) -> Floats | None:
        return self.scorer.user_vectors(self._narrowed(histories))

    def themes(self, data: Dataset) -> Floats | None:
        return self._padded(self.scorer.themes(self.fitted_on), data)

    def _padded(self, rows: Floats | None, data: Dataset) -> Floats | None:
        return None if rows is None else np.pad(rows, ((0, len(data.items) - self._known), (0, 0)))

    def with_activity(self, items: Ints, times: Ints) -> "Widened":
        known = items < self._known
        return replace(self, scorer=self.scorer.with_activity(items[known], times[known]))

    def predict(self, histories: Histories, row_indices: Ints, items: Ints, times: Ints | None) -> dict[str, Floats]:
        known = np.where(items < self._known, items, -1).astype(np.int32)
        return self.predictor.predict(self._narrowed(histories), row_indices, known, times)
