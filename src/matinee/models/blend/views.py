"""The ways of weighing a history's entries."""

import numpy as np

from matinee.arrays import Floats
from matinee.data.histories import Histories

VIEWS = ("all", "average", "likes", "favorites", "lately", "recent", "last", "taste")
GRADED, ORDERED = VIEWS[2:4], VIEWS[4:7]  # These mean nothing in a log of bare pairs, and in one without times.
MEMORIES = (12, 4, 1)  # For each ordered view, how many entries back the weight has fallen to 1/e.
TYPICAL_STRENGTH, TYPICAL_ENTRIES = 1.0, 3  # A history's mean strength is shrunk toward that of a plain like.

_FADING = np.exp(-np.arange(4 * max(MEMORIES) + 1) / np.array(MEMORIES)[:, None], dtype=np.float32)
_FADING[_FADING < 0.02] = 0  # So that old entries cost nothing.
_MASSES = np.concatenate([np.ones((len(MEMORIES), 1), np.float32), _FADING.cumsum(axis=1)], axis=1) ** 0.5


def weigh(histories: Histories, taste: Floats | None = None) -> Floats:
    """Shape (views, entries). `taste` is each entry's share of the taste that its row stands for; else all are equal.

    In a history without an order, the ordered views are their average over all orders.
    """
    lengths, rows, strength = histories.lengths, histories.row_indices, histories.strength
    length, later = lengths[rows], histories.indptr[1:][rows] - np.arange(1, len(rows) + 1)
    sums = np.bincount(rows, strength, len(lengths))
    means = (sums + TYPICAL_ENTRIES * TYPICAL_STRENGTH) / (lengths + TYPICAL_ENTRIES)
    views, masses = np.empty((len(VIEWS), len(rows)), np.float32), _MASSES.take(length, axis=1, mode="clip")
    views[1] = 1 / length
    views[0] = np.sqrt(views[1])
    views[2] = views[0] * (strength >= 1)
    views[3] = views[0] * (strength - means[rows])
    views[4:7] = _FADING.take(later, axis=1, mode="clip") / masses
    if histories.unordered is not None:
        np.copyto(views[4:7], masses * views[1], where=histories.unordered[rows])
    views[7] = views[1] if taste is None else taste
    return views
