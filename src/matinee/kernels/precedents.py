"""Finding the stretches of a log that resemble the end of a history."""

from typing import NamedTuple

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.kernels.jit import inline, kernel
from matinee.kernels.sparse import Sparse
from matinee.kernels.top import offer
from matinee.kernels.vectors import prefetch_entry

AHEAD = 6  # Places between a prefetch and its use.


class Index(NamedTuple):
    """Histories laid end to end in `entries`. Item i stands at `places[starts[i] : starts[i + 1]]`."""

    entries: Ints
    starts: Ints
    places: Ints
    before: Ints  # For each of `places`, how many entries of its history to read before it,
    after: Ints  # and after it.


@inline
def _found_around(at: int, index: Index, marks: Floats, nearness: Floats) -> np.float32:
    entries, _, places, before, after = index
    middle, later = len(nearness) // 2, places[min(at + AHEAD, len(places) - 1)]
    for gap in (-middle, middle // 3, middle):
        prefetch_entry(entries, later + gap)
    first, nearest, found = np.uint64(places[at] - before[at]), np.uint64(middle - before[at]), np.float32(0)
    for step in range(np.uint64(before[at] + after[at] + 1)):
        found += marks[np.uint32(entries[first + step])] * nearness[nearest + step]
    return found


@kernel
def add_precedent_votes(
    table: Floats, profiles: Sparse, index: Index, fading: Floats, anchors: Floats, nearness: Floats, votes: Floats,
    doubt: float, k: int,
) -> None:  # fmt: skip
    """Let the `k` places that are most like the end of each history vote for the entries around them.

    A history's entries count by `fading`, from the last one back. The places tried are those of its last few items,
    which count by `anchors`. A place's likeness is the share of the fading that is found around it, each entry times
    the `nearness` for its gap, and its say is the cube of that. `nearness` and `votes` have a gap of 0 in the middle.
    An item gains the root of its votes over all the say plus `doubt`, times the sum of the profile.
    """
    (indptr, items, profile), (entries, starts, places, before, after) = profiles, index
    marks, middle = np.zeros(len(starts) - 1, np.float32), len(votes) // 2
    best, says, met = np.empty(k, np.int32), np.empty(k, np.float32), np.empty(k * len(votes) + 1, np.int32)
    for row in range(len(table)):
        scale, mass = profile[indptr[row] : indptr[row + 1]].sum(), np.float32(0)
        if scale == 0:
            continue
        latest = items[indptr[row] : indptr[row + 1]][::-1][: len(fading)]
        for lag, item in enumerate(latest):
            if item < len(marks):
                marks[item], mass = fading[lag], mass + fading[lag]
        best[:], says[:] = -1, 0
        for lag in range(min(len(anchors), len(latest))):
            if latest[lag] < len(marks):
                for at in range(starts[latest[lag]], starts[latest[lag] + 1]):
                    say = anchors[lag] * (_found_around(at, index, marks, nearness) / mass) ** 3
                    if say >= says[0]:
                        offer(best, says, at, say)
        for item in latest:
            if item < len(marks):
                marks[item] = 0
        count = 0
        for slot in range(k):
            if best[slot] >= 0:
                for gap in range(-np.int64(before[best[slot]]), np.int64(after[best[slot]]) + 1):
                    other, vote = np.uint32(entries[places[best[slot]] + gap]), says[slot] * votes[middle + gap]
                    met[count] = other
                    count += marks[other] == 0 and vote > 0
                    marks[other] += vote
        share = np.float32(1 / (says.sum() + doubt))
        for item in met[:count]:
            table[row, item] += scale * np.sqrt(marks[item] * share)
            marks[item] = 0
