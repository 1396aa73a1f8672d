"""Putting the parts of each series in order within lists."""

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.kernels.jit import kernel


@kernel
def arrange(
    items: Ints, indptr: Ints, seen: Ints, strength: Floats, series_of: Ints, place_of: Ints, window: int
) -> tuple[Ints, Ints, Ints]:
    """Rearrange lists of shape (rows, depth), padded with -1, for histories in CSR layout.

    Returns, for each new slot, the old slot of its item and that of its score; and for each row, how many items stand
    before those of a series with a dislike and no like. Within each `window` of slots, the unseen parts of a series
    trade slots so as to be in order.
    """
    rows, depth = items.shape
    sources, slots = np.empty((rows, depth), np.int64), np.empty((rows, depth), np.int64)
    kept = np.zeros(rows, np.int64)
    keys, series = np.empty(depth, np.int64), np.empty(depth, np.int64)
    for row in range(rows):
        entries = np.array([at for at in range(indptr[row], indptr[row + 1]) if series_of[seen[at]] >= 0])
        for slot in range(depth):
            item = items[row, slot]
            series[slot] = series_of[item] if item >= 0 else -1
            is_liked = is_disliked = False
            if series[slot] >= 0:
                for at in entries:
                    if seen[at] == item:  # Asked for again, so it stands on its own.
                        series[slot], is_liked = -1, True
                        break
                    if series_of[seen[at]] == series[slot]:
                        is_liked |= bool(strength[at] >= 1)
                        is_disliked |= bool(strength[at] <= -1)
            keys[slot] = 2 if item < 0 else 1 if is_disliked and not is_liked else 0
            kept[row] += keys[slot] == 0
        filled, order = 0, sources[row]
        for key in range(3):
            for slot in range(depth):
                if keys[slot] == key:
                    order[filled] = slots[row, filled] = slot
                    filled += 1
        for a in range(depth):  # A selection sort among the slots of each series.
            if series[order[a]] >= 0:
                for b in range(a + 1, min(depth, (a // window + 1) * window)):
                    first, second = order[a], order[b]
                    if series[first] == series[second] and place_of[items[row, second]] < place_of[items[row, first]]:
                        order[a], order[b] = second, first
    return sources, slots, kept
