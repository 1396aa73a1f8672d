from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from matinee import progress
from matinee.arrays import Floats
from matinee.data.dataset import Dataset
from matinee.data.histories import Histories
from matinee.errors import MatineeError
from matinee.kernels import parallel
from matinee.kernels.gram import add_gram, invert
from matinee.models import memory
from matinee.models.base import Model
from matinee.models.linear import LinearScorer, Weights
from matinee.models.settings import Range, log_range, setting

SHARD_ENTRIES = 1 << 21


def gram(histories: Histories, size: int, weigh: Callable[[Histories], Floats]) -> Floats:
    """The lower triangle of XᵀX over the first `size` items, where `weigh` gives X's entries for some histories.

    The Gram matrices of different users add up.
    """
    memory.require(size * size, f"a table of {size:,} by {size:,} items", "lower the setting head")
    total = np.zeros((size, size), np.float32)
    for shard in progress.track(parallel.balanced(histories.indptr, SHARD_ENTRIES), "Counting pairs"):
        part = histories[shard]
        matrix = part.matrix(weigh(part))
        matrix.eliminate_zeros()
        add_gram(total, matrix)
    return total


def regress(table: Floats, ridge: Floats | float) -> None:
    """Turn the lower triangle of a Gram matrix into the weights that predict each item from the others."""
    table[np.diag_indices(len(table))] += ridge
    try:
        invert(table, "Solving")
    except np.linalg.LinAlgError:
        raise MatineeError("some items have too nearly the same users to tell apart; raise l2") from None
    table *= -1 / table.diagonal()
    np.fill_diagonal(table, 0)


@dataclass(frozen=True)
class EASE(Model):
    """Predict each item from the others by ridge regression (Steck 2019).

    With P = (XᵀX + l2·I)⁻¹, the weight from i to j is -P[i, j] / P[j, j].
    """

    l2: float = setting(300.0, search=log_range(1, 1e4), low=1e-3, help="Higher values trust rare pairs less.")
    dropout: float = setting(0.0, search=Range(0, 0.8), high=0.99, help="Adds ridge in proportion to item count.")
    head: int = setting(10_000, low=1, help="How many of the most popular items are solved exactly.")

    def fit(self, data: Dataset) -> "EASEScorer":
        table = gram(data.histories, min(self.head, np.count_nonzero(data.counts)), self.weigh)
        regress(table, self.l2 + self.dropout / (1 - self.dropout) * table.diagonal())
        return EASEScorer(Weights(table))

    def weigh(self, histories: Histories) -> Floats:
        return histories.welcome.astype(np.float32)


@dataclass(frozen=True, eq=False)
class EASEScorer(LinearScorer):
    def profile(self, histories: Histories) -> Floats:
        return histories.welcome.astype(np.float32)
