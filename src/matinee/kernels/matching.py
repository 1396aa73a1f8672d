"""Matching histories to items through their features, with nothing held in items squared."""

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.kernels.jit import kernel
from matinee.kernels.sparse import Sparse


@kernel
def add_matches(table: Floats, profiles: Sparse, features: Sparse, postings: Sparse) -> None:
    """`table += profiles @ features @ postings`, for the items that `table` has. Postings are sorted by item."""
    (indptr, items, profile), (starts, owned, values), (firsts, holders, weights) = profiles, features, postings
    taste = np.zeros(len(firsts) - 1, np.float32)
    for row in range(len(table)):
        line = table[row]
        for at in range(indptr[row], indptr[row + 1]):
            for link in range(np.uint64(starts[items[at]]), np.uint64(starts[items[at] + 1])):
                taste[np.uint32(owned[link])] += profile[at] * values[link]
        for at in range(indptr[row], indptr[row + 1]):  # The same walk spends each feature once, and clears it.
            for link in range(np.uint64(starts[items[at]]), np.uint64(starts[items[at] + 1])):
                feature = np.uint32(owned[link])
                scale, taste[feature] = taste[feature], 0
                held, stop = np.uint64(firsts[feature]), np.uint64(firsts[feature + 1])
                if scale != 0:
                    if holders[stop - np.uint64(1)] >= len(line):
                        stop = held + np.uint64(np.searchsorted(holders[held:stop], len(line)))
                    for posting in range(held, stop):
                        line[np.uint32(holders[posting])] += scale * weights[posting]


@kernel
def best_matches(profiles: Sparse, lists: Ints, cited: Ints, features: Sparse, worth: Floats) -> Ints:
    """For each item of each profile's list, its feature that adds most to `profiles @ features @ features.T`, each
    feature's part multiplied by its `worth`; -1 where none adds anything. Where `cited` is not -1, that item must have
    it too.
    """
    (indptr, items, profile), (starts, owned, values) = profiles, features
    best, taste = np.full(lists.shape, -1, np.int32), np.zeros(len(worth), np.float32)
    for row, targets in enumerate(lists):
        for at in range(indptr[row], indptr[row + 1]):
            for link in range(np.uint64(starts[items[at]]), np.uint64(starts[items[at] + 1])):
                taste[np.uint32(owned[link])] += profile[at] * values[link]
        for place, target in enumerate(targets):
            most, other = np.float32(0), cited[row, place]
            for link in range(starts[target], starts[target + 1]):
                gain = values[link] * taste[owned[link]] * worth[owned[link]]
                if gain > most and (other < 0 or owned[link] in owned[starts[other] : starts[other + 1]]):
                    best[row, place], most = owned[link], gain
        taste[:] = 0
    return best
