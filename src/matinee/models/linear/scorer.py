"""The shape of most models: `profile(history) @ weights`."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.data.histories import Histories
from matinee.kernels.products import add_dense, add_sparse, top_products
from matinee.kernels.sparse import NO_VALUES, Sparse
from matinee.kernels.top import Top
from matinee.models.base import Scorer
from matinee.stored import Stored

if TYPE_CHECKING:
    from scipy.sparse import csr_array

NO_TABLE = np.zeros((0, 0), np.float32)
NO_LINKS = Sparse(np.zeros(1, np.int32), np.zeros(0, np.int32), NO_VALUES)


@dataclass(frozen=True, eq=False)
class Weights(Stored, tag="weights"):
    """Item-to-item weights: the sum of a dense table over the most popular items and a sparse one over all."""

    dense: Floats | None = None  # Shape (head, head).
    sparse: "csr_array | None" = None  # Shape (items, items).

    def add_to(self, table: Floats, histories: Histories, profile: Floats) -> None:
        """`table += profile @ weights`."""
        if self.dense is not None:
            add_dense(table, histories.indptr, histories.items, profile, self.dense)
        if (links := self.sparse) is not None:
            add_sparse(table, histories.indptr, histories.items, profile, links.indptr, links.indices, links.data)

    def between(self, sources: Ints, targets: Ints) -> Floats:
        """Shape (sources, targets): the weight from each to each."""
        if self.sparse is None:
            table: Floats = np.zeros((len(sources), len(targets)), np.float32)
        else:
            table = self.sparse[sources][:, targets].toarray()
        if self.dense is not None:
            rows, columns = np.flatnonzero(sources < len(self.dense)), np.flatnonzero(targets < self.dense.shape[1])
            table[np.ix_(rows, columns)] += self.dense[np.ix_(sources[rows], targets[columns])]
        return table

    def is_sound(self) -> bool:
        return self.dense is None or self.dense.ndim == 2


@dataclass(frozen=True, eq=False)
class LinearScorer(Scorer):
    """A subclass that changes `score` must change `top` with it."""

    weights: Weights

    @abstractmethod
    def profile(self, histories: Histories) -> Floats:
        """Shape (entries,), float32: how much each entry counts."""

    def score(self, histories: Histories) -> Floats:
        table = np.zeros((len(histories), histories.n_items), np.float32)
        self.weights.add_to(table, histories, self.profile(histories))
        return table

    def top(self, histories: Histories, n: int, allowed: Mask, skip: Histories) -> Top:
        top, profile = Top.blank(len(histories), n), histories.sparse(self.profile(histories))
        dense = NO_TABLE if self.weights.dense is None else self.weights.dense
        links = NO_LINKS if self.weights.sparse is None else Sparse.of(self.weights.sparse)
        top_products(*profile, dense, *links, allowed, skip.indptr, skip.items, top.items, top.scores)
        return top

    def contributions(self, history: Histories, items: Ints) -> Floats:
        return self.weights.between(history.items, items).T * self.profile(history)
