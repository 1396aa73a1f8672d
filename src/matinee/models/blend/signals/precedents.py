"""Sequence-aware nearest neighbors (after Garg et al. 2019): what others chose when they were where a history is now.

A sum of item-to-item weights cannot tell that two items together mean more than each alone. This can.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.kernels import merging
from matinee.kernels.precedents import Index, add_precedent_votes
from matinee.kernels.sparse import Sparse
from matinee.models.blend.past import TICKS, Past
from matinee.models.blend.sources import Part, Source

MOST_ENTRIES, MOST_PLACES = 3_000_000, 300  # The latest that are kept, in all and of each item.
# These were tuned on the validation cuts of benchmarks/ablation.py; see `add_precedent_votes`.
REACH, VOTERS, DOUBT = 12, 100, 3.0
GAPS = np.arange(-REACH, REACH + 1, dtype=np.float32)
FADING, ANCHORS = (np.exp(-np.arange(count, dtype=np.float32) / memory) for count, memory in ((16, 4), (3, 1.5)))
NEARNESS = np.exp(-np.abs(GAPS) / 20) * np.where(GAPS > 0, np.float32(0.5), np.float32(1))
VOTES = {
    "after precedents": np.exp(-np.abs(GAPS - 1) / 1.5) * (GAPS > 0),
    "around precedents": np.exp(-np.abs(GAPS) / 3) * (GAPS != 0),
}


def fit(past: Past) -> Iterator[Part]:
    if not past.shape.is_timed:
        return
    oldest = np.bincount(past.ages, minlength=TICKS).cumsum().searchsorted(MOST_ENTRIES)
    is_kept = past.ages <= oldest
    log, latest = past.chosen.where(is_kept), np.argsort(past.ages[is_kept], kind="stable").astype(np.int32)
    owners = log.row_indices
    latest = latest[(log.lengths > 1)[owners[latest]]]
    starts, order = merging.group(log.items[latest], log.n_items)
    counts = np.diff(starts)
    places = latest[order[np.arange(len(order)) - starts[:-1].repeat(counts) < MOST_PLACES]]
    firsts, stops = log.bounds(owners[places])
    before, after = (np.minimum(room, REACH).astype(np.uint8) for room in (places - firsts, stops - places - 1))
    starts = np.append(0, np.minimum(counts, MOST_PLACES).cumsum())
    for name, votes in VOTES.items():
        yield Part(name, Precedents(log.items, starts, places, before, after, votes), {"sequence": 0.0})


@dataclass(frozen=True, eq=False)
class Precedents(Source, tag="precedents"):
    """The arrays of an `Index`, and the vote for each gap. Of a profile, only its items and its sum count."""

    entries: Ints
    starts: Ints
    places: Ints
    before: Ints
    after: Ints
    votes: Floats

    @property
    def size(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def _index(self) -> Index:
        return Index(self.entries, self.starts, self.places, self.before, self.after)

    def add_to(self, table: Floats, profiles: Sparse) -> None:
        add_precedent_votes(table, profiles, self._index, FADING, ANCHORS, NEARNESS, self.votes, DOUBT, VOTERS)

    def is_sound(self) -> bool:
        return bool(
            self.votes.shape == GAPS.shape
            and self.starts[0] == 0
            and (np.diff(self.starts) >= 0).all()
            and self.places.shape == self.before.shape == self.after.shape == (self.starts[-1],)
            and self.before.dtype == self.after.dtype == np.uint8
            and max(self.before.max(initial=0), self.after.max(initial=0)) <= REACH
            and ((self.places >= self.before) & (self.places < np.int32(len(self.entries)) - self.after)).all()
            and self.entries.view(np.uint32).max(initial=0) < self.size
        )
