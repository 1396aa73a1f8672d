"""Replaying a log: cut it at a moment, stop along each history that goes on, and look at what came next.

Evaluation tests a model this way, and a learning-to-rank model draws its training examples this way.
"""

from typing import NamedTuple, Self

import numpy as np

from matinee.arrays import Ints
from matinee.data.histories import Histories
from matinee.data.splits.sides import quantile

WINDOW = 10  # How many of a user's next entries a stop looks among.
MOST_STOPS = 10  # For one user, so that the busiest cost no more than the rest.


def cut_time(times: Ints, share: float) -> int:
    """The moment that `share` of the times lie before, or fewer where some are equal to it."""
    return int(quantile(times, share))


def lengths_before(histories: Histories, time: int) -> Ints:
    """Shape (histories,). How many entries of each are earlier than `time`."""
    assert histories.times is not None
    return np.bincount(histories.row_indices[histories.times < time], minlength=len(histories))


class Stops(NamedTuple):
    """Points along histories, each array of shape (stops,). Stop s is after `lengths[s]` entries of history `rows[s]`.

    It looks no further than that history's first `ends[s]` entries.
    """

    rows: Ints
    lengths: Ints
    ends: Ints

    @classmethod
    def spread(cls, starts: Ints, ends: Ints, step: int = WINDOW, most: int = MOST_STOPS) -> Self:
        """For history r, a stop every `step` entries from `starts[r]` until `ends[r]`, thinned evenly to `most`."""
        steps = np.maximum(-((starts - ends) // step), 0)
        counts = np.minimum(steps, most)
        rows, nth = np.nonzero(np.arange(most) < counts[:, None])
        return cls(rows, starts[rows] + step * (nth * (steps[rows] - 1) // np.maximum(counts[rows] - 1, 1)), ends[rows])

    @classmethod
    def at(cls, lengths: Ints, ends: Ints) -> Self:
        """Stops after given numbers of entries, of shape (stops,) or (histories, stops), where a history goes on."""
        lengths = np.broadcast_to(lengths, (len(ends), lengths.shape[-1]))
        rows, nth = np.nonzero(lengths < ends[:, None])
        return cls(rows, lengths[rows, nth], ends[rows])

    def take(self, which: slice | Ints) -> Self:
        return type(self)(*(column[which] for column in self))

    def behind(self, histories: Histories, last: Ints | int | None = None) -> Histories:
        """For each stop, the history so far, or only its `last` entries."""
        starts = histories.indptr[self.rows]
        skipped = 0 if last is None else np.maximum(self.lengths - last, 0)
        return histories.spans(starts + skipped, starts + self.lengths)

    def ahead(self, histories: Histories, window: Ints | int = WINDOW) -> Histories:
        """For each stop, the next `window` entries."""
        starts = histories.indptr[self.rows]
        return histories.spans(starts + self.lengths, starts + np.minimum(self.lengths + window, self.ends))
