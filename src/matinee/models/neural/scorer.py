"""The fitted SASRec."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.data.dataset import Dataset
from matinee.data.histories import Histories
from matinee.kernels import parallel
from matinee.kernels.top import Top
from matinee.models.base import Scorer, best_in_tables, without_each
from matinee.models.factors.scorer import unit_rows
from matinee.models.neural.network import Network

ORDERS = 4  # How many orders a history without one is read in.
EXPLAINED = 32  # How many of the latest entries are tried as causes.
AVERSION = 4.0  # The logits that a dislike takes off an item just like it, over the root of the history's length.


@dataclass(frozen=True, eq=False)
class SASRecScorer(Scorer, tag="sasrec-scorer"):
    """A score is a logit less that of the average item."""

    network: Network
    training: dict[str, Any]

    @parallel.serial_blas()  # On products this small, waiting for a second thread can take ten times as long.
    def score(self, histories: Histories) -> Floats:
        size, table = self.network.size, np.zeros((len(histories), histories.n_items), np.float32)
        table[:, :size] = self._vectors(histories) @ self._factors.T
        # The network reads no dislikes: it would lift their neighbors, since people watch those too.
        for row in np.unique(histories.row_indices[histories.disliked]).tolist():
            one = histories[row : row + 1]
            disliked = one.items[one.disliked & (one.items < size)][-self.network.length :]
            likeness = (self._directions[disliked] @ self._directions.T).max(axis=0, initial=0)
            table[row, :size] -= AVERSION * likeness**2 / len(one.items) ** 0.5
        return table

    @parallel.serial_blas()
    def contributions(self, history: Histories, items: Ints) -> Floats:
        tried, known = np.flatnonzero(history.welcome)[-EXPLAINED:], items < self.network.size
        vectors = self._vectors(without_each(history, tried))
        losses = np.zeros((len(items), len(history.items)), np.float32)
        losses[np.flatnonzero(known)[:, None], tried] = self._factors[items[known]] @ (vectors[0] - vectors[1:]).T
        return losses

    def neighbors(self, items: Ints, n: int, allowed: Mask, data: Dataset) -> Top:
        """By the cosine of the embeddings."""

        def likeness(some: Ints) -> Floats:
            table, known = np.full((len(some), len(allowed)), -np.inf, np.float32), some < self.network.size
            table[known, : self.network.size] = self._directions[some[known]] @ self._directions.T
            return table

        return best_in_tables(likeness, items, n, allowed)

    def item_vectors(self, data: Dataset) -> Floats:
        return np.pad(self._factors, ((0, len(data.items) - self.network.size), (0, 0)))

    @parallel.serial_blas()
    def user_vectors(self, histories: Histories) -> Floats:
        runs = parallel.balanced(histories.indptr, 1 << 15)
        return np.concatenate(parallel.run(lambda run: self._vectors(histories[run]), runs))

    def facts(self) -> dict[str, Any]:
        return self.training

    def _vectors(self, histories: Histories) -> Floats:
        """Shape (histories, width + 1); the last column takes up the biases. All zero where there is no evidence."""
        vectors = self.network.vectors(histories)
        for row in () if histories.unordered is None else np.flatnonzero(histories.unordered).tolist():
            vectors[row] = self.network.vectors(_in_random_orders(histories[row : row + 1])).mean(axis=0)
        return np.column_stack([vectors, vectors.any(axis=1)])

    @cached_property
    def _factors(self) -> Floats:
        factors = np.column_stack([self.network.embeddings, self.network.biases])
        centered: Floats = factors - factors.mean(axis=0)
        return centered

    @cached_property
    def _directions(self) -> Floats:
        return unit_rows(self._factors[:, :-1])


def _in_random_orders(history: Histories) -> Histories:
    """Copies of one history, without times, which do not depend on the order that it came in."""
    size = len(history.items)
    order = np.random.default_rng(0).permuted(np.tile(np.argsort(history.items), (ORDERS, 1)), axis=1).ravel()
    columns = {name: column[order] for name, column in history.columns().items() if name != "times"}
    return Histories(size * np.arange(ORDERS + 1), n_items=history.n_items, feedback=history.feedback, **columns)
