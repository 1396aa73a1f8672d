"""`profile @ weights`, where a profile is one number for each entry of a history."""

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.kernels.jit import kernel


@kernel
def add_sparse(
    table: Floats, indptr: Ints, items: Ints, profile: Floats, starts: Ints, targets: Ints, weights: Floats
) -> None:
    """Add to each row of `table` its history's profile times CSR weights. Items past their last row add nothing."""
    for row in range(len(table)):
        line = table[row]
        for at in range(indptr[row], indptr[row + 1]):
            if (scale := profile[at]) != 0 and items[at] < len(starts) - 1:
                for link in range(np.uint64(starts[items[at]]), np.uint64(starts[items[at] + 1])):
                    line[np.uint32(targets[link])] += scale * weights[link]


@kernel
def add_dense(table: Floats, indptr: Ints, items: Ints, profile: Floats, weights: Floats) -> None:
    """The same for dense weights, which may cover only the first items."""
    for row in range(len(table)):
        line = table[row]
        for at in range(indptr[row], indptr[row + 1]):
            if (scale := profile[at]) != 0 and items[at] < len(weights):
                source = weights[items[at]]
                for item in range(len(source)):
                    line[item] += scale * source[item]
