"""From the sums of `pairs.sum_pairs` to similarities. `models.similarity.Measure` has the formulas in words."""

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.kernels.jit import inline, kernel
from matinee.kernels.pairs import GAP, ONE, OVERLAP, SHARED, XX, XY, YY, X, Y

COSINE, PEARSON, JACCARD, MANHATTAN, EUCLIDEAN = range(5)
FLAT = 1e-5  # A variance under this share of the sum of squares is rounding error.


@inline
def _fill(
    values: Floats, measure: int, shrink: float, offsets: Ints, others: Ints, sums: Floats, own: Floats, terms: Floats
) -> None:
    damping, zero = np.float32(shrink), np.float32(0)
    for row in range(len(own)):
        own_offset, own_scale = own[row, 0], own[row, 1]
        for pair in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            other, shared = np.uint32(others[pair]), sums[pair, SHARED]
            offset, scale = terms[other, 0], terms[other, 1]
            if measure == COSINE:
                value = (sums[pair, XY] + (own_offset + offset)) * (own_scale * scale)
            elif measure == PEARSON:
                value = (sums[pair, XY] - own_offset * offset) * (own_scale * scale)
            elif measure == JACCARD:
                value = shared / max(own_offset + offset - shared, ONE)
            elif measure == MANHATTAN:
                value = ONE / (ONE + max(own_offset + offset - sums[pair, OVERLAP], zero))
            else:
                value = ONE / (ONE + np.sqrt(max(own_offset + offset - sums[pair, XY] - sums[pair, XY], zero)))
            values[pair] = value * shared / (shared + damping) if shrink else value


@kernel
def over_all(
    measure: int, shrink: float, offsets: Ints, others: Ints, sums: Floats, own_terms: Floats, terms: Floats
) -> Floats:
    """Similarities over every place. What a pair does not share comes from each vector's offset and scale."""
    values = np.empty(len(others), np.float32)
    if measure == COSINE:  # With the default measure as a constant, the loop is compiled without the others.
        _fill(values, COSINE, shrink, offsets, others, sums, own_terms, terms)
    else:
        _fill(values, measure, shrink, offsets, others, sums, own_terms, terms)
    return values


@kernel
def over_shared(measure: int, shrink: float, sums: Floats) -> Floats:
    """Similarities over the shared places alone, and 0 where they are undefined."""
    values = np.zeros(len(sums), np.float32)
    for pair in range(len(sums)):
        shared = np.float64(sums[pair, SHARED])
        if shared == 0:
            continue
        xy, xx, yy = np.float64(sums[pair, XY]), np.float64(sums[pair, XX]), np.float64(sums[pair, YY])
        if measure == MANHATTAN:
            value = 1 / (1 + sums[pair, GAP] / shared)
        elif measure == EUCLIDEAN:
            value = 1 / (1 + np.sqrt(max(xx + yy - 2 * xy, 0) / shared))
        else:
            if measure == PEARSON:
                x, y = np.float64(sums[pair, X]), np.float64(sums[pair, Y])
                xy, xx, yy = xy - x * y / shared, xx - x * x / shared, yy - y * y / shared
            value = xy / np.sqrt(xx * yy) if xx > FLAT * sums[pair, XX] and yy > FLAT * sums[pair, YY] else 0.0
        values[pair] = value * shared / (shared + shrink)
    return values
