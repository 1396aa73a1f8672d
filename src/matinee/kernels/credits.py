"""What each entry of one history adds to each item of one list.

A `between` kernel gives shape (sources, targets) for one layout of item-to-item weights, where targets are few. Items
past the weights give and get nothing. Scales may be empty, for none.
"""

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.kernels.jit import kernel
from matinee.kernels.sparse import Sparse


@kernel
def dense_between(weights: Floats, scales: Floats, sources: Ints, targets: Ints) -> Floats:
    table = np.zeros((len(sources), len(targets)), np.float32)
    for row, source in enumerate(sources):
        if source < len(weights):
            scale = scales[source] if len(scales) else np.float32(1)
            for at, target in enumerate(targets):
                if target < len(weights):
                    table[row, at] = scale * weights[source, target]
    return table


@kernel
def links_between(links: Sparse, scales: Floats, size: int, sources: Ints, targets: Ints) -> Floats:
    (starts, columns, values), table = links, np.zeros((len(sources), len(targets)), np.float32)
    is_target = np.zeros(size, np.bool_)
    for target in targets:
        if target < size:
            is_target[target] = True
    for row, source in enumerate(sources):
        if source < len(starts) - 1:
            scale = scales[source] if len(scales) else np.float32(1)
            for link in range(np.uint64(starts[source]), np.uint64(starts[source + 1])):
                if is_target[np.uint32(columns[link])]:
                    for at in range(len(targets)):
                        table[row, at] += scale * values[link] * (targets[at] == columns[link])
    return table


@kernel
def vectors_between(points: Floats, lift: Floats, sources: Ints, targets: Ints) -> Floats:
    table = np.zeros((len(sources), len(targets)), np.float32)
    for row, source in enumerate(sources):
        for at, target in enumerate(targets):
            if source < len(points) and target < len(points):
                total = np.float32(0)
                for axis in range(points.shape[1]):
                    total += points[source, axis] * points[target, axis]
                table[row, at] = total * lift[target] / lift[source] if len(lift) else total
    return table


@kernel
def matches_between(features: Sparse, width: int, sources: Ints, targets: Ints) -> Floats:
    """The weights are `features @ features.T`, for features of shape (items, width) that cover every item."""
    (starts, owned, values), slots, count = features, np.zeros(width, np.int32), 0
    for target in targets:
        for feature in owned[starts[target] : starts[target + 1]]:
            if slots[feature] == 0:
                count += 1
                slots[feature] = count
    wanted = np.zeros((count + 1, len(targets)), np.float32)
    for at, target in enumerate(targets):
        for link in range(starts[target], starts[target + 1]):
            wanted[slots[owned[link]], at] = values[link]
    table = np.zeros((len(sources), len(targets)), np.float32)
    for row, source in enumerate(sources):
        for link in range(np.uint64(starts[source]), np.uint64(starts[source + 1])):
            slot = slots[np.uint32(owned[link])]
            if slot:
                for at in range(len(targets)):
                    table[row, at] += values[link] * wanted[slot, at]
    return table


@kernel
def add_source(added: Floats, alike: Floats, between: Floats, profile: Floats, weight: float) -> None:
    """Add one source's `between` to both tables: times each entry's weight in `profile`, and times one `weight`."""
    for entry in range(len(profile)):
        for at in range(between.shape[1]):
            added[entry, at] += profile[entry] * between[entry, at]
            alike[entry, at] += np.float32(weight) * between[entry, at]
