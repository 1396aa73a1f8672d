from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.data.dataset import Dataset, item_counts
from matinee.data.histories import Histories
from matinee.kernels import parallel
from matinee.kernels.pairs import SHARED, XY, Y, sum_chosen_pairs
from matinee.kernels.sparse import Sparse, transposed
from matinee.kernels.top import Top
from matinee.models.base import Predictor, rows_at_once, trust
from matinee.models.baseline import Baseline
from matinee.models.knn.cooccurrence import nearest
from matinee.models.knn.pairs import best_of
from matinee.models.knn.shared import KNN, Normalization
from matinee.models.knn.similarity import Measure
from matinee.models.linear.scorer import LinearScorer, Weights

if TYPE_CHECKING:
    from scipy.sparse import csc_array, csr_array


@dataclass(frozen=True)
class ItemKNN(KNN, tag="item-knn"):
    """Item-based collaborative filtering: recommend the items most like those in a history (Sarwar et al. 2001).

    score(j) = trust(j)·Σ weight(i)·sim(i, j) over the history's items i that have j among their neighbors. A
    prediction is the similarity-weighted average of the history's ratings of j's neighbors, each from its baseline.
    """

    def fit(self, data: Dataset) -> "ItemNeighbors":
        measure, histories = self.measure, data.histories
        vectors = item_vectors(measure, histories)
        terms = measure.terms(measure.totals(vectors), len(histories))
        links = nearest(Sparse.of(vectors.T), self.neighbors, measure, terms, np.ones(len(terms)), "Finding neighbors")
        normalization = self.normalization(Baseline.fit(histories), data.feedback)
        return self.assemble(links, item_counts(histories, welcome=True), normalization)

    def refit(self, data: Dataset, earlier: "ItemKNN", scorer: "ItemNeighbors") -> "ItemNeighbors | None":
        if self.measure != earlier.measure or self.neighbors > earlier.neighbors:
            return None
        items = np.arange(size := len(data.items), dtype=np.int32)
        links = best_of(scorer.links, min(self.neighbors, size), items, items >= 0).into_matrix(size)
        normalization = self.normalization(scorer.normalization.baseline, data.feedback)
        return self.assemble(links, item_counts(data.histories, welcome=True), normalization)

    def assemble(self, links: "csr_array", popularity: Ints, normalization: Normalization) -> "ItemNeighbors":
        """The scorer, from each item's neighbors and the number of users who welcomed it."""
        trusted, weights = trust(popularity, self.shrink), np.empty_like(links.data)

        def weigh(run: slice) -> None:
            np.multiply(trusted.take(links.indices[run]), links.data[run], out=weights[run])

        parallel.run(weigh, parallel.blocks(links.nnz, 1 << 16))
        return ItemNeighbors(Weights(sparse=_with_values(links, weights)), links.data, self.measure, normalization)


def item_vectors(measure: Measure, histories: Histories) -> "csc_array":
    """Items by users, ready to be summed. The histories may be any share of the users."""
    vectors = measure.ratings(histories).T
    measure.shift(vectors, measure.place_means(vectors))
    return vectors


def _with_values(links: "csr_array", values: Floats) -> "csr_array":
    return type(links)((values, links.indices, links.indptr), links.shape)


@dataclass(frozen=True, eq=False)
class ItemNeighbors(LinearScorer, Predictor, tag="item-neighbors"):
    similarities: Floats  # One for each of the sparse weights.
    measure: Measure
    normalization: Normalization

    @cached_property
    def links(self) -> "csr_array":
        """Row i holds the similarities of item i's neighbors, best first."""
        return _with_values(self.weights.sparse, self.similarities)

    def profile(self, histories: Histories) -> Floats:
        return self.normalization.weights(histories)

    def predict(self, histories: Histories, row_indices: Ints, items: Ints, times: Ints | None) -> dict[str, Floats]:
        left, _ = self.normalization.residuals(histories)
        sums = sum_chosen_pairs(row_indices, *Sparse.of(left), items, *Sparse.of(self.links), histories.n_items)
        return {"prediction": self.normalization.restore(histories, row_indices, items, *sums.T[[XY, Y, SHARED]])}

    def neighbors(self, items: Ints, n: int, allowed: Mask, data: Dataset) -> Top:
        """From the stored neighbors where they settle the list, and otherwise from the ratings."""
        top = best_of(self.links[items], n, items, allowed)
        if len((data := data.trusted).histories.items):
            unsure = np.flatnonzero((top.items[:, -1] < 0) | (not self.measure.needs_overlap))
            for block in parallel.blocks(len(unsure), rows_at_once(len(allowed))):
                rows = unsure[block]
                top.items[rows], top.scores[rows] = best_of(self._compare(items[rows], data), n, items[rows], allowed)
        return top

    def distance(self, similarities: Floats) -> Floats | None:
        return self.measure.distance(similarities)

    def is_sound(self) -> bool:
        links, n_items = self.weights.sparse, len(self.normalization.baseline.item_bias)
        return links is not None and links.shape == (n_items, n_items) and links.data.shape == self.similarities.shape

    def _compare(self, items: Ints, data: Dataset) -> "csr_array":
        """The similarity of some items to all others, from the ratings."""
        if data not in self._prepared:
            vectors = item_vectors(self.measure, data.histories)
            terms = self.measure.terms(self.measure.totals(vectors), len(data.users))
            self._prepared[data] = transposed(vectors.T), vectors.T, terms
        vectors, index, terms = self._prepared[data]
        return self.measure.compare(vectors[items], terms[items], index, terms)

    @cached_property
    def _prepared(self) -> "WeakKeyDictionary[Dataset, tuple[csr_array, csr_array, Floats]]":
        """The ratings by item and by user, and each item's terms, for as long as the dataset lives."""
        return WeakKeyDictionary()
