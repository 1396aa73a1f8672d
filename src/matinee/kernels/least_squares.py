"""Weighted ridge regression of many vectors x on one table of factors y.

Each x has a row of sparse entries (`indptr`, `columns`, `weights`), and minimizes

    Σ |w|·(x·y)² - 2·x·b + Σ diagonal·x²

where the first sum is over its entries. In `add_gradients` and `descend`, b = Σ (1 + w)·y over entries with w > 0.
All tables are `padded`. Entries go four at a time, so that four sums are in flight and share each load of x.
"""

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.kernels.jit import inline, kernel
from matinee.kernels.vectors import LANES, load, padded, prefetch, store, total, zeros

TOLERANCE = 1e-4  # Of a solved vector's residual, relative to b.
MAX_STEPS = 200
AHEAD = 12  # Entries between a prefetch and its use.
TINY = np.float32(1e-30)

Row = int | np.int64  # A bare 0 would compile its callee a second time, for that constant.
Four = tuple[np.uint32, np.uint32, np.uint32, np.uint32]


@inline
def four_columns(columns: Ints, at: int, stop: int) -> Four:
    """Past `stop`, the last one repeats."""
    last = np.uint64(stop - 1)
    return (
        np.uint32(columns[min(np.uint64(at), last)]),
        np.uint32(columns[min(np.uint64(at + 1), last)]),
        np.uint32(columns[min(np.uint64(at + 2), last)]),
        np.uint32(columns[min(np.uint64(at + 3), last)]),
    )


@inline
def _four_weights(weights: Floats, at: int, stop: int) -> tuple[np.float32, ...]:
    """Past `stop`, they are zero."""
    zero = np.float32(0)
    return (
        weights[np.uint64(at)],
        weights[np.uint64(at + 1)] if at + 1 < stop else zero,
        weights[np.uint64(at + 2)] if at + 2 < stop else zero,
        weights[np.uint64(at + 3)] if at + 3 < stop else zero,
    )


@inline
def _four_dots(vectors: Floats, row: Row, factors: Floats, four: Four, later: Four) -> tuple[np.float32, ...]:
    a = b = c = d = zeros()
    for at in range(0, factors.shape[1], LANES):
        x = load(vectors, row, at)
        a += x * load(factors, four[0], at)
        b += x * load(factors, four[1], at)
        c += x * load(factors, four[2], at)
        d += x * load(factors, four[3], at)
        prefetch(factors, later[0], at)
        prefetch(factors, later[1], at)
        prefetch(factors, later[2], at)
        prefetch(factors, later[3], at)
    return total(a), total(b), total(c), total(d)


@inline
def _add_four(sums: Floats, row: Row, factors: Floats, four: Four, scales: tuple[np.float32, ...]) -> None:
    for at in range(0, factors.shape[1], LANES):
        first = load(factors, four[0], at) * scales[0] + load(factors, four[1], at) * scales[1]
        second = load(factors, four[2], at) * scales[2] + load(factors, four[3], at) * scales[3]
        store(sums, row, at, load(sums, row, at) + (first + second))


@inline
def _miss(weight: np.float32, dot: np.float32, pull: np.float32) -> np.float32:
    return abs(weight) * dot - (pull + pull * weight) * np.float32(weight > 0)


@kernel
def _add_gradient(
    sums: Floats, vectors: Floats, row: Row, start: int, stop: int,
    columns: Ints, weights: Floats, factors: Floats, pull: np.float32,
) -> None:  # fmt: skip
    """`sums[row] += Σ |w|·(x·y)·y - pull·b`."""
    for at in range(start, stop, 4):
        four, w = four_columns(columns, at, stop), _four_weights(weights, at, stop)
        a, b, c, d = _four_dots(vectors, row, factors, four, four_columns(columns, at + AHEAD, len(columns)))
        misses = _miss(w[0], a, pull), _miss(w[1], b, pull), _miss(w[2], c, pull), _miss(w[3], d, pull)
        _add_four(sums, row, factors, four, misses)


@kernel
def _curvature(
    vectors: Floats, row: Row, start: int, stop: int, columns: Ints, weights: Floats, factors: Floats
) -> np.float32:
    """Σ |w|·(x·y)²."""
    curvature = np.float32(0)
    for at in range(start, stop, 4):
        four, w = four_columns(columns, at, stop), _four_weights(weights, at, stop)
        a, b, c, d = _four_dots(vectors, row, factors, four, four_columns(columns, at + AHEAD, len(columns)))
        curvature += abs(w[0]) * a * a + abs(w[1]) * b * b + abs(w[2]) * c * c + abs(w[3]) * d * d
    return curvature


