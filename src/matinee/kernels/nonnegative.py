"""Non-negative least squares for many vectors, by coordinate descent (Cichocki and Phan 2009).

Each vector minimizes xᵀAx - 2·x·b + ridge·‖x‖² over x ≥ 0, from where it stands. All tables are `padded`.
"""

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.kernels.jit import inline, kernel
from matinee.kernels.vectors import LANES, load, padded, prefetch, store

TOLERANCE = 1e-5  # Sweeps end when the largest move is this share of the largest coordinate.
AHEAD = 4  # Entries between a prefetch and its use.


@inline
def _add_row(sums: Floats, into: int, table: Floats, row: int, scale: np.float32) -> None:
    for at in range(0, table.shape[1], LANES):
        store(sums, into, at, load(sums, into, at) + load(table, row, at) * scale)


@kernel
def _descend(vectors: Floats, residuals: Floats, row: int, system: Floats, ridge: np.float32, sweeps: int) -> None:
    """The row of `residuals` comes as b, and leaves as b - Ax."""
    for factor in range(len(system)):
        if vectors[row, factor] > 0:
            _add_row(residuals, row, system, factor, -vectors[row, factor])
    for _ in range(sweeps):
        moved = largest = np.float32(0)
        for factor in range(len(system)):
            old, curvature = vectors[row, factor], system[factor, factor] + ridge
            if curvature > 0:
                new = max(np.float32(0), old + (residuals[row, factor] - ridge * old) / curvature)
                if new != old:
                    vectors[row, factor] = new
                    _add_row(residuals, row, system, factor, old - new)
                moved, largest = max(moved, abs(new - old)), max(largest, new)
        if moved <= TOLERANCE * largest:
            break


@kernel
def descend_shared(vectors: Floats, targets: Floats, gram: Floats, ridges: Floats, sweeps: int) -> None:
    """For one A, `gram`, with a row for each factor in use. The rows of `targets` hold each b, and are spoiled."""
    for row in range(len(vectors)):
        _descend(vectors, targets, row, gram, ridges[row], sweeps)


@kernel
def descend_each(
    vectors: Floats, targets: Floats, indptr: Ints, columns: Ints, factors: Floats, ridges: Floats,
    rank: int, sweeps: int,
) -> None:  # fmt: skip
    """The same where a vector's A is Σ y·yᵀ over the rows y of `factors` that it has entries for."""
    gram = padded(rank, factors.shape[1])
    for row in range(len(vectors)):
        gram.fill(0)
        for entry in range(indptr[row], indptr[row + 1]):
            column, later = np.uint32(columns[entry]), columns[min(entry + AHEAD, len(columns) - 1)]
            for at in range(0, gram.shape[1], LANES):
                y = load(factors, column, at)
                prefetch(factors, later, at)
                for factor in range(rank):
                    store(gram, factor, at, load(gram, factor, at) + y * factors[column, factor])
        _descend(vectors, targets, row, gram, ridges[row], sweeps)
