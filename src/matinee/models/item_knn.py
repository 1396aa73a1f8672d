from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.data.dataset import Dataset
from matinee.data.histories import Histories
from matinee.kernels.pairs import SHARED, XY, Y, sum_chosen_pairs
from matinee.kernels.top import Top
from matinee.models.base import Predictor
from matinee.models.baseline import Baseline
from matinee.models.cooccurrence import nearest, parts
from matinee.models.knn import KNN, Evening
from matinee.models.linear import LinearScorer, Weights
from matinee.models.similarity import Measure

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class ItemKNN(KNN):
    """Recommend the items most like those in a history (Sarwar et al. 2001).

    score(j) = Σ weight(i)·sim(i, j) over the history's items i that have j among their neighbors. A prediction is the
    similarity-weighted average of the history's ratings of j's neighbors, each taken from its baseline.
    """

    def fit(self, data: Dataset) -> "ItemNeighbors":
        measure = self.measure
        vectors = item_vectors(measure, data.histories)
        terms = measure.terms(measure.totals(vectors), len(data.users))
        links = nearest(
            vectors,
            self.neighbors,
            lambda pairs, rows: measure.between(pairs, terms[rows], terms),
            width=measure.width,
            label="Finding neighbors",
        )
        evening = self.evening(Baseline.fit(data.histories), data.feedback)
        return ItemNeighbors(Weights(sparse=links), measure, evening)


def item_vectors(measure: Measure, histories: Histories) -> "csr_array":
    """Items by users, ready to be summed. The histories may be any share of the users."""
    vectors = measure.ratings(histories).T.tocsr()
    measure.shift(vectors, measure.place_means(vectors))
    return vectors


@dataclass(frozen=True, eq=False)
class ItemNeighbors(LinearScorer, Predictor):
    """Row i of the sparse weights holds the similarities of item i's neighbors, best first."""

    measure: Measure
    evening: Evening

    @property
    def links(self) -> "csr_array":
        return self.weights.sparse

    def profile(self, histories: Histories) -> Floats:
        return self.evening.weights(histories)

    def predict(self, histories: Histories, owners: Ints, items: Ints, times: Ints | None) -> dict[str, Floats]:
        left, _ = self.evening.residuals(histories)
        sums = sum_chosen_pairs(owners, *parts(left), items, *parts(self.links), histories.n_items)
        return {"prediction": self.evening.restore(histories, owners, items, sums[:, XY], sums[:, Y], sums[:, SHARED])}

    def neighbors(self, items: Ints, n: int, allowed: Mask, data: Dataset) -> Top:
        """From the stored neighbors where they settle the list, and otherwise from the ratings."""
        top, links = Top.blank(len(items), n), self.links
        for row, item in enumerate(items):
            span = slice(links.indptr[item], links.indptr[item + 1])
            kept = np.flatnonzero(allowed[links.indices[span]])[:n]
            top.items[row, : len(kept)], top.scores[row, : len(kept)] = (
                links.indices[span][kept],
                links.data[span][kept],
            )
        unsure = np.flatnonzero((top.items[:, -1] < 0) | (not self.measure.needs_overlap))
        if len(unsure) and len(data.histories.items):
            top.items[unsure], top.scores[unsure] = super().neighbors(items[unsure], n, allowed, data)
        return top

    def similarity(self, items: Ints, data: Dataset) -> Floats:
        table = np.full((len(items), len(data.items)), -np.inf, np.float32)
        if not len(data.histories.items):  # Trained on a cluster, where the ratings stayed.
            stored = self.links[items].tocoo()
            table[stored.row, stored.col] = stored.data
            return table
        vectors, index, terms = self._ratings(data)
        is_rated = np.diff(vectors.indptr) > 0
        for row in np.flatnonzero(is_rated[items]):
            line = self.measure.to_all(vectors, items[row], terms[items[row : row + 1]], index, terms)
            np.copyto(table[row], line, where=is_rated)
        return table

    def distance(self, similarities: Floats) -> Floats | None:
        return self.measure.distance(similarities)

    @cached_property
    def _prepared(self) -> "WeakKeyDictionary[Dataset, tuple[csr_array, csr_array, Floats]]":
        return WeakKeyDictionary()

    def _ratings(self, data: Dataset) -> "tuple[csr_array, csr_array, Floats]":
        """The ratings by item and by user, and each item's terms; built when first needed."""
        if data not in self._prepared:
            vectors = item_vectors(self.measure, data.histories)
            terms = self.measure.terms(self.measure.totals(vectors), len(data.users))
            self._prepared[data] = vectors, vectors.T.tocsr(), terms
        return self._prepared[data]
