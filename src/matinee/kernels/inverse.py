"""Inverting a large positive definite matrix in place, on all cores."""

import ctypes
from functools import cache, partial
from typing import Any

import numpy as np

from matinee import progress
from matinee.arrays import Floats
from matinee.kernels import parallel

BLOCK = 384  # Pivots swept at once: enough for BLAS to run at full speed.


def invert(matrix: Floats, label: str = "Inverting") -> None:
    """Replace a float32 positive definite matrix, of which only the lower triangle is read, with its whole inverse.

    This is Gauss-Jordan elimination by blocks (the sweep operator, Goodnight 1979). It costs the same n³ as going
    through Cholesky, but is made of short matrix products that run side by side and can be interrupted.
    Raises `LinAlgError` if the matrix is not positive definite at its precision.
    """
    from scipy.linalg import cholesky, lapack

    if matrix.dtype != np.float32 or not matrix.flags.c_contiguous:  # BLAS is handed its address.
        raise ValueError("the matrix must be float32 and in C order")
    bands, panel = parallel.blocks(len(matrix), BLOCK), np.empty((len(matrix), BLOCK), np.float32)

    def scale(pivot: slice, root: Floats, band: slice) -> None:
        column = matrix[band, pivot] if band.start > pivot.start else matrix[pivot, band].T
        part = panel[band, : len(root)]
        part[:] = column
        _times_lower(part, root, transposed=True)
        _times_lower(solved := part.copy(), root)
        column[:] = solved

    def eliminate(pivot: slice, band: slice) -> None:
        scaled = panel[:, : pivot.stop - pivot.start]
        for run in (slice(0, min(pivot.start, band.start)), slice(pivot.stop, band.start)):
            _subtract_product(matrix[band, run], scaled[band], scaled[run])
        _subtract_square(matrix[band, band], scaled[band])

    def finish(band: slice) -> None:
        """The sweeps leave the lower triangle of minus the inverse."""
        np.negative(matrix[band, : band.stop], out=matrix[band, : band.stop])
        for other in parallel.blocks(band.start, BLOCK):
            matrix[other, band] = matrix[band, other].copy().T
        matrix[band, band] = np.tril(matrix[band, band]) + np.tril(matrix[band, band], -1).T

    with parallel.serial_blas():
        for pivot in progress.track(bands, label):
            # With the pivot block A = LLᵀ and its column C, the rest loses (CL⁻ᵀ)(CL⁻ᵀ)ᵀ, and C becomes CA⁻¹.
            lower = cholesky(matrix[pivot, pivot], lower=True, check_finite=False)
            root = np.ascontiguousarray(lapack.strtri(lower, lower=True)[0])
            others = [band for band in reversed(bands) if band != pivot]
            parallel.run(partial(scale, pivot, root), others)
            parallel.run(partial(eliminate, pivot), others)
            matrix[pivot, pivot] = -(root.T @ root)
        parallel.run(finish, bands[::-1])


# NumPy cannot add a product to part of a matrix, and SciPy's wrappers copy such a part and hold the GIL. So these call
# SciPy's BLAS directly. It reads a table in C order as its transpose.


def _subtract_product(target: Floats, left: Floats, right: Floats) -> None:
    """`target -= left @ right.T`."""
    _blas("sgemm", "T", "N", len(right), len(left), left.shape[1], -1.0, right, left, 1.0, target)


def _subtract_square(target: Floats, rows: Floats) -> None:
    """`target -= rows @ rows.T`, in the lower triangle."""
    _blas("ssyrk", "U", "T", *rows.shape, -1.0, rows, 1.0, target)


def _times_lower(target: Floats, lower: Floats, *, transposed: bool = False) -> None:
    """`target @= lower`, or `lower.T`, for a lower triangular matrix."""
    _blas("strmm", "L", "U", "T" if transposed else "N", "N", len(lower), len(target), 1.0, lower, target)


def _blas(name: str, *arguments: str | int | float | Floats) -> None:
    """Everything goes by reference, and a table is followed by the distance between its rows."""
    passed: list[Any] = []
    for one in arguments:
        if isinstance(one, np.ndarray):
            if not one.size:
                return
            passed += [one.ctypes.data, ctypes.byref(ctypes.c_int(one.strides[0] // one.itemsize))]
        elif isinstance(one, str):
            passed.append(one.encode())
        else:
            passed.append(ctypes.byref(ctypes.c_int(one) if isinstance(one, int) else ctypes.c_float(one)))
    _routine(name, len(passed))(*passed)


@cache
def _routine(name: str, count: int) -> Any:
    from numba.extending import get_cython_function_address

    address = get_cython_function_address("scipy.linalg.cython_blas", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * count)(address)
