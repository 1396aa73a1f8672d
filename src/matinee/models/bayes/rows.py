"""Sums over the rows of padded tables, on all cores."""

from functools import reduce

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.kernels import parallel
from matinee.kernels.least_squares import add_rows
from matinee.kernels.sparse import NO_VALUES, Sparse
from matinee.kernels.vectors import padded

TALL_BLOCK = 2048  # Rows of a dense table that one thread takes at once.


def padded_copy(table: Floats) -> Floats:
    copy = padded(*table.shape)
    copy[:, : table.shape[1]] = table
    return copy


def cross(left: Floats, right: Floats) -> Floats:
    """`left.T @ right` for two tall tables, on all cores."""
    parts = parallel.stream(lambda rows: left[rows].T @ right[rows], parallel.blocks(len(left), TALL_BLOCK))
    return reduce(np.add, parts)


def row_blocks(rows: Sparse) -> list[slice]:
    return rows.runs(64, 1 << 16)


def sum_rows(indptr: Ints, columns: Ints, table: Floats) -> Floats:
    """For each run of `columns`, the sum of those rows of `table`."""
    sums = np.zeros((len(indptr) - 1, table.shape[1]), np.float32)

    def add(block: slice) -> None:
        starts = indptr[block.start : block.stop + 1]
        chosen = columns[starts[0] : starts[-1]]
        add_rows(sums[block], starts - starts[0], chosen, np.ones(len(chosen), np.float32), table)

    parallel.run(add, row_blocks(Sparse(indptr, columns, NO_VALUES)))
    return sums