@kernel
def add_rows(sums: Floats, indptr: Ints, columns: Ints, weights: Floats, factors: Floats) -> None:
    """`sums += entries @ factors`."""
    last = np.uint64(len(columns) - 1)
    for row in range(len(sums)):
        for at in range(0, factors.shape[1], 2 * LANES):  # Two sums stay in registers; an odd last one is done twice.
            beside = min(at + LANES, factors.shape[1] - LANES)
            first, second = load(sums, row, at), load(sums, row, beside)
            for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                later = np.uint32(columns[min(entry + np.uint64(2 * AHEAD), last)])
                prefetch(factors, later, at)
                prefetch(factors, later, beside)
                first += load(factors, np.uint32(columns[entry]), at) * weights[entry]
                second += load(factors, np.uint32(columns[entry]), beside) * weights[entry]
            store(sums, row, at, first)
            store(sums, row, beside, second)


@kernel
def add_gradients(sums: Floats, vectors: Floats, indptr: Ints, columns: Ints, weights: Floats, factors: Floats) -> None:
    """Add the entries' part of half the gradient at each vector."""
    for row in range(len(sums)):
        _add_gradient(sums, vectors, row, indptr[row], indptr[row + 1], columns, weights, factors, np.float32(1))


@kernel
def add_curvatures(
    sums: Floats, directions: Floats, indptr: Ints, columns: Ints, weights: Floats, factors: Floats
) -> None:
    """Add the entries' part of half the second derivative along each direction."""
    for row in range(len(sums)):
        sums[row] += _curvature(directions, row, indptr[row], indptr[row + 1], columns, weights, factors)


@kernel
def descend(
    vectors: Floats, indptr: Ints, columns: Ints, weights: Floats, factors: Floats, spectrum: Floats, ridges: Floats
) -> None:
    """Move each vector to the lowest point along its gradient, divided by the diagonal `spectrum + ridges[row]`."""
    width = factors.shape[1]
    x, direction, only = padded(1, width), padded(1, width), np.int64(0)
    for row in range(len(vectors)):
        start, stop = indptr[row], indptr[row + 1]
        for at in range(0, width, LANES):
            store(x, 0, at, load(vectors, row, at))
            store(direction, 0, at, load(x, 0, at) * (load(spectrum, 0, at) + ridges[row]))
        _add_gradient(direction, x, only, start, stop, columns, weights, factors, np.float32(1))
        slopes = zeros()
        for at in range(0, width, LANES):
            gradient = load(direction, 0, at)
            store(direction, 0, at, gradient / (load(spectrum, 0, at) + ridges[row]))
            slopes += gradient * load(direction, 0, at)
        slope = total(slopes)
        step = slope / (TINY + slope + _curvature(direction, only, start, stop, columns, weights, factors))
        for at in range(0, width, LANES):
            store(vectors, row, at, load(x, 0, at) - load(direction, 0, at) * step)


@kernel
def solve(
    indptr: Ints, columns: Ints, weights: Floats, targets: Floats, factors: Floats, spectrum: Floats, ridges: Floats
) -> Floats:
    """The best vectors for b = Σ target·y, by conjugate gradients preconditioned with `spectrum + ridges[row]`."""
    width = factors.shape[1]
    vectors, residuals = padded(len(ridges), width), padded(len(ridges), width)
    direction, product, only = padded(1, width), padded(1, width), np.int64(0)
    add_rows(residuals, indptr, columns, targets, factors)
    for row in range(len(vectors)):
        ridge, before, goal = ridges[row], np.float32(np.inf), np.float32(0)
        for _ in range(MAX_STEPS):
            sizes = zeros()
            for at in range(0, width, LANES):
                sizes += load(residuals, row, at) * load(residuals, row, at) / (load(spectrum, 0, at) + ridge)
            size = total(sizes)
            goal = max(goal, size * np.float32(TOLERANCE**2), TINY)
            if size <= goal:
                break
            for at in range(0, width, LANES):
                diagonal = load(spectrum, 0, at) + ridge
                store(direction, 0, at, load(residuals, row, at) / diagonal + load(direction, 0, at) * (size / before))
                store(product, 0, at, load(direction, 0, at) * diagonal)
            start, stop = indptr[row], indptr[row + 1]
            _add_gradient(product, direction, only, start, stop, columns, weights, factors, np.float32(0))
            curvatures = zeros()
            for at in range(0, width, LANES):
                curvatures += load(direction, 0, at) * load(product, 0, at)
            step, before = size / (TINY + total(curvatures)), size
            for at in range(0, width, LANES):
                store(vectors, row, at, load(vectors, row, at) + load(direction, 0, at) * step)
                store(residuals, row, at, load(residuals, row, at) - load(product, 0, at) * step)
    return vectors
