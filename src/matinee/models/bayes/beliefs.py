"""Independent Gaussians over vectors, and what ratings teach them."""

from dataclasses import dataclass

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.kernels import parallel
from matinee.kernels.gaussian import draw_vectors
from matinee.kernels.least_squares import add_rows
from matinee.kernels.matching import Sparse
from matinee.kernels.merging import group
from matinee.kernels.vectors import LANES, padded
from matinee.models.factors import is_table
from matinee.stored import Stored

PINNED = 1e-12  # The variance that holds a table's padding at zero.


@dataclass(frozen=True, eq=False)
class Beliefs(Stored):
    means: Floats
    variances: Floats

    def __len__(self) -> int:
        return len(self.means)

    def given(self, ratings: Sparse, partners: "Partners", noise: float) -> "Beliefs":
        """The variational posterior (Lim and Teh 2007): a partner's variance adds to the ridge.

        Without that term a history would be fitted to the very errors that it caused in its items' means.
        """
        doubt = sum_rows(*ratings[:2], partners.variances)
        variances = (1 / (1 / self.variances + doubt / noise)).astype(np.float32)
        means, trust = self.means * variances / self.variances, np.full(len(partners.offsets), noise**-0.5, np.float32)

        def solve(block: slice) -> None:
            tables = means[block], variances[block], np.zeros_like(means[block])
            draw_vectors(rows_of(ratings, block), partners.slopes, partners.offsets, trust, *tables)

        parallel.run(solve, row_blocks(ratings[0]))
        return Beliefs(means, variances)

    def is_sound(self) -> bool:
        size, width = self.means.shape
        return width % LANES == 0 and is_table(self.means, size, width) and is_table(self.variances, size, width)


@dataclass(frozen=True, eq=False)
class Partners:
    """Vectors as the other side regresses on them: the bias is an offset, and a slope of 1 takes its place."""

    slopes: Floats
    offsets: Floats
    variances: Floats

    @classmethod
    def of(cls, beliefs: Beliefs) -> "Partners":
        variances = beliefs.variances.copy()
        variances[:, 0] = 0
        return cls(*split(beliefs.means), variances)


def split(vectors: Floats) -> tuple[Floats, Floats]:
    """The slopes and offsets of `Partners`."""
    slopes = padded_like(vectors)
    slopes[:, 0] = 1
    return slopes, vectors[:, 0].copy()


def padded_like(table: Floats) -> Floats:
    copy = padded(*table.shape)
    copy[:, : table.shape[1]] = table
    return copy


def turned(ratings: Sparse, columns: int) -> Sparse:
    """The transpose."""
    indptr, rated, values = ratings
    starts, order = group(rated, columns)
    return starts, np.repeat(np.arange(len(indptr) - 1, dtype=np.int32), np.diff(indptr))[order], values[order]


def row_blocks(indptr: Ints) -> list[slice]:
    """Runs of rows to work on side by side. A row costs about as much as 64 ratings."""
    return parallel.balanced(indptr + 64 * np.arange(len(indptr)), 1 << 16)


def rows_of(ratings: Sparse, block: slice) -> Sparse:
    return ratings[0][block.start : block.stop + 1], ratings[1], ratings[2]


def sum_rows(indptr: Ints, columns: Ints, table: Floats) -> Floats:
    """For each run of `columns`, the sum of those rows of `table`."""
    sums = np.zeros((len(indptr) - 1, table.shape[1]), np.float32)

    def add(block: slice) -> None:
        starts = indptr[block.start : block.stop + 1]
        chosen = columns[starts[0] : starts[-1]]
        add_rows(sums[block], starts - starts[0], chosen, np.ones(len(chosen), np.float32), table)

    parallel.run(add, row_blocks(indptr))
    return sums


def run_sums(indptr: Ints, values: Floats) -> Floats:
    """The sum of each run of `values`, which start at `indptr[0]`."""
    sums, filled = np.zeros(len(indptr) - 1, np.float32), indptr[1:] > indptr[:-1]
    sums[filled] = np.add.reduceat(values, indptr[:-1][filled] - indptr[0])
    return sums
