"""The sums behind the baseline's biases."""

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.kernels.jit import kernel


@kernel
def user_biases(indptr: Ints, items: Ints, values: Floats, mean: float, item_bias: Floats, shrink: float) -> Floats:
    """Each row's mean of value - mean - item's bias, as if it had `shrink` more of zero. NaN is no value."""
    biases = np.empty(len(indptr) - 1, np.float32)
    for row in range(len(biases)):
        total, count = 0.0, shrink
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            if not np.isnan(values[at]):
                total, count = total + (values[at] - mean - item_bias[np.uint32(items[at])]), count + 1
        biases[row] = total / count
    return biases


@kernel
def item_sums(indptr: Ints, items: Ints, values: Floats, offsets: Floats, n_items: int) -> Floats:
    """Shape (items, 2): each item's sum of value - its row's offset, and how many values it has."""
    sums = np.zeros((n_items, 2))
    for row in range(len(offsets)):
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            if not np.isnan(values[at]):
                sums[np.uint32(items[at]), 0] += values[at] - offsets[row]
                sums[np.uint32(items[at]), 1] += 1
    return sums
