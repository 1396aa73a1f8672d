"""The ways of weighing a history's entries."""

import numpy as np

from matinee.arrays import Floats
from matinee.data.histories import Histories
from matinee.kernels.blending import weigh_views

VIEWS = ("all", "average", "likes", "favorites", "lately", "recent", "last", "sequence", "taste")
GRADED, ORDERED = VIEWS[2:4], VIEWS[4:8]  # These mean nothing in a log of bare pairs, and in one without times.
MEMORIES = (12, 4, 1)  # For `lately`, `recent` and `last`, how many entries back the weight has fallen to 1/e.

_FADING = np.exp(-np.arange(4 * max(MEMORIES) + 1) / np.array(MEMORIES)[:, None], dtype=np.float32)
_FADING[_FADING < 0.02] = 0  # So that old entries cost nothing.


def weigh(histories: Histories, taste: Floats | None = None) -> Floats:
    """Shape (views, entries). `taste` is each entry's share of the taste that its row stands for; else all alike."""
    unordered = np.zeros(len(histories), np.bool_) if histories.unordered is None else histories.unordered
    views = weigh_views(histories.indptr, histories.strength, unordered, _FADING)
    if taste is not None:
        views[-1] = taste
    return views
