from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.data.dataset import Dataset, item_counts
from matinee.data.histories import Histories
from matinee.kernels import parallel
from matinee.kernels.pairs import SHARED, XY, X, sum_chosen_pairs
from matinee.kernels.products import add_sparse
from matinee.kernels.sparse import Sparse, transposed
from matinee.models.base import Predictor, Scorer, trust
from matinee.models.baseline import Baseline
from matinee.models.knn.pairs import Pairs, best_pairs
from matinee.models.knn.shared import KNN, Normalization
from matinee.models.knn.similarity import Measure

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Reasons for a history of over SHORT entries look among POOL times as many users as it has neighbors.
SHORT, POOL = 10, 3


@dataclass(frozen=True)
class UserKNN(KNN, tag="user-knn"):
    """User-based collaborative filtering: recommend what the most similar users liked (Resnick et al. 1994).

    score(j) = trust(j)·Σ sim(u, v)·weight(v, j) over the history's neighbors v. A prediction is the similarity-weighted
    average of the neighbors' ratings, each from its baseline. Neighbors are found when asked for, so none are stored.
    """

    def fit(self, data: Dataset) -> "UserNeighbors":
        from scipy.sparse import vstack

        measure, histories = self.measure, data.histories
        vectors = measure.ratings(histories)
        item_means = measure.place_means(vectors)
        measure.shift(vectors, item_means)
        terms = measure.terms(measure.totals(vectors), histories.n_items)
        vectors = transposed(vectors)

        normalization = self.normalization(Baseline.fit(histories), data.feedback)
        trusted = trust(item_counts(histories, welcome=True), self.shrink)
        chunks = parallel.balanced(histories.indptr)
        residuals = transposed(vstack(parallel.run(lambda chunk: normalization.residuals(histories[chunk])[0], chunks)))
        votes = np.concatenate(parallel.run(lambda chunk: normalization.weights(histories[chunk]), chunks))
        votes *= trusted[histories.items]
        k = min(self.neighbors, len(histories))
        return UserNeighbors(measure, k, vectors, terms, item_means, normalization, histories.matrix(votes), residuals)

    def refit(self, data: Dataset, earlier: "UserKNN", scorer: "UserNeighbors") -> "UserNeighbors | None":
        is_alike = replace(earlier, neighbors=self.neighbors) == self
        return replace(scorer, k=min(self.neighbors, len(data.histories))) if is_alike else None


@dataclass(frozen=True, eq=False)
class UserNeighbors(Scorer, Predictor, tag="user-neighbors"):
    measure: Measure
    k: int
    ratings: "csr_array"  # Items by users, as the measure compares them.
    terms: Floats  # Shape (users, 2); see `Measure.terms`.
    item_means: Floats | None  # Shape (items,), for adjusted cosine.
    normalization: Normalization
    votes: "csr_array"  # Users by items.
    residuals: "csr_array"  # Items by users.

    def score(self, histories: Histories) -> Floats:
        # Whoever rated a film is like its other raters, so a dislike left in would bring what they liked.
        near = self._nearest(histories.welcomed())
        table = np.zeros((len(histories), histories.n_items), np.float32)
        add_sparse(table, near.indptr.astype(np.int64), near.indices, near.data, *Sparse.of(self.votes))
        return table

    def contributions(self, history: Histories, items: Ints) -> Floats:
        """One entry of a long history barely reorders its neighbors, so only the nearest few are compared again."""
        if np.count_nonzero(history.welcome) <= SHORT or len(self.terms) <= POOL * self.k:
            return super().contributions(history, items)
        pool = np.sort(replace(self, k=POOL * self.k)._nearest(history.welcomed()).indices)
        rows = np.sort(history.items)
        shared, indptr = self.ratings[rows][:, pool], np.zeros_like(self.ratings.indptr)
        indptr[rows + 1] = np.diff(shared.indptr)
        ratings = Sparse(indptr.cumsum(dtype=indptr.dtype), shared.indices, shared.data).matrix(len(pool))
        narrowed = replace(self, ratings=ratings, terms=self.terms[pool], votes=self.votes[pool])
        return Scorer.contributions(narrowed, replace(history, rows=None), items)

    def predict(self, histories: Histories, row_indices: Ints, items: Ints, times: Ints | None) -> dict[str, Floats]:
        near = self._nearest(histories)
        sums = sum_chosen_pairs(row_indices, *Sparse.of(near), items, *Sparse.of(self.residuals), near.shape[1])
        return {"prediction": self.normalization.restore(histories, row_indices, items, *sums.T[[XY, X, SHARED]])}

    def user_similarity(self, history: Histories, data: Dataset) -> Floats:
        vectors, terms = self._vectors(history)
        known = self.measure.compare(vectors, terms, self.ratings, self.terms)
        line = np.full(len(self.terms), -np.inf, np.float32)
        line[known.indices] = known.data
        return line

    def distance(self, similarities: Floats) -> Floats | None:
        return self.measure.distance(similarities)

    def _vectors(self, histories: Histories) -> tuple["csr_array", Floats]:
        vectors = self.measure.ratings(histories)
        self.measure.shift(vectors, self.item_means)
        return vectors, self.measure.terms(self.measure.totals(vectors), self.ratings.shape[0])

    def _nearest(self, histories: Histories) -> "csr_array":
        """Histories by training users: the similarities of each one's neighbors, its own training row left out."""
        (vectors, terms), n_users = self._vectors(histories), len(self.terms)
        own = np.full(len(histories), -1, np.int32) if histories.rows is None else histories.rows.astype(np.int32)

        def similarities(pairs: Pairs, rows: slice) -> Floats:
            return self.measure.between(pairs, terms[rows], self.terms)

        top = best_pairs(Sparse.of(vectors), self.ratings, similarities, self.k, own, self.measure.width)
        return top.into_matrix(n_users)

    def is_sound(self) -> bool:
        n_items, n_users = self.ratings.shape
        return (
            self.votes.shape[::-1] == self.residuals.shape == self.ratings.shape
            and self.terms.shape == (n_users, 2)
            and len(self.normalization.baseline.item_bias) == n_items
            and self.k >= 1
        )
