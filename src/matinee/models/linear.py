"""The shape of most models: `profile(history) @ weights`."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.data.histories import Histories
from matinee.kernels.products import add_dense, add_sparse
from matinee.models.base import Scorer
from matinee.stored import Stored

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class Weights(Stored):
    """Item-to-item weights: the sum of a dense table over the most popular items and a sparse one over all."""

    dense: Floats | None = None
    sparse: "csr_array | None" = None

    def add_to(self, table: Floats, histories: Histories, profile: Floats) -> None:
        """`table += profile @ weights`."""
        if self.dense is not None:
            add_dense(table, histories.indptr, histories.items, profile, self.dense)
        if (links := self.sparse) is not None:
            add_sparse(table, histories.indptr, histories.items, profile, links.indptr, links.indices, links.data)

    def between(self, sources: Ints, targets: Ints) -> Floats:
        """The weight from each source (a row) to each target (a column)."""
        if self.sparse is None:
            table: Floats = np.zeros((len(sources), len(targets)), np.float32)
        else:
            table = self.sparse[sources][:, targets].toarray()
        if self.dense is not None:
            rows, columns = np.flatnonzero(sources < len(self.dense)), np.flatnonzero(targets < self.dense.shape[1])
            table[np.ix_(rows, columns)] += self.dense[np.ix_(sources[rows], targets[columns])]
        return table


@dataclass(frozen=True, eq=False)
class LinearScorer(Scorer):
    weights: Weights

    @abstractmethod
    def profile(self, histories: Histories) -> Floats:
        """How much each entry counts, as float32."""

    def score(self, histories: Histories) -> Floats:
        table = np.zeros((len(histories), histories.n_items), np.float32)
        self.weights.add_to(table, histories, self.profile(histories))
        return table

    def contributions(self, history: Histories, items: Ints) -> Floats:
        return self.weights.between(history.items, items).T * self.profile(history)
