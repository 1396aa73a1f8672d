"""Sparse rows as the kernels take them."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.kernels import parallel
from matinee.kernels.jit import kernel

if TYPE_CHECKING:
    from scipy.sparse import csr_array

NO_VALUES = np.zeros(0, np.float32)  # For rows whose columns say it all.


class Sparse(NamedTuple):
    """The arrays of CSR layout, without SciPy's checks and copies. `indptr` need not start at 0."""

    indptr: Ints
    columns: Ints
    values: Floats

    @classmethod
    def of(cls, matrix: "csr_array") -> "Sparse":
        return cls(matrix.indptr, matrix.indices, matrix.data)

    def rows(self, run: slice) -> "Sparse":
        return Sparse(self.indptr[run.start : run.stop + 1], self.columns, self.values)

    def runs(self, row_cost: int, work: int) -> list[slice]:
        """Runs of about `work` entries, where each row counts as `row_cost` more."""
        return parallel.balanced(self.indptr + row_cost * np.arange(len(self.indptr)), work)

    def transposed(self, n_columns: int) -> "Sparse":
        """The transpose, with sorted rows."""
        indptr = self.indptr.astype(np.int64, copy=False)
        size = int(indptr[-1] - indptr[0])
        runs = parallel.balanced(indptr, max(size // parallel.thread_count() + 1, 4 * n_columns, 1 << 18))
        counts = parallel.run(
            lambda run: count_columns(self.columns[indptr[run.start] : indptr[run.stop]], n_columns), runs
        )
        starts = np.concatenate([[0], np.sum(counts, axis=0).cumsum()])
        cursors = np.cumsum([starts[:-1], *counts[:-1]], axis=0)  # Each run writes after the runs before it.
        transposed = Sparse(starts, np.empty(size, np.int32), np.empty(size * (len(self.values) > 0), np.float32))

        def deal(at: int) -> None:
            _deal(indptr, self.columns, self.values, runs[at].start, runs[at].stop, cursors[at], *transposed[1:])

        parallel.run(deal, range(len(runs)))
        return transposed

    def matrix(self, n_columns: int) -> "csr_array":
        """A SciPy array on the same memory."""
        from scipy.sparse import csr_array

        # With wide offsets, SciPy would widen the columns too.
        indptr = self.indptr.astype(np.int32 if len(self.columns) < 2**31 else np.int64)
        return csr_array((self.values, self.columns, indptr), (len(indptr) - 1, n_columns))


def run_sums(indptr: Ints, values: Floats | Mask) -> Floats:
    """The sum of each run of `values`, whose first is entry `indptr[0]`."""
    sums, filled = np.zeros(len(indptr) - 1, np.float32), indptr[1:] > indptr[:-1]
    sums[filled] = np.add.reduceat(values, indptr[:-1][filled] - indptr[0], dtype=np.float32)
    return sums


def transposed(matrix: "csr_array") -> "csr_array":
    """`matrix.T.tocsr()` in float32, on all cores."""
    return Sparse.of(matrix).transposed(matrix.shape[1]).matrix(matrix.shape[0])


@kernel
def count_columns(columns: Ints, size: int) -> Ints:
    counts = np.zeros(size, np.int64)
    for column in columns:
        counts[np.uint32(column)] += 1
    return counts


@kernel
def _deal(
    indptr: Ints, columns: Ints, values: Floats, first: int, stop: int, cursors: Ints, rows: Ints, dealt: Floats
) -> None:
    for row in range(first, stop):
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            to = np.uint64(cursors[np.uint32(columns[at])])
            rows[to], cursors[np.uint32(columns[at])] = row, to + np.uint64(1)
            if len(dealt):
                dealt[to] = values[at]
