"""What each entry of a history adds to each item of that history's list.

A `between` kernel gives shape (entries, places) for one layout of item-to-item weights. `lists` has shape (histories,
places), with few places. Items past the weights give and get nothing. Scales may be empty, for none.
"""

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.kernels.jit import kernel
from matinee.kernels.sparse import Sparse


@kernel
def dense_between(weights: Floats, scales: Floats, indptr: Ints, items: Ints, lists: Ints) -> Floats:
    table = np.zeros((len(items), lists.shape[1]), np.float32)
    for row, targets in enumerate(lists):
        for entry in range(indptr[row], indptr[row + 1]):
            source = items[entry]
            if source < len(weights):
                scale = scales[source] if len(scales) else np.float32(1)
                for place, target in enumerate(targets):
                    if target < len(weights):
                        table[entry, place] = scale * weights[source, target]
    return table


@kernel
def links_between(links: Sparse, scales: Floats, size: int, indptr: Ints, items: Ints, lists: Ints) -> Floats:
    (starts, columns, values), table = links, np.zeros((len(items), lists.shape[1]), np.float32)
    is_target = np.zeros(size + 1, np.bool_)
    for row, targets in enumerate(lists):
        for target in targets:
            is_target[min(target, size)] = True
        for entry in range(indptr[row], indptr[row + 1]):
            source = items[entry]
            if source < len(starts) - 1:
                scale = scales[source] if len(scales) else np.float32(1)
                for link in range(np.uint64(starts[source]), np.uint64(starts[source + 1])):
                    if is_target[np.uint32(columns[link])]:
                        for place in range(len(targets)):
                            table[entry, place] += scale * values[link] * (targets[place] == columns[link])
        for target in targets:
            is_target[min(target, size)] = False
    return table


@kernel
def vectors_between(points: Floats, lift: Floats, indptr: Ints, items: Ints, lists: Ints) -> Floats:
    table = np.zeros((len(items), lists.shape[1]), np.float32)
    for row, targets in enumerate(lists):
        for entry in range(indptr[row], indptr[row + 1]):
            source = np.uint32(items[entry])
            for place in range(len(targets)):
                target = np.uint32(targets[place])
                if source < len(points) and target < len(points):
                    total = np.float32(0)
                    for axis in range(points.shape[1]):
                        total += points[source, axis] * points[target, axis]
                    table[entry, place] = total * lift[target] / lift[source] if len(lift) else total
    return table


@kernel
def matches_between(features: Sparse, width: int, indptr: Ints, items: Ints, lists: Ints) -> Floats:
    """The weights are `features @ features.T`, for features of shape (items, width) that cover every item."""
    (starts, owned, values), slots = features, np.zeros(width, np.int32)
    table = np.zeros((len(items), lists.shape[1]), np.float32)
    for row, targets in enumerate(lists):
        count = 0
        for target in targets:
            for feature in owned[starts[target] : starts[target + 1]]:
                if slots[feature] == 0:
                    count += 1
                    slots[feature] = count
        wanted = np.zeros((count + 1, len(targets)), np.float32)
        for place, target in enumerate(targets):
            for link in range(starts[target], starts[target + 1]):
                wanted[slots[owned[link]], place] = values[link]
        for entry in range(indptr[row], indptr[row + 1]):
            for link in range(np.uint64(starts[items[entry]]), np.uint64(starts[items[entry] + 1])):
                slot = slots[np.uint32(owned[link])]
                if slot:
                    for place in range(len(targets)):
                        table[entry, place] += values[link] * wanted[slot, place]
        for target in targets:
            for feature in owned[starts[target] : starts[target + 1]]:
                slots[feature] = 0
    return table


@kernel
def add_source(added: Floats, alike: Floats, between: Floats, profile: Floats, weight: float) -> None:
    """Add one source's `between` to both tables: times each entry's weight in `profile`, and times one `weight`."""
    for entry in range(len(profile)):
        for at in range(between.shape[1]):
            added[entry, at] += profile[entry] * between[entry, at]
            alike[entry, at] += np.float32(weight) * between[entry, at]


@kernel
def two_largest(indptr: Ints, credits: Floats, is_citable: Mask) -> tuple[Ints, Floats]:
    """Shape (2, histories, places): the citable entries with the largest positive credits, or -1; and the credits."""
    shape = 2, len(indptr) - 1, credits.shape[1]
    entries, largest = np.full(shape, -1, np.int64), np.zeros(shape, np.float32)
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            for place in range(credits.shape[1] * is_citable[entry]):
                credit = credits[entry, place]
                if credit > largest[0, row, place]:
                    entries[1, row, place], largest[1, row, place] = entries[0, row, place], largest[0, row, place]
                    entries[0, row, place], largest[0, row, place] = entry, credit
                elif credit > largest[1, row, place]:
                    entries[1, row, place], largest[1, row, place] = entry, credit
    return entries, largest
