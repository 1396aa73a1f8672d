"""Putting the parts of each series in order within lists, and keeping any one series from crowding them."""

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.kernels.jit import inline, kernel

SEEN, LIKED, DISLIKED = 1, 2, 4  # The bits of a person's opinion of a series.


@kernel
def arrange(
    items: Ints, scores: Floats, sources: Ints, indptr: Ints, seen: Ints, strength: Floats,
    series_of: Ints, place_of: Ints, n_series: int, window: int, most: int, n: int,
) -> tuple[Ints, Floats, Ints, bool]:  # fmt: skip
    """The first `n` places of lists of shape (rows, depth), padded with -1, for histories in CSR layout.

    A series with a dislike and no like goes last. Each `window` of places takes the `most` earliest of the parts of a
    series that have come up so far, in order, and the others wait for the next. A score stays with its rank.
    The last result says whether deeper lists could change these.
    """
    (rows, depth), is_shallow = items.shape, False
    n = min(n, depth)
    new_items, new_scores = np.full((rows, n), -1, np.int32), np.full((rows, n), -np.inf, np.float32)
    new_sources, opinions = np.zeros((rows, n), np.int8), np.zeros(n_series, np.uint8)
    series, ranks = np.empty(depth, np.int64), np.empty(depth, np.int64)
    for row in range(rows):
        entries = slice(indptr[row], indptr[row + 1])
        wanted, listed = _disliked_last(
            items[row], seen[entries], strength[entries], series_of, opinions, series, ranks
        )
        parts, reach = ranks.copy(), 0  # For each place, the old rank of its item, where `ranks` has that of its score.
        for start in range(0, min(n, listed), window):
            stop = min(start + window, listed)
            reach = max(reach, _fill(series, ranks, parts, start, min(stop, wanted), wanted, most))
            is_shallow |= listed == depth and max(reach, start + window) > wanted
            for at in range(start, stop):
                for other in range(at + 1, max(stop, min(reach, wanted)) if series[parts[at]] >= 0 else 0):
                    is_earlier = place_of[items[row, parts[other]]] < place_of[items[row, parts[at]]]
                    if is_earlier and series[parts[other]] == series[parts[at]]:
                        parts[at], parts[other] = parts[other], parts[at]
        score = np.float32(np.inf)
        for at in range(min(n, listed)):
            new_scores[row, at] = score = min(score, scores[row, ranks[at]])
            new_items[row, at], new_sources[row, at] = items[row, parts[at]], sources[row, parts[at]]
    return new_items, new_scores, new_sources, is_shallow


@inline
def _disliked_last(
    items: Ints, seen: Ints, strength: Floats, series_of: Ints, opinions: Ints, series: Ints, ranks: Ints
) -> tuple[int, int]:
    """Fill in each item's `series`, and the new order of `ranks`. Returns how many are not disliked, and are listed."""
    for at, item in enumerate(seen):
        if series_of[item] >= 0:
            opinions[series_of[item]] |= SEEN | LIKED * (strength[at] >= 1) | DISLIKED * (strength[at] <= -1)
    listed = wanted = 0
    while listed < len(items) and items[listed] >= 0:
        one = series_of[items[listed]]
        is_repeat = one >= 0 and opinions[one] > 0 and items[listed] in seen  # Asked for again, it stands on its own.
        series[listed] = -1 if is_repeat else one
        listed += 1
    filled = 0
    for is_disliked in (False, True):
        wanted = filled
        for rank in range(listed):
            if (series[rank] >= 0 and opinions[series[rank]] == SEEN | DISLIKED) == is_disliked:
                ranks[filled] = rank
                filled += 1
    for item in seen:
        if series_of[item] >= 0:
            opinions[series_of[item]] = 0
    return wanted, listed


@inline
def _fill(series: Ints, ranks: Ints, parts: Ints, start: int, stop: int, wanted: int, most: int) -> int:
    """Move up to each place the first item whose series has room. Returns how far it looked, up to `wanted` + 1."""
    reach = 0
    for at in range(start, stop):
        found = at
        while found < wanted and series[ranks[found]] >= 0:
            count = 0
            for before in range(start, at):
                count += series[ranks[before]] == series[ranks[found]]
            if count < most:
                break
            found += 1
        reach = max(reach, found + 1)
        if found == wanted:
            break
        for later in range(found, at, -1):
            ranks[later], ranks[later - 1] = ranks[later - 1], ranks[later]
            parts[later], parts[later - 1] = parts[later - 1], parts[later]
    return reach
