"""Sparse rows as bare CSR arrays, and the padded tables that they point into."""

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.kernels import parallel
from matinee.kernels.least_squares import add_rows
from matinee.kernels.matching import Sparse
from matinee.kernels.merging import group
from matinee.kernels.vectors import padded


def padded_copy(table: Floats) -> Floats:
    copy = padded(*table.shape)
    copy[:, : table.shape[1]] = table
    return copy


def turned(indptr: Ints, columns: Ints, count: int) -> tuple[Ints, Ints, Ints]:
    """The offsets and columns of the transpose, and where each of its entries came from."""
    starts, order = group(columns, count)
    return starts, np.repeat(np.arange(len(indptr) - 1, dtype=np.int32), np.diff(indptr))[order], order


def by_item(ratings: Sparse, count: int) -> Sparse:
    starts, users, order = turned(*ratings[:2], count)
    return starts, users, ratings[2][order]


def row_blocks(indptr: Ints) -> list[slice]:
    """Runs of rows to work on side by side. A row costs about as much as 64 entries."""
    return parallel.balanced(indptr + 64 * np.arange(len(indptr)), 1 << 16)


def rows_of(ratings: Sparse, block: slice) -> Sparse:
    """Some rows, whose offsets still count from the start of all entries."""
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
    """The sum of each run of `values`, whose first is entry `indptr[0]`."""
    sums, filled = np.zeros(len(indptr) - 1, np.float32), indptr[1:] > indptr[:-1]
    sums[filled] = np.add.reduceat(values, indptr[:-1][filled] - indptr[0])
    return sums
