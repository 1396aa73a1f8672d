"""How alike items are by a yardstick that no model sets: a list column such as genres, or else their audiences."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from matinee.arrays import Floats, Ints
from matinee.data.catalog import Catalog
from matinee.data.dataset import Dataset
from matinee.data.histories import Histories
from matinee.errors import MatineeError
from matinee.kernels import parallel

AUDIENCE = 1000  # Training users whose histories stand in for a list column.
CELLS = 1 << 22
SMOOTHING = 0.01  # The share of the user's own mix that is added to a list's, to keep the divergence finite.


def list_column(items: Catalog, asked: str | None) -> str | None:
    """The column asked for; or else genres, or the first list column, or None."""
    lists = [name for name, kind in items.kinds.items() if kind == "list"]
    if asked is None:
        return next((name for name in lists if name.lower().startswith("genre")), next(iter(lists), None))
    usable = [name for name, kind in items.kinds.items() if kind in ("list", "category")]
    if asked not in usable:
        fix = f"choose from {', '.join(usable)}" if usable else "name a catalog with --items"
        raise MatineeError(f'there is no list column "{asked}"; {fix}')
    return asked


@dataclass(frozen=True, eq=False)
class Labels:
    """Shape (items + 1, labels), with 1 where an item has the label. The last row, for any unknown item, is empty."""

    matrix: csr_array

    @classmethod
    def of(cls, data: Dataset, column: str | None) -> "Labels":
        if column is None:
            some = replace(data.histories[:AUDIENCE], n_items=len(data.items) + 1)
            return cls(some.matrix(np.ones(len(some.items), np.bool_)).T.tocsr())
        pairs = data.items.table.select(label=column).with_row_index("item")
        pairs = (pairs.explode("label") if data.items.kinds[column] == "list" else pairs).drop_nulls().unique()
        labels = pairs["label"].rank("dense").to_numpy().astype(np.int32) - 1
        shape = len(data.items) + 1, labels.max(initial=0) + 1
        return cls(csr_array((np.ones(len(pairs), np.float32), (pairs["item"].to_numpy(), labels)), shape))

    @property
    def sizes(self) -> Ints:
        return np.asarray(np.diff(self.matrix.indptr))

    def diversity(self, lists: Ints) -> Floats:
        """One less the mean cosine between two items of each list; 0 for a list with no two.

        For unit vectors, the cosines of all ordered pairs sum to |Σv|² - Σ|v|².
        """
        sizes = self.sizes

        def summed_cosines(block: slice) -> Floats:
            rows, places = np.nonzero(lists[block] >= 0)
            items, count = lists[block][rows, places], block.stop - block.start
            scales = 1 / np.sqrt(np.maximum(sizes[items], 1))
            sums = csr_array((scales, (rows, items)), (count, len(sizes))) @ self.matrix
            sums.data **= 2
            return np.asarray(sums.sum(axis=1) - np.bincount(rows, sizes[items] > 0, count))

        cosines = np.concatenate(parallel.run(summed_cosines, parallel.blocks(len(lists), 2048)))
        lengths = (lists >= 0).sum(axis=1)
        return np.where(lengths > 1, 1 - cosines / np.maximum(lengths * (lengths - 1), 1), 0).clip(0, 1)

    def calibration(self, histories: Histories, lists: Ints) -> Floats:
        """KL(p ‖ q) between each history's mix of labels and its list's (Steck 2018); NaN if the history has none."""
        rows, places = np.nonzero(lists >= 0)
        liked = histories.welcomed()
        own, listed = (
            self._mix(liked.row_indices, liked.items, len(lists)),
            self._mix(rows, lists[rows, places], len(lists)),
        )
        own = own.tocoo()
        if not own.nnz:
            return np.full(len(lists), np.nan)
        smoothed = (1 - SMOOTHING) * listed[own.row, own.col] + SMOOTHING * own.data
        divergence = np.bincount(own.row, own.data * np.log(own.data / smoothed), len(lists))
        return np.where(np.bincount(own.row, minlength=len(lists)) > 0, np.maximum(divergence, 0), np.nan)

    def _mix(self, rows: Ints, items: Ints, count: int) -> csr_array:
        """Shape (count, labels); a row sums to 1. Each item shares its weight equally between its labels."""
        sizes = self.sizes[items]
        weights = 1 / np.maximum(sizes * np.bincount(rows, sizes > 0, count)[rows], 1)
        return csr_array((weights, (rows, items)), (count, self.matrix.shape[0])) @ self.matrix

    def good_neighbors(self, items: Ints, neighbors: Ints) -> Floats:
        """How many of each item's neighbors have at least half of its labels."""
        rows, places = np.nonzero(neighbors >= 0)
        shared = (self.matrix[items[rows]] * self.matrix[neighbors[rows, places]]).sum(axis=1)
        return np.bincount(rows, 2 * shared >= self.sizes[items[rows]], len(items)).astype(np.float64)

    def chance(self, items: Ints, among: Ints) -> Floats:
        """The share of the other items of `among`, which includes `items`, that would be good neighbors of each."""
        others = self.matrix[among].T.tocsr()

        def count(block: slice) -> Ints:
            shared = (self.matrix[items[block]] @ others).toarray()
            return np.asarray(np.sum(2 * shared >= self.sizes[items[block], None], axis=1))

        good = np.concatenate(parallel.run(count, parallel.blocks(len(items), max(1, CELLS // len(among)))))
        return (good - 1) / max(len(among) - 1, 1)
