"""Which items two sets of rows share."""

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.kernels.jit import kernel


@kernel
def within_runs(items: Ints, starts: Ints, stops: Ints, indptr: Ints, sought: Ints, n_items: int) -> Mask:
    """For each entry of row r of `sought`, whether it is among `items[starts[r] : stops[r]]`. A -1 never is."""
    found = np.zeros(len(sought), np.bool_)
    held_by = np.full(n_items, -1, np.int32)
    for row in range(len(starts)):
        for at in range(starts[row], stops[row]):
            held_by[items[at]] = row
        for at in range(indptr[row], indptr[row + 1]):
            found[at] = sought[at] >= 0 and held_by[sought[at]] == row
    return found


@kernel
def look_up(lists: Ints, values: Floats, sought: Ints, n_items: int) -> Floats:
    """For each entry of row r of `sought`, the value of its place in row r of `lists`, or 0. A -1 is in none."""
    found, line = np.empty(sought.shape, np.float32), np.zeros(n_items + 1, np.float32)
    for row in range(len(lists)):
        for place, item in enumerate(lists[row]):
            line[item] = values[place] * (item >= 0)
        for place, item in enumerate(sought[row]):
            found[row, place] = line[item]
        for item in lists[row]:
            line[item] = 0
    return found
