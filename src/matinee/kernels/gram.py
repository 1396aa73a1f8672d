"""The dense Gram matrix XᵀX of a sparse X, and its inverse. Both work on the lower triangle, in place."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from matinee import progress
from matinee.arrays import Floats, Ints
from matinee.kernels import parallel
from matinee.kernels.jit import kernel

if TYPE_CHECKING:
    from scipy.sparse import csc_array, csr_array

BLOCK = 384  # Pivots swept at once: enough for BLAS to run at full speed.


def both_ways(matrix: "csr_array", size: int) -> tuple["csc_array", "csr_array"]:
    """The first `size` columns of a float32 matrix, as `add_gram` takes them."""
    columns = matrix.tocsc()[:, :size]
    return columns, columns.tocsr()  # Transposing twice sorts each row.


def add_gram(total: Floats, columns: "csc_array", rows: "csr_array") -> None:
    """Add XᵀX to the lower triangle of `total`. It is fastest while X fits in cache."""
    arrays = [part for x in (columns, rows) for part in (x.indptr.astype(np.int64), x.indices, x.data)]
    chunks = parallel.balanced(columns.indptr + 64 * np.arange(len(total) + 1), 1 << 15)
    parallel.run(lambda chunk: _add_rows(total, chunk.start, chunk.stop, *arrays), chunks)


@kernel
def _add_rows(
    total: Floats, first: int, stop: int,
    item_starts: Ints, users: Ints, scales: Floats, user_starts: Ints, items: Ints, weights: Floats,
) -> None:  # fmt: skip
    line = np.zeros(stop, np.float32)
    for item in range(first, stop):
        for entry in range(item_starts[item], item_starts[item + 1]):
            scale, at = scales[entry], np.uint64(user_starts[users[entry]])
            while items[at] < item:  # The row holds `item` itself, so this ends.
                line[np.uint32(items[at])] += scale * weights[at]
                at += np.uint64(1)
            line[item] += scale * scale
        for other in range(item + 1):
            total[item, other] += line[other]
            line[other] = 0


def mirror(matrix: Floats) -> None:
    """Copy the lower triangle over the upper."""

    def copy(band: slice) -> None:
        for other in parallel.blocks(band.start, BLOCK):
            matrix[other, band] = matrix[band, other].T.copy()
        matrix[band, band] = np.tril(matrix[band, band]) + np.tril(matrix[band, band], -1).T

    parallel.run(copy, parallel.blocks(len(matrix), BLOCK))


def invert(matrix: Floats, label: str = "Inverting") -> None:
    """Replace a positive definite matrix, of which only the lower triangle is read, with its whole inverse.

    This is Gauss-Jordan elimination by blocks (the sweep operator, Goodnight 1979). It costs the same n³ as going
    through Cholesky, but is made of short matrix products that run side by side and can be interrupted.
    Raises `LinAlgError` if the matrix is not positive definite at its precision.
    """
    from scipy.linalg import cholesky, lapack

    bands = parallel.blocks(len(matrix), BLOCK)

    def crossing(band: slice, pivot: slice) -> Floats:
        return matrix[band, pivot] if band.start > pivot.start else matrix[pivot, band].T

    def scale(pivot: slice, root: Floats, panel: Floats, band: slice) -> None:
        np.matmul(crossing(band, pivot), root.T, out=panel[band])
        crossing(band, pivot)[:] = panel[band] @ root

    def eliminate(panel: Floats, band: slice) -> None:
        for run in parallel.blocks(band.stop, 4 * BLOCK):
            matrix[band, run] -= panel[band] @ panel[run].T

    with parallel.serial_blas():
        for pivot in progress.track(bands, label):
            # With the pivot block A = LLᵀ and its column C, the rest loses (CL⁻ᵀ)(CL⁻ᵀ)ᵀ, and C becomes CA⁻¹.
            lower = cholesky(matrix[pivot, pivot], lower=True, check_finite=False)
            root = lapack.get_lapack_funcs("trtri", [lower])(lower, lower=True)[0]
            panel = np.zeros((len(matrix), len(root)), matrix.dtype)
            others = [band for band in reversed(bands) if band != pivot]
            parallel.run(partial(scale, pivot, root, panel), others)
            parallel.run(partial(eliminate, panel), others)
            matrix[pivot, pivot] = -root.T @ root
    np.negative(matrix, out=matrix)
    mirror(matrix)
