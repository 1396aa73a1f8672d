"""The ways of weighing a history's entries, and where its length lies among the lengths that have weights."""

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.data.histories import Histories

VIEWS = ("all", "average", "likes", "favorites", "lately", "recent", "last")
ORDERED = VIEWS[4:]  # These mean nothing where a log has no times.
MEMORIES = (12, 4, 1)  # For each of those, how many entries back the weight has fallen to 1/e.
KNOTS = (0, 1, 8, 64, 512)  # Lengths of history. Between two of them, weights are interpolated.
TYPICAL_STRENGTH, TYPICAL_ENTRIES = 1.0, 3  # A history's mean strength is shrunk toward that of a plain like.

_FADING = np.exp(-np.arange(4 * max(MEMORIES) + 1) / np.array(MEMORIES)[:, None], dtype=np.float32)
_FADING[_FADING < 0.02] = 0  # So that old entries cost nothing.
_NORMS = np.concatenate([np.ones((len(MEMORIES), 1), np.float32), _FADING.cumsum(axis=1) ** -0.5], axis=1)
_SHARES = np.column_stack(
    [np.interp(np.log1p(np.arange(KNOTS[-1] + 1)), np.log1p(KNOTS), knot) for knot in np.eye(len(KNOTS))]
).astype(np.float32)


def welcomed(histories: Histories) -> Histories:
    """What the signals may see. A dislike is not even a step in time, so that it cannot lift anything."""
    return histories.where(histories.welcome)


def knot_shares(lengths: Ints) -> Floats:
    """For each length (a row), the share of each knot's weights."""
    return _SHARES.take(lengths, axis=0, mode="clip")


def weigh(histories: Histories) -> Floats:
    """The weight of each entry (a column) in each of `VIEWS`."""
    lengths, owners, strength = histories.lengths, histories.owners, histories.strength
    length, later = lengths[owners], histories.indptr[1:][owners] - np.arange(1, len(owners) + 1)
    means = (np.bincount(owners, strength, len(lengths)) + TYPICAL_ENTRIES * TYPICAL_STRENGTH) / (
        lengths + TYPICAL_ENTRIES
    )
    views = np.empty((len(VIEWS), len(owners)), np.float32)
    views[1] = 1 / length
    views[0] = np.sqrt(views[1])
    views[2] = views[0] * (strength >= 1)
    views[3] = views[0] * (strength - means[owners])
    views[4:] = _FADING.take(later, axis=1, mode="clip") * _NORMS.take(length, axis=1, mode="clip")
    return views
