"""Ranked lists, and the ways in which several become one.

Each of these is *prefix-stable*: the first k places of its result do not depend on how deep the lists were cut, as
long as that is k or more. That is what lets `offset` page a list without a repeat or a gap.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.kernels.top import Top

PERSONAL, POPULAR, INTERESTS, EXPLORE = range(4)
SOURCES = ("personal", "popular", "interests", "explore")
BLOCK = 512  # Histories ranked in one call.
POOL = 100  # How many of the best candidates a re-ranking compares at once.
FILLER = 1e-6  # What a place counts for in a fusion if it is merely popular.


class Lists(NamedTuple):
    """Shape (lists, places), best first. Where a list runs short, its items are -1 and its scores -inf."""

    items: Ints
    scores: Floats
    sources: Ints  # Positions in `SOURCES`.
    reasons: list[list[str]] | None = None  # For the places that are filled.

    @classmethod
    def blank(cls, rows: int, n: int) -> "Lists":
        return cls(*Top.blank(rows, n), np.zeros((rows, n), np.int8))

    def cut(self, rows: slice, places: slice) -> "Lists":
        return Lists(self.items[rows, places], self.scores[rows, places], self.sources[rows, places])

    def only(self, row: int) -> "Lists":
        """One of the lists, without its empty places."""
        items = self.items[row].tolist()
        return self.cut(slice(row, row + 1), slice(items.index(-1) if -1 in items else None))

    def picked(self, places: Ints, scores: Floats) -> "Lists":
        """The entries at `places`, with new scores. Those scored -inf are left out."""
        rows = np.arange(len(places))[:, None]
        items = np.where(scores > -np.inf, self.items[rows, places], np.int32(-1))
        return Lists(items, scores.astype(np.float32, copy=False), self.sources[rows, places])

    def by(self, merit: Floats) -> "Lists":
        """Sorted by a new score for each entry."""
        merit = np.where(self.items >= 0, merit, -np.inf)
        places = np.argsort(-merit, axis=1, kind="stable")
        return self.picked(places, np.take_along_axis(merit, places, axis=1))


def in_turn(tiers: Iterable[Mask], rank: Callable[[Mask], Lists], rows: int, depth: int) -> Lists:
    """Fill `depth` places from the ranking of one set of items, and only then from that of the next."""
    lists = Lists.blank(rows, depth)
    filled = np.zeros(rows, np.int64)
    for tier in tiers:
        more = rank(tier)
        places = filled[:, None] + np.arange(more.items.shape[1])
        kept = (more.items >= 0) & (places < depth)
        for whole, part in zip(lists[:3], more[:3], strict=True):
            whole[kept.nonzero()[0], places[kept]] = part[kept]
        filled += kept.sum(axis=1)
        if filled.min(initial=depth) == depth:
            break
    np.minimum.accumulate(lists.scores, axis=1, out=lists.scores)  # Scores of two tiers do not compare.
    return lists


def fused(rankings: list[Lists], damping: float) -> Lists:
    """Merge rankings, each at least `POOL` deep, by the sum of 1 / (damping + place) (Cormack et al. 2009).

    Each gets its turn, and an item that is high in several comes first; the more so, the larger `damping` is. Places
    beyond `POOL` do not add up. An item's source is that of the first ranking that has it.
    """
    rows, depth = rankings[0].items.shape
    items, _, sources = (np.hstack(column) for column in list(zip(*rankings, strict=True))[:3])
    places = np.tile(np.arange(depth), len(rankings))
    credits = np.where(sources == POPULAR, FILLER, 1) / (damping + places)
    merged = Lists.blank(rows, depth)
    for row, listed in enumerate(items >= 0):
        distinct, first, which = np.unique(items[row, listed], return_index=True, return_inverse=True)
        totals = np.bincount(which, (credits[row] * (places < POOL))[listed], len(distinct)).astype(np.float64)
        np.maximum.at(totals, which, credits[row, listed])
        order = np.argsort(-totals, kind="stable")[:depth]
        for column, values in zip(merged[:3], (distinct, totals, sources[row, listed][first]), strict=True):
            column[row, : len(order)] = values[order]
    return merged
