"""The best few of each of many long rows.

A heap spends its time on branches that no processor can predict. Here a score and its position are packed in a *key*,
an integer that is lower the better they are. Finding the k-th is then counting, and the rest a sort; both use vectors.
"""

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.kernels.jit import inline, kernel
from matinee.kernels.sparse import Sparse
from matinee.kernels.top import Top

POSITIVE = np.finfo(np.float32).tiny
NOTHING = np.iinfo(np.int64).max


def keep_best(top: Top, rows: Sparse, own: Ints, floor: np.float32 = POSITIVE) -> None:
    """Merge each row's values from `floor` up into its list, leaving out its `own` column. Lists end sorted."""
    keys = _lowest_keys(top.items, top.scores, *rows, own, floor)
    keys.sort()
    unpack(keys, *top)


@inline
def _ordered(bits: np.int32) -> np.int32:
    """Makes a float's bits order as the float does, and undoes that."""
    return np.int32(bits ^ (bits >> 31 & 0x7FFFFFFF))


@inline
def pack(item: np.int32, score: np.float32) -> np.int64:
    return ~np.int64(_ordered(np.float32(score + np.float32(0)).view(np.int32))) << 32 | item  # Adding makes -0 a 0.


@inline
def score_of(key: np.int64) -> np.float32:
    return np.int32(_ordered(np.int32(~key >> 32))).view(np.float32) if key < NOTHING else np.float32(-np.inf)


@kernel
def narrow(keys: Ints, fewest: int, most: int) -> int:
    """Move from `fewest` to `most` of the lowest keys to the front, and return how many. No two may be equal."""
    low, high, count, cycle = -NOTHING, NOTHING - 1, 0, 1
    for at in range(len(keys)):
        count += keys[at] < NOTHING
    while cycle < len(keys):
        cycle *= 2
    for turn in range(cycle):  # Quickselect by counting. The golden ratio spreads its pivots, even over sorted keys.
        if count <= most:
            break
        pick = turn * (int(0.618 * cycle) | 1) & (cycle - 1)
        if pick < len(keys) and low < keys[pick] <= high:
            pivot, within = keys[pick], 0
            for at in range(len(keys)):
                within += keys[at] <= pivot
            low, high, count = (pivot, high, count) if within < fewest else (low, pivot, within)
    kept = np.uint64(0)
    for at in range(len(keys)):
        key = keys[kept] = keys[at]
        kept += np.uint64(key <= high)
    return count


@kernel
def _lowest_keys(
    items: Ints, scores: Floats, indptr: Ints, columns: Ints, values: Floats, own: Ints, floor: np.float32
) -> Ints:
    k, longest = items.shape[1], 0
    for row in range(len(own)):
        longest = max(longest, indptr[row + 1] - indptr[row])
    lowest, keys = np.empty((len(own), k), np.int64), np.empty(k + longest, np.int64)
    for row in range(len(own)):
        others, line, new = columns[indptr[row] : indptr[row + 1]], values[indptr[row] : indptr[row + 1]], keys[k:]
        itself = own[row]
        for at in range(k):
            keys[at] = pack(items[row, at], scores[row, at]) if items[row, at] >= 0 else NOTHING
        for at in range(len(line)):
            key = pack(others[at], line[at])
            new[at] = key if (line[at] >= floor) & (others[at] != itself) else NOTHING
        count = narrow(keys[: k + len(line)], k, 3 * k)  # Roughly first, so that the last steps count few keys.
        count = narrow(keys[:count], k, k)
        for at in range(k):
            lowest[row, at] = keys[at] if at < count else NOTHING
    return lowest


@kernel
def unpack(keys: Ints, items: Ints, scores: Floats) -> None:
    for row in range(len(items)):
        for at in range(items.shape[1]):
            items[row, at], scores[row, at] = np.int32(keys[row, at]), score_of(keys[row, at])
