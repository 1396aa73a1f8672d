from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Self

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.data.dataset import Dataset
from matinee.data.histories import Histories
from matinee.kernels import parallel
from matinee.kernels.pairs import XY
from matinee.kernels.sparse import Sparse
from matinee.kernels.top import Top
from matinee.models.base import Model, best_in_tables, lone_discount
from matinee.models.knn.pairs import Pairs
from matinee.models.linear.regression import activity_weight, gram, regress
from matinee.models.linear.scorer import LinearScorer, Weights
from matinee.models.settings import Range, log_range, setting

if TYPE_CHECKING:
    from scipy.sparse import csr_array

TUNED = {"l2": 100.0, "dropout": 0.65, "heavy_users": 0.7, "popularity": -0.15}
TAIL_LINKS, TAIL_SCALE = 50, 0.8  # How many weights an item past the head keeps, and a factor on them.
TAIL_BLOCK, SHARD_ENTRIES = 128, 1 << 19  # The items and the entries that one thread takes at once.


@dataclass(frozen=True)
class EASE(Model, tag="ease"):
    """Collaborative filtering that predicts each item from the others by ridge regression (Steck 2019).

    With P = (XᵀX + l2·I)⁻¹, the weight from i to j is -P[i, j] / P[j, j]. An `l2` on its own gives exactly that, so
    published values carry over; `EASE()` also turns on the three refinements, at the values in `TUNED`.
    """

    l2: float | Literal["auto"] = setting(
        "auto", search=log_range(1, 1e4), low=1e-3, help="Higher values trust rare pairs less."
    )
    dropout: float | Literal["auto"] = setting(
        "auto", search=Range(0, 0.8), high=0.99, help="Adds dropout / (1 - dropout) times an item's count to its l2."
    )
    heavy_users: float | Literal["auto"] = setting(
        "auto", search=Range(0, 1), high=2, help="A user with n entries counts 1 / (1 + n / 50) to this power."
    )
    popularity: float | Literal["auto"] = setting(
        "auto", search=Range(-0.4, 0.1), low=-1, high=1, help="Scores are scaled by the item's count to this power."
    )
    head: int = setting(10_000, low=1, help="How many of the most popular items are solved exactly, in 4·head² bytes.")

    def spelled_out(self) -> Self:
        return self.with_settings({name: self._value(name) for name in TUNED})

    def fit(self, data: Dataset) -> "EASEScorer":
        rated = len(np.trim_zeros(data.counts, "b"))
        dense = gram(data.histories, min(self.head, rated), self.weigh)
        return self.finish(dense, data.counts, self.tail(data.histories) if rated > self.head else None)

    def weigh(self, histories: Histories) -> Floats:
        """The entries of X."""
        return _preference(histories) * activity_weight(histories, self._value("heavy_users") / 2)

    def finish(self, dense: Floats, counts: Ints, sparse: "csr_array | None" = None) -> "EASEScorer":
        """The scorer for a `gram` matrix, which is used up, the items' counts, and any `tail`."""
        lift = (np.maximum(counts, 1) / counts.max()).astype(np.float32) ** self._value("popularity")
        if any(map(self._value, TUNED.keys() - {"l2"})):  # The plain model stays the paper's.
            lift *= lone_discount(counts)
        regress(dense, self._ridges(dense.diagonal()), lift[: len(dense)])
        if sparse is not None:
            sparse.data *= lift[sparse.indices]
        return EASEScorer(Weights(dense, sparse))

    def tail(self, histories: Histories) -> "csr_array":
        """Weights to and from the items past the head, each with the few items that it most often goes with.

        The weight from i to j is that of a regression of j on i alone. Summed over a history, that would count a
        shared user once for each item shared, where the exact solution counts them about once. So users weigh less
        again by their length.
        """
        by_user, squares = self.tail_rows(histories)
        by_item, inverse_norms = by_user[:, self.head :].T.tocsr(), self.inverse_norms(squares)

        def search(run: slice) -> Top:
            return self.tail_best(inverse_norms, Pairs.of(Sparse.of(by_item).rows(run), by_user), run)

        runs = parallel.blocks(by_item.shape[0], TAIL_BLOCK)
        return self.tail_links(inverse_norms, Top.stack(parallel.run(search, runs, "Linking the tail")))

    def tail_rows(self, histories: Histories) -> tuple["csr_array", Floats]:
        """The weighted entries of the users who reach past the head, and each item's Σx² over all the users."""
        from scipy.sparse import vstack

        def cut(shard: slice) -> tuple["csr_array", Floats]:
            part = histories[shard]
            weights = self.weigh(part)
            squares = np.bincount(part.items, weights**2, size).astype(np.float32)
            rows = part.matrix(weights * activity_weight(part, 0.5))
            rows.eliminate_zeros()
            return rows[np.diff(rows[:, self.head :].indptr) > 0], squares

        size, squares, kept = histories.n_items, np.zeros(histories.n_items, np.float32), []
        for rows, more in parallel.stream(cut, parallel.balanced(histories.indptr, SHARD_ENTRIES)):
            kept.append(rows)
            squares += more
        return vstack(kept, format="csr"), squares

    def inverse_norms(self, squares: Floats) -> Floats:
        """Shape (items,): 1 / √(XᵀX + ridge) on the diagonal."""
        return (squares + self._ridges(squares)) ** -0.5

    def tail_best(self, inverse_norms: Floats, pairs: Pairs, run: slice) -> Top:
        """The closest items to a run of those past the head, from their pairs among the `tail_rows`."""
        own = np.arange(run.start, run.stop, dtype=np.int32) + self.head
        return pairs.best(pairs.sums[:, XY] * inverse_norms.take(pairs.others), TAIL_LINKS, own)

    def tail_links(self, inverse_norms: Floats, best: Top) -> "csr_array":
        from scipy.sparse import csr_array, vstack

        out = best.into_matrix(size := len(inverse_norms))
        out.data /= inverse_norms[out.indices]
        back = out[:, : self.head].T.tocsr()
        links = vstack([csr_array((back.data, back.indices + self.head, back.indptr), (self.head, size)), out], "csr")
        links.data *= (TAIL_SCALE * inverse_norms**2).repeat(np.diff(links.indptr))
        return links

    def _ridges(self, squares: Floats) -> Floats:
        dropout = self._value("dropout")
        return self._value("l2") + dropout / (1 - dropout) * squares

    def _value(self, name: str) -> float:
        if (given := getattr(self, name)) != "auto":
            return float(given)
        return TUNED[name] if self.l2 == "auto" else 0.0


@dataclass(frozen=True, eq=False)
class EASEScorer(LinearScorer, tag="ease-scorer"):
    def profile(self, histories: Histories) -> Floats:
        return _preference(histories)

    def neighbors(self, items: Ints, n: int, allowed: Mask, data: Dataset) -> Top:
        def weights(some: Ints) -> Floats:
            table = self.weights.between(some, np.arange(len(allowed)))
            return np.where(table > 0, table, np.float32(-np.inf))

        if len(data.histories.items):
            return super().neighbors(items, n, allowed, data)
        return best_in_tables(weights, items, n, allowed)  # A model trained on a cluster has no histories.


def _preference(histories: Histories) -> Floats:
    """Shape (entries,): 1 for a like, a third more or less for each star above or below four, and 0 for a dislike."""
    return (histories.strength + 2) / 3 * histories.welcome
