"""The best few of each of many long rows.

A heap spends its time on branches that no processor can predict. Here a score and its position become one integer
that is lower the better they are, so that finding the k-th is counting, and the rest is a sort; both use vectors.
"""

from collections.abc import Iterable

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
    _unpack(keys, *top)


def fill_from_pairs(top: Top, parts: Iterable[tuple[int, Sparse]], lift: Floats) -> None:
    """Fill blank lists from pairs that each come once, in rows from some first one on, with positive values.

    Each side is offered to the other at the value times its own `lift`. The lists end in no order.
    """
    size, k = top.items.shape
    keys, counts, floors = np.empty((size, k + k // 2 + 8), np.int64), np.zeros(size, np.int64), np.full(size, POSITIVE)
    for first, rows in parts:
        _offer_both_ways(first, *rows, lift, keys, counts, floors, k)
    _cut_all(keys, counts, k)
    _unpack(keys, *top)


@inline
def _ordered(bits: np.int32) -> np.int32:
    """Makes a float's bits order as the float does, and undoes that."""
    return np.int32(bits ^ (bits >> 31 & 0x7FFFFFFF))


@inline
def _key(item: np.int32, score: np.float32) -> np.int64:
    return ~np.int64(_ordered(np.float32(score + np.float32(0)).view(np.int32))) << 32 | item  # Adding makes -0 a 0.


@inline
def _score(key: np.int64) -> np.float32:
    return np.int32(_ordered(np.int32(~key >> 32))).view(np.float32) if key < NOTHING else np.float32(-np.inf)


@kernel
def _narrow(keys: Ints, fewest: int, most: int) -> int:
    """Move from `fewest` to `most` of the lowest keys to the front, and return how many. No two may be equal."""
    low, high, count = NOTHING, -NOTHING, 0
    for at in range(len(keys)):
        low, high = min(low, keys[at]), max(high, keys[at] if keys[at] < NOTHING else -NOTHING)
        count += keys[at] < NOTHING
    while count > most and low < high:
        middle, within = (low & high) + ((low ^ high) >> 1), 0  # The mean, without overflow.
        for at in range(len(keys)):
            within += keys[at] <= middle
        low, high, count = (middle + 1, high, count) if within < fewest else (low, middle, within)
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
            keys[at] = _key(items[row, at], scores[row, at]) if items[row, at] >= 0 else NOTHING
        for at in range(len(line)):
            key = _key(others[at], line[at])
            new[at] = key if (line[at] >= floor) & (others[at] != itself) else NOTHING
        count = _narrow(keys[: k + len(line)], k, 3 * k)  # Roughly first, so that the last steps count few keys.
        count = _narrow(keys[:count], k, k)
        for at in range(k):
            lowest[row, at] = keys[at] if at < count else NOTHING
    return lowest


@kernel
def _offer_both_ways(
    first: int, indptr: Ints, columns: Ints, values: Floats,
    lift: Floats, keys: Ints, counts: Ints, floors: Floats, k: int,
) -> None:  # fmt: skip
    """Append to each row's `keys`. When they fill up, keep the best `k`, whose worst is the row's new floor."""
    for row in range(first, first + len(indptr) - 1):
        for at in range(np.uint64(indptr[row - first]), np.uint64(indptr[row - first + 1])):
            for to, item in ((np.uint32(row), np.uint32(columns[at])), (np.uint32(columns[at]), np.uint32(row))):
                score = values[at] * lift[item]
                if score >= floors[to]:
                    keys[to, np.uint64(counts[to])] = _key(np.int32(item), score)
                    counts[to] += 1
                    if counts[to] == keys.shape[1]:
                        counts[to] = _narrow(keys[to], k, k)
                        floors[to] = _score(np.int64(keys[to, :k].max()))


@kernel
def _cut_all(keys: Ints, counts: Ints, k: int) -> None:
    for row in range(len(keys)):
        for at in range(_narrow(keys[row, : counts[row]], k, k), k):
            keys[row, at] = NOTHING


@kernel
def _unpack(keys: Ints, items: Ints, scores: Floats) -> None:
    for row in range(len(items)):
        for at in range(items.shape[1]):
            items[row, at], scores[row, at] = np.int32(keys[row, at]), _score(keys[row, at])
