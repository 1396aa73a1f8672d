"""What the network is told of an entry beside its item: how it was liked, and when it came."""

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.data.histories import Histories

GAPS = np.log([1, 10, 100, 3600, 86_400, 7 * 86_400, 60 * 86_400, 730 * 86_400])  # Seconds since the entry before.
DEPTHS = np.log([1, 2, 4, 10, 30, 100, 300, 1000])  # The entry's number in its history.
CONTEXTS = 2 + len(GAPS) - 1 + len(DEPTHS) - 1
GAP_COLUMNS = slice(2, 1 + len(GAPS))


def contexts_of(histories: Histories, entries: Ints, depths: Ints) -> Floats:
    """Shape (*entries, CONTEXTS), for entries with `depths` others before them.

    A plain like is all zeros, and so is a gap of a second, which is what an event without a time is given. Weights
    start at zero, so what never occurs in training changes nothing later.
    """
    strength, times = histories.strength[entries, None], histories.times
    gaps = np.zeros(entries.shape) if times is None else times[entries] - times[entries - (depths > 0)]
    columns = [(strength - 1).clip(-2, 0), (strength - 1).clip(0, 2), _ramps(gaps, GAPS), _ramps(depths + 1, DEPTHS)]
    return np.concatenate(columns, axis=-1, dtype=np.float32)


def has_gaps(histories: Histories) -> bool:
    """Whether the gaps differ. Times that only count steps say nothing that the order does not."""
    if histories.times is None:
        return False
    gaps = np.diff(histories.times)[np.diff(histories.row_indices) == 0]
    return bool((gaps != gaps[:1]).any())


def _ramps(values: Floats | Ints, knots: Floats) -> Floats:
    """For each span between two knots, the share of it that lies under the logarithm of a value."""
    shares: Floats = ((np.log(np.maximum(values, 1))[..., None] - knots[:-1]) / np.diff(knots)).clip(0, 1)
    return shares
