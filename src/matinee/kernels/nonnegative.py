"""Non-negative least squares for many vectors, by coordinate descent (Cichocki and Phan 2009).

Each vector minimizes xᵀAx - 2·x·b + ridge·‖x‖² over x ≥ 0, from where it stands. All tables are `padded`.
"""

from functools import cache

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.kernels.jit import inline, kernel
from matinee.kernels.least_squares import AHEAD, TINY, four_columns
from matinee.kernels.vectors import LANES, load, magnitude, padded, prefetch, store, zeros

ABREAST = 4 * LANES
TOLERANCE = 1e-5  # Sweeps end when the largest move is this share of the largest coordinate.


@cache
def orders(factors: int, sweeps: int) -> Ints:
    """The order of the coordinates in each sweep.

    Non-negative factors all lean one way, and on such a problem a fixed order is far slower than changing ones
    (Lee and Wright 2019).
    """
    return np.random.default_rng(0).permuted(np.tile(np.arange(factors, dtype=np.uint32), (sweeps, 1)), axis=1)


@inline
def _add_row(sums: Floats, into: int, table: Floats, row: int, scale: np.float32) -> None:
    for at in range(0, table.shape[1], LANES):
        store(sums, into, at, load(sums, into, at) + load(table, row, at) * scale)


@kernel
def _descend(vectors: Floats, residuals: Floats, row: int, gram: Floats, ridge: np.float32, sweeps: Ints) -> None:
    """The row of `residuals` comes as b, and leaves as b - Ax."""
    for factor in range(sweeps.shape[1]):
        _add_row(residuals, row, gram, factor, -vectors[row, factor])
    for sweep in range(len(sweeps)):
        moved = largest = np.float32(0)
        for turn in range(sweeps.shape[1]):
            coordinate = sweeps[sweep, turn]
            old, curvature = vectors[row, coordinate], gram[coordinate, coordinate] + ridge
            reach = np.float32(1) / curvature if curvature > 0 else np.float32(0)
            new = max(np.float32(0), old + (residuals[row, coordinate] - ridge * old) * reach)
            vectors[row, coordinate] = new
            _add_row(residuals, row, gram, coordinate, old - new)
            moved, largest = max(moved, abs(new - old)), max(largest, new)
        if moved <= TOLERANCE * largest:
            break


@kernel
def descend_shared(vectors: Floats, targets: Floats, gram: Floats, ridges: Floats, sweeps: Ints) -> None:
    """For one A, `gram`. The rows of `targets` hold each b, and are spoiled. `sweeps` comes from `orders`."""
    for row in range(len(vectors)):
        _descend(vectors, targets, row, gram, ridges[row], sweeps)


@kernel
def descend_abreast(vectors: Floats, targets: Floats, gram: Floats, ridges: Floats, sweeps: Ints) -> None:
    """The same with a vector in each lane, which is several times quicker for many. All the sweeps are made."""
    rank = sweeps.shape[1]
    x, b, ridge = padded(rank, ABREAST), padded(rank, ABREAST), padded(1, ABREAST)
    for first in range(0, len(vectors), ABREAST):
        count = min(ABREAST, len(vectors) - first)
        for lane in range(count):
            row = np.uint64(first + lane)
            ridge[0, lane] = ridges[row]
            for factor in range(rank):
                x[factor, lane], b[factor, lane] = vectors[row, factor], targets[row, factor]
        for coordinate in sweeps.flat:
            for at in range(0, ABREAST, LANES):
                store(x, coordinate, at, zeros())  # Its own term stays out of the sums.
            p = q = r = s = zeros()
            for factor in range(rank):
                link = gram[coordinate, factor]
                p, q = p + load(x, factor, 0) * link, q + load(x, factor, LANES) * link
                r, s = r + load(x, factor, 2 * LANES) * link, s + load(x, factor, 3 * LANES) * link
            for part, others in enumerate((p, q, r, s)):
                at = part * LANES
                best = load(b, coordinate, at) - others
                curvature = load(ridge, 0, at) + max(gram[coordinate, coordinate], TINY)
                store(x, coordinate, at, (best + magnitude(best)) * np.float32(0.5) / curvature)  # Or 0, if negative.
        for lane in range(count):
            for factor in range(rank):
                vectors[np.uint64(first + lane), factor] = x[factor, lane]


@kernel
def descend_each(
    vectors: Floats, targets: Floats, indptr: Ints, columns: Ints, factors: Floats, ridges: Floats, sweeps: Ints
) -> None:
    """The same where a vector's A is Σ y·yᵀ over the rows y of `factors` that it has entries for."""
    gram = padded(sweeps.shape[1], factors.shape[1])
    for row in range(len(vectors)):
        gram.fill(0)
        stop = indptr[row + 1]
        for entry in range(indptr[row], stop, 4):
            a, b, c, d = four_columns(columns, entry, stop)
            for at in range(0, gram.shape[1], LANES):
                for later in four_columns(columns, entry + AHEAD, len(columns)):
                    prefetch(factors, later, at)
                first, second = load(factors, a, at), load(factors, b, at) * np.float32(entry + 1 < stop)
                third = load(factors, c, at) * np.float32(entry + 2 < stop)
                fourth = load(factors, d, at) * np.float32(entry + 3 < stop)
                for factor in range(len(gram)):
                    sums = load(gram, factor, at) + first * factors[a, factor] + second * factors[b, factor]
                    store(gram, factor, at, sums + third * factors[c, factor] + fourth * factors[d, factor])
        _descend(vectors, targets, row, gram, ridges[row], sweeps)
