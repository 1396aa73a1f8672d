"""From the sums of a pair to its similarity. `models.knn.similarity.Measure` has the formulas in words."""

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.kernels.jit import inline, kernel
from matinee.kernels.pairs import GAP, ONE, OVERLAP, SHARED, XX, XY, YY, X, Y

COSINE, PEARSON, JACCARD, MANHATTAN, EUCLIDEAN = range(5)
OFFSET, SCALE = range(2)  # The columns of a table of terms, which has a row for each vector.
FLAT = 1e-5  # A variance under this share of the sum of squares is rounding error.
ZERO = np.float32(0)

Real = np.float32
Int = int | np.uint32


@inline
def shrunk(value: Real, shared: Real, shrink: Real) -> Real:
    return value * shared / (shared + shrink) if shrink else value


@kernel
def _over_all(
    measure: int, xy: Real, shared: Real, overlap: Real, own_offset: Real, own_scale: Real, offset: Real, scale: Real
) -> Real:
    """The similarity over every place. What a pair does not share comes from each vector's offset and scale."""
    if measure == COSINE:
        return (xy + (own_offset + offset)) * (own_scale * scale)
    if measure == PEARSON:
        return (xy - own_offset * offset) * (own_scale * scale)
    if measure == JACCARD:
        return shared / max(own_offset + offset - shared, ONE)
    if measure == MANHATTAN:
        return ONE / (ONE + max(own_offset + offset - overlap, ZERO))
    return np.float32(ONE / (ONE + np.sqrt(max(own_offset + offset - xy - xy, ZERO))))


@kernel
def _over_shared(measure: int, xy: Real, shared: Real, x: Real, y: Real, xx: Real, yy: Real, gap: Real) -> Real:
    """The similarity over the shared places alone, and 0 where it is undefined."""
    count, products, own_squares, squares = np.float64(shared), np.float64(xy), np.float64(xx), np.float64(yy)
    if count == 0:
        return ZERO
    if measure == MANHATTAN:
        return np.float32(1 / (1 + gap / count))
    if measure == EUCLIDEAN:
        return np.float32(1 / (1 + np.sqrt(max(own_squares + squares - 2 * products, 0) / count)))
    if measure == PEARSON:
        products, own_squares, squares = products - x / count * y, own_squares - x / count * x, squares - y / count * y
    is_defined = own_squares > FLAT * xx and squares > FLAT * yy
    return np.float32(products / np.sqrt(own_squares * squares)) if is_defined else ZERO


@inline
def of_pair(
    measure: int, skips: bool, sums: Floats, pair: Int, own_offset: Real, own_scale: Real, terms: Floats, other: Int
) -> Real:
    """The similarity before shrinkage."""
    xy, shared = sums[pair, XY], sums[pair, SHARED]
    if skips:
        x, y, xx, yy = sums[pair, X], sums[pair, Y], sums[pair, XX], sums[pair, YY]
        return _over_shared(measure, xy, shared, x, y, xx, yy, sums[pair, GAP])
    overlap = sums[pair, OVERLAP] if measure == MANHATTAN else ZERO
    return _over_all(measure, xy, shared, overlap, own_offset, own_scale, terms[other, OFFSET], terms[other, SCALE])


@kernel
def between(
    measure: int, skips: bool, shrink: float, offsets: Ints, others: Ints, sums: Floats, own: Floats, terms: Floats
) -> Floats:
    """The similarity of each pair of `pairs.sum_pairs`, given the terms of the rows and of the others."""
    values, damping = np.empty(len(others), np.float32), np.float32(shrink)
    for row in range(len(own)):
        offset, scale = own[row, OFFSET], own[row, SCALE]
        for pair in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            value = of_pair(measure, skips, sums, pair, offset, scale, terms, np.uint32(others[pair]))
            values[pair] = shrunk(value, sums[pair, SHARED], damping)
    return values


@kernel
def totals(vectors: Ints, values: Floats, size: int) -> Floats:
    """Shape (size, 4): the count, Σz, Σz² and Σ|z| of the values z that belong to each vector."""
    table = np.zeros((size, 4))
    for at in range(len(values)):
        vector, z = np.uint32(vectors[at]), np.float64(values[at])
        table[vector, 0] += 1
        table[vector, 1] += z
        table[vector, 2] += z * z
        table[vector, 3] += abs(z)
    return table
