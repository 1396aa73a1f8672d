"""Implicit feedback as in SVD++: who rated what, whatever the rating, as features of users and of items.

Rendle et al. (2019) give each user a feature for every item rated, weighted 1/√n, and likewise each item. Here
those are projected on their main axes, which drops their noise and lets their weights be drawn all at once.
"""

from dataclasses import dataclass

import numpy as np

from matinee.arrays import Floats
from matinee.data.histories import Histories
from matinee.kernels import parallel
from matinee.kernels.vectors import LANES
from matinee.models.bayes.rows import TALL_BLOCK, padded_copy, sum_rows
from matinee.models.factors.scorer import is_table
from matinee.stored import Stored

ROUNDS = 3  # Of subspace iteration.


@dataclass(frozen=True, eq=False)
class ImplicitFeedback(Stored, tag="implicit-feedback"):
    axes: Floats  # Shape (rated items, axes): singular vectors, the largest last, times `item_weights`.

    @classmethod
    def fit(cls, histories: Histories, count: int, rng: np.random.Generator) -> tuple["ImplicitFeedback", Floats]:
        """Also returns the items' features, shape (items, axes). Features have a root-mean-square norm of 1."""
        raters = histories.sparse().transposed(histories.n_items)[:2]
        counts = np.diff(raters[0]).astype(np.float32)
        weights = item_weights(counts)
        axes = padded_copy(rng.standard_normal((histories.n_items, count), np.float32))
        for _ in range(ROUNDS):
            users = padded_copy(thin_svd(cls(axes * weights).of(histories))[0])
            items = sum_rows(*raters, users * _user_weights(histories))
            axes = padded_copy(thin_svd(items * weights)[0])
        axes, items = axes * weights, items / np.sqrt(counts[:, None] + 1)
        return cls(axes / _rms_norm(cls(axes).of(histories))), items / _rms_norm(items)

    def is_sound(self) -> bool:
        return self.axes.shape[1] % LANES == 0 and is_table(self.axes, *self.axes.shape)

    def of(self, histories: Histories) -> Floats:
        """Shape (histories, axes): each history's features."""
        histories = histories.where(histories.items < len(self.axes))
        return sum_rows(histories.indptr, histories.items, self.axes) * _user_weights(histories)


def item_weights(counts: Floats) -> Floats:
    """A column of weights that fall with popularity, or else the hits would fill every axis."""
    return (counts[:, None] + 10) ** np.float32(-0.3)


def _rms_norm(table: Floats) -> float:
    return float(np.sqrt(np.einsum("rf,rf->", table, table) / len(table))) or 1.0


def _user_weights(histories: Histories) -> Floats:
    """Shape (histories, 1): 1 / √(n + 1) for a history of n entries."""
    return ((histories.lengths[:, None] + 1) ** -0.5).astype(np.float32)


def thin_svd(table: Floats) -> tuple[Floats, Floats, Floats]:
    """U, s and V of a tall table, the largest last, with zeros in U for any direction that the table lacks."""
    blocks, units = parallel.blocks(len(table), TALL_BLOCK), np.empty(table.shape, np.float32)

    def gram(rows: slice) -> Floats:
        wide = table[rows].astype(np.float64)
        return wide.T @ wide

    squares, rotation = np.linalg.eigh(sum(parallel.stream(gram, blocks), np.zeros((table.shape[1],) * 2)))
    sizes = np.sqrt(np.where(squares > 1e-9 * squares[-1], squares, 0))
    whitening = (rotation / np.where(sizes > 0, sizes, np.inf)).astype(np.float32)
    parallel.run(lambda rows: np.matmul(table[rows], whitening, out=units[rows]), blocks)
    return units, sizes.astype(np.float32), rotation.astype(np.float32)
