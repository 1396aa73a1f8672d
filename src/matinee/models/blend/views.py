"""The ways of weighing a history's entries, and the cases of history that get weights of their own."""

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.data.histories import Histories

VIEWS = ("all", "average", "likes", "favorites", "lately", "recent", "last")
GRADED, ORDERED = VIEWS[2:4], VIEWS[4:]  # These mean nothing in a log of bare pairs, and in one without times.
MEMORIES = (12, 4, 1)  # For each ordered view, how many entries back the weight has fallen to 1/e.
KNOTS = (0, 1, 8, 64, 512)  # Lengths of history. Between two of them, weights are interpolated.
# Someone who has named three obscure films wants less of what is popular than someone who has named three hits.
CASES = (*(f"{length} entries" for length in KNOTS), "short and obscure", "long and obscure")
SHORT = 8  # The length at which those two count alike.
TYPICAL_STRENGTH, TYPICAL_ENTRIES = 1.0, 3  # A history's mean strength is shrunk toward that of a plain like.

_FADING = np.exp(-np.arange(4 * max(MEMORIES) + 1) / np.array(MEMORIES)[:, None], dtype=np.float32)
_FADING[_FADING < 0.02] = 0  # So that old entries cost nothing.
_NORMS = np.concatenate([np.ones((len(MEMORIES), 1), np.float32), _FADING.cumsum(axis=1) ** -0.5], axis=1)
_BEGINNERS = np.array([0, 1, 1, 1, 0.8, 0.6, 0.4, 0.2, 0], np.float32)  # By length.
_LENGTHS = np.arange(KNOTS[-1] + 1)
_SHARES = np.column_stack(
    [np.interp(np.log1p(_LENGTHS), np.log1p(KNOTS), knot) for knot in np.eye(len(KNOTS))]
    + [SHORT / (SHORT + _LENGTHS), _LENGTHS / (SHORT + _LENGTHS)]
).astype(np.float32)


def cases(histories: Histories, obscurity: Floats) -> Floats:
    """For each history (a row), the share that it takes of the weights of each of `CASES`."""
    lengths = histories.lengths
    shares = _SHARES.take(lengths, axis=0, mode="clip")
    totals = np.bincount(histories.row_indices, obscurity[histories.items], len(lengths))
    shares[:, len(KNOTS) :] *= (totals / np.maximum(lengths, 1))[:, None]
    return shares


def heed(lengths: Ints, eagerness: float) -> Floats:
    """How much the priors count. Someone who has given a few ratings expects to see them answered."""
    return 1 - np.float32(eagerness) * _BEGINNERS.take(lengths, mode="clip")


def weigh(histories: Histories) -> Floats:
    """The weight of each entry (a column) in each of `VIEWS`."""
    lengths, row_indices, strength = histories.lengths, histories.row_indices, histories.strength
    length, later = lengths[row_indices], histories.indptr[1:][row_indices] - np.arange(1, len(row_indices) + 1)
    means = (np.bincount(row_indices, strength, len(lengths)) + TYPICAL_ENTRIES * TYPICAL_STRENGTH) / (
        lengths + TYPICAL_ENTRIES
    )
    views = np.empty((len(VIEWS), len(row_indices)), np.float32)
    views[1] = 1 / length
    views[0] = np.sqrt(views[1])
    views[2] = views[0] * (strength >= 1)
    views[3] = views[0] * (strength - means[row_indices])
    views[4:] = _FADING.take(later, axis=1, mode="clip") * _NORMS.take(length, axis=1, mode="clip")
    return views
