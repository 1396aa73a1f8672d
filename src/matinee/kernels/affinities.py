"""How a history has taken to each feature of the catalog, such as a director or a word."""

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.kernels.jit import kernel
from matinee.kernels.sparse import Sparse


@kernel
def affinities(
    indptr: Ints, items: Ints, residuals: Floats, shares: Floats, features: Sparse, width: int, shrink: float
) -> tuple[Ints, Ints, Floats]:
    """Histories by features in CSR layout, with two values each, over the entries whose item has the feature at z.

    They are Σ z·residual / (Σ z² + shrink), over the residuals that are not NaN, and Σ z·share.
    """
    starts, columns, values = features
    room = 0
    for row in range(len(indptr) - 1):
        count = 0
        for at in range(indptr[row], indptr[row + 1]):
            count += starts[items[at] + 1] - starts[items[at]]
        room += min(count, width)
    offsets, found, table = (
        np.zeros(len(indptr), np.int64),
        np.empty(room + 1, np.int32),
        np.empty((room, 2), np.float32),
    )
    sums, filled = np.zeros((width, 4), np.float32), 0
    for row in range(len(indptr) - 1):
        for at in range(indptr[row], indptr[row + 1]):
            is_rated = not np.isnan(residuals[at])
            for link in range(np.uint64(starts[items[at]]), np.uint64(starts[items[at] + 1])):
                feature, z = np.uint32(columns[link]), values[link]
                found[filled] = feature
                filled += sums[feature, 3] == 0  # Kept only on the first touch.
                if is_rated:
                    sums[feature, 0] += z * residuals[at]
                    sums[feature, 1] += z * z
                sums[feature, 2] += z * shares[at]
                sums[feature, 3] = 1
        for place in range(offsets[row], filled):
            feature = np.uint32(found[place])
            table[place, 0], table[place, 1] = sums[feature, 0] / (sums[feature, 1] + shrink), sums[feature, 2]
            for column in range(4):
                sums[feature, column] = 0
        offsets[row + 1] = filled
    return offsets, found[:filled], table[:filled]


@kernel
def matches_by_group(
    offsets: Ints, found: Ints, table: Floats, rows: Ints, items: Ints, features: Sparse, groups: Ints, n_groups: int
) -> Floats:
    """Shape (pairs, 2, groups): a row's two `affinities` times an item's features, summed over each group of those.

    Equal `rows` should stand together, and an item of -1 has no features.
    """
    starts, columns, values = features
    sums, line = np.zeros((len(rows), 2, n_groups), np.float32), np.zeros((len(groups), 2), np.float32)
    for pair, row in enumerate(rows):
        if pair == 0 or row != rows[pair - 1]:
            for at in range(offsets[row], offsets[row + 1]):
                line[found[at], 0], line[found[at], 1] = table[at, 0], table[at, 1]
        if items[pair] >= 0:
            for link in range(starts[items[pair]], starts[items[pair] + 1]):
                for kind in range(2):
                    sums[pair, kind, groups[columns[link]]] += values[link] * line[columns[link], kind]
        if pair + 1 < len(rows) and row != rows[pair + 1]:
            for at in range(offsets[row], offsets[row + 1]):
                line[found[at], 0] = line[found[at], 1] = 0
    return sums
