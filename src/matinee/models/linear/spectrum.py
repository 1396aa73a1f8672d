"""The leading eigenvectors of AᵀA for a sparse A, without forming it."""

from typing import TYPE_CHECKING

import numpy as np

from matinee import progress
from matinee.arrays import Floats
from matinee.kernels import parallel
from matinee.kernels.products import gram_times
from matinee.kernels.sparse import Sparse
from matinee.kernels.vectors import LANES, padded
from matinee.models import memory

if TYPE_CHECKING:
    from scipy.sparse import csr_array

ROUNDS = 6  # Of subspace iteration.
FIRST_TRY = 96  # On dense data few eigenvalues clear the floor, and each costs much.
COLUMNS, ROWS = 2 * LANES, 4096  # The blocks that threads take.


def noise_edge(matrix: "csr_array") -> float:
    """The largest eigenvalue that AᵀA would have if A's entries were scattered at random (Marchenko and Pastur)."""
    if not matrix.nnz:
        return 1.0
    trace = np.square(matrix.data).sum(dtype=np.float64)
    rows, columns = np.count_nonzero(np.diff(matrix.indptr)), np.count_nonzero(np.bincount(matrix.indices))
    return float(trace * (rows**-0.5 + columns**-0.5) ** 2)


def leading(matrix: "csr_array", most: int, floor: float) -> tuple[Floats, Floats]:
    """Up to `most` eigenvalues of AᵀA above `floor`, largest first, and their eigenvectors as columns."""
    if not (most := min(most, matrix.nnz, *matrix.shape)):
        return np.zeros(0), np.zeros((matrix.shape[1], 0), np.float32)
    with parallel.serial_blas():
        values, vectors = _iterate(matrix, min(most, FIRST_TRY), floor)
        if most > FIRST_TRY and values[-1] > floor:
            values, vectors = _iterate(matrix, most, floor)
    return values[values > floor], np.ascontiguousarray(vectors[:, values > floor])


def _iterate(matrix: "csr_array", count: int, floor: float) -> tuple[Floats, Floats]:
    """Subspace iteration with a Chebyshev filter (Zhou and Saad 2007), from a fixed random start."""
    size, width = matrix.shape[1], min(count + count // 8 + 16, matrix.shape[1])
    memory.require(2 * size * width, f"{count} eigenvectors of {size:,} items", "lower the setting factors")
    middle = np.float32(floor / 3)
    basis = np.random.default_rng(0).standard_normal((size, width), np.float32)
    columns, rows = parallel.blocks(width, COLUMNS), parallel.blocks(size, ROWS)

    def cut(some: slice) -> Floats:
        block = padded(size, COLUMNS)
        block[:, : some.stop - some.start] = basis[:, some]
        return block

    def times(block: Floats) -> Floats:
        return gram_times(*Sparse.of(matrix), block)

    def step(block: Floats) -> Floats:
        product = times(block)
        product /= middle
        product -= block
        return product

    def amplify(some: slice) -> None:
        # The quadratic that stays smallest on the eigenvalues from 0 to 2·middle.
        once = step(start := cut(some))
        twice = step(once)
        twice -= np.multiply(start, 0.5, out=start)
        twice = twice[:, : some.stop - some.start]
        np.divide(twice, np.sqrt(np.einsum("if,if->f", twice, twice)), out=basis[:, some])

    def gram(some: slice) -> Floats:
        block = basis[some].astype(np.float64)
        return block.T @ block

    def rotate(by: Floats) -> None:
        by = by.astype(np.float32)
        parallel.run(lambda some: np.copyto(basis[some], basis[some] @ by), rows)

    for _ in progress.track(range(ROUNDS), "Smoothing"):
        parallel.run(amplify, columns)
        lengths, directions = np.linalg.eigh(sum(parallel.stream(gram, rows), np.zeros((width, width))))
        rotate(directions / np.sqrt(np.maximum(lengths, 1e-12)))
    projected = np.hstack(parallel.run(lambda some: basis.T @ times(cut(some)), columns))[:, :width]
    values, directions = np.linalg.eigh(projected.astype(np.float64))
    rotate(directions[:, ::-1])
    return values[::-1][:count], basis[:, :count]
