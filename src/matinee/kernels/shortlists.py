"""Lists from short runs of scored candidates."""

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.kernels.jit import kernel
from matinee.kernels.top import finish, offer


@kernel
def top_of_runs(
    indptr: Ints, candidates: Ints, values: Floats, allowed: Mask, skip_indptr: Ints, skipped: Ints,
    items: Ints, scores: Floats,
) -> None:  # fmt: skip
    """Fill each row's blank list from its run of candidates, leaving out its run of `skipped`."""
    is_open = allowed.copy()
    for row in range(len(items)):
        barred = skipped[skip_indptr[row] : skip_indptr[row + 1]]
        for item in barred:
            is_open[item] = False
        for at in range(indptr[row], indptr[row + 1]):
            if is_open[candidates[at]]:
                offer(items[row], scores[row], candidates[at], values[at])
        finish(items[row], scores[row])
        for item in barred:
            is_open[item] = allowed[item]


@kernel
def fill_up(rows: Ints, more: Ints, more_scores: Floats, n_items: int, items: Ints, scores: Floats) -> None:
    """Fill the empty places of list `rows[r]` with the items of `more[r]` that it lacks."""
    listed_by = np.full(n_items, -1, np.int32)
    for nth, row in enumerate(rows):
        filled = 0
        while filled < items.shape[1] and items[row, filled] >= 0:
            listed_by[items[row, filled]], filled = row, filled + 1
        for at, item in enumerate(more[nth]):
            if filled < items.shape[1] and item >= 0 and listed_by[item] != row:
                items[row, filled], scores[row, filled], filled = item, more_scores[nth, at], filled + 1
