"""`profiles @ weights` at a few candidates a history, for each layout of item-to-item weights.

`candidates` has shape (histories, candidates), and so has each result. Items past the weights give and get nothing.
"""

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.kernels.jit import kernel
from matinee.kernels.sparse import Sparse


@kernel
def dense_at(profiles: Sparse, candidates: Ints, weights: Floats) -> Floats:
    (indptr, items, profile), sums = profiles, np.zeros(candidates.shape, np.float32)
    for row in range(len(candidates)):
        for at in range(indptr[row], indptr[row + 1]):
            if profile[at] != 0 and items[at] < len(weights):
                line, scale = weights[items[at]], profile[at]
                for slot in range(candidates.shape[1]):
                    if candidates[row, slot] < len(line):
                        sums[row, slot] += scale * line[np.uint32(candidates[row, slot])]
    return sums


@kernel
def links_at(profiles: Sparse, candidates: Ints, links: Sparse, size: int) -> Floats:
    (indptr, items, profile), (starts, targets, weights) = profiles, links
    sums, line = np.zeros(candidates.shape, np.float32), np.empty(size, np.float32)
    for row in range(len(candidates)):
        for item in candidates[row]:  # The rest of the line is written to but never read, so it needs no clearing.
            if item < size:
                line[item] = 0
        for at in range(indptr[row], indptr[row + 1]):
            if profile[at] != 0 and items[at] < len(starts) - 1:
                scale = profile[at]
                for link in range(np.uint64(starts[items[at]]), np.uint64(starts[items[at] + 1])):
                    line[np.uint32(targets[link])] += scale * weights[link]
        for slot, item in enumerate(candidates[row]):
            if item < size:
                sums[row, slot] = line[item]
    return sums


@kernel
def vectors_at(vectors: Floats, candidates: Ints, points: Floats) -> Floats:
    """The product of each history's vector with the points of its candidates."""
    sums = np.zeros(candidates.shape, np.float32)
    for row in range(len(candidates)):
        for slot, item in enumerate(candidates[row]):
            if item < len(points):
                total = np.float32(0)
                for axis in range(points.shape[1]):
                    total += vectors[row, axis] * points[item, axis]
                sums[row, slot] = total
    return sums


@kernel
def matches_at(profiles: Sparse, candidates: Ints, features: Sparse, width: int) -> Floats:
    """The weights are `features @ features.T`, for features of shape (items, width) that cover every item."""
    (indptr, items, profile), (starts, owned, values) = profiles, features
    sums, wanted = np.zeros(candidates.shape, np.float32), np.zeros(width, np.float32)
    for row in range(len(candidates)):
        for at in range(indptr[row], indptr[row + 1]):
            for link in range(np.uint64(starts[items[at]]), np.uint64(starts[items[at] + 1])):
                wanted[np.uint32(owned[link])] += profile[at] * values[link]
        for slot, item in enumerate(candidates[row]):
            total = np.float32(0)
            for link in range(np.uint64(starts[item]), np.uint64(starts[item + 1])):
                total += wanted[np.uint32(owned[link])] * values[link]
            sums[row, slot] = total
        for item in items[indptr[row] : indptr[row + 1]]:
            for link in range(np.uint64(starts[item]), np.uint64(starts[item + 1])):
                wanted[np.uint32(owned[link])] = 0
    return sums
