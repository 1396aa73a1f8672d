"""The one way from histories to recommendation lists."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import NamedTuple

import numpy as np

from matinee.arrays import Ints, Mask
from matinee.data.dataset import Dataset
from matinee.data.histories import Histories
from matinee.errors import MatineeError, check_whole
from matinee.kernels import parallel
from matinee.kernels.top import Top
from matinee.models.base import Scorer
from matinee.models.popular import Popularity
from matinee.ranking import reranking

PERSONAL, POPULAR, INTERESTS = range(3)
SOURCES = ("personal", "popular", "interests")
BLOCK = 512  # Histories ranked in one call.
POOL = 100  # Candidates that interests and dials choose from, beyond twice the list's length.
FUSION_OFFSET = 10


class Lists(NamedTuple):
    """As `Top`, with each entry's index in `SOURCES`."""

    items: Ints
    scores: np.ndarray
    sources: Ints


def checked_length(n: int, available: int) -> int:
    check_whole("n", n, 1)
    return max(1, min(int(n), available))


@dataclass(frozen=True)
class Request:
    n: int
    allowed: Mask
    include_seen: bool = False
    interests: tuple[Mask, ...] = ()
    diversity: float = 0.0
    novelty: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "n", checked_length(self.n, len(self.allowed)))
        for name, value in (("diversity", self.diversity), ("novelty", self.novelty)):
            if not isinstance(value, float | Real) or not 0 <= value <= 1:
                raise MatineeError(f"{name} must be a number from 0 to 1, not {value!r}")


@dataclass(frozen=True)
class Ranker:
    scorer: Scorer
    popularity: Popularity
    data: Dataset

    def stream(self, histories: Histories, request: Request) -> Iterator[tuple[slice, Lists]]:
        """Rank any number of histories on all cores, a block at a time."""
        blocks = parallel.blocks(len(histories), BLOCK)
        return zip(blocks, parallel.stream(lambda block: self.rank(histories[block], request), blocks), strict=True)

    def rank(self, histories: Histories, request: Request) -> Lists:
        """One list for each history, on the calling thread."""
        if request.include_seen:
            skip = Histories.empty(len(histories), histories.n_items, histories.feedback)
        else:
            skip = histories if histories.seen is None else histories.where(histories.seen)
        is_dialed = request.diversity > 0 or request.novelty > 0
        if not (is_dialed or request.interests):
            return self._best(histories, request.n, request.allowed, skip)
        depth = min(2 * request.n + POOL, len(request.allowed))
        pool = self._best(histories, depth, request.allowed, skip)
        if request.interests:
            wanted = [self._best(histories, depth, request.allowed & interest, skip) for interest in request.interests]
            pool = _fused(pool, wanted)
        if is_dialed:
            pool = self._dialed(pool, request)
        return Lists(*(column[:, : request.n] for column in pool))

    def _best(self, histories: Histories, n: int, allowed: Mask, skip: Histories) -> Lists:
        scorer = self.scorer
        is_known = histories.lengths > 0
        if scorer.starts_cold and histories.rows is not None and self.data.users.kinds:
            is_known |= histories.rows >= 0
        if scorer.starts_cold or is_known.all():
            items, scores = scorer.top(histories, n, allowed, skip)
        else:
            items, scores = Top.blank(len(histories), n)
            for one, rows in ((scorer, np.flatnonzero(is_known)), (self.popularity, np.flatnonzero(~is_known))):
                if len(rows):
                    items[rows], scores[rows] = one.top(histories[rows], n, allowed, skip[rows])
        is_personal = (scores != 0) & (is_known & scorer.is_personal)[:, None]
        return Lists(items, scores, (~is_personal).view(np.int8))

    def _dialed(self, pool: Lists, request: Request) -> Lists:
        merit = reranking.with_novelty(pool.items, pool.scores, self.popularity.scores, request.novelty)
        places, scores = reranking.diversified(pool.items, merit, self._lookalikes, request.diversity, request.n)
        items, sources = (np.take_along_axis(column, places, axis=1) for column in (pool.items, pool.sources))
        return Lists(np.where(scores > -np.inf, items, np.int32(-1)), scores, sources)

    @cached_property
    def _lookalikes(self) -> reranking.Lookalikes:
        return reranking.Lookalikes(self.scorer, self.data)


def _fused(overall: Lists, wanted: list[Lists]) -> Lists:
    """Merge the overall list with one list for each interest, by the sum of 1 / (offset + rank) (Cormack et al. 2009).

    Each interest gets its turn, and an item that suits several, or also the history, comes first. What is merely
    popular only fills the list up.
    """
    rows, depth = overall.items.shape
    fused = Lists(*Top.blank(rows, depth), np.zeros((rows, depth), np.int8))
    credit = 1 / (FUSION_OFFSET + np.arange(depth))
    for row in range(rows):
        items = np.concatenate([one.items[row] for one in (*wanted, overall)])
        sources = np.concatenate([np.full(depth * len(wanted), INTERESTS), overall.sources[row]])
        credits = np.tile(credit, len(wanted) + 1) * np.where(sources == POPULAR, 1 / depth, 1)
        listed = items >= 0
        distinct, first, which = np.unique(items[listed], return_index=True, return_inverse=True)
        totals = np.bincount(which, credits[listed])
        order = np.argsort(-totals, kind="stable")[:depth]
        for column, values in zip(fused, (distinct, totals, sources[listed][first]), strict=True):
            column[row, : len(order)] = values[order]
    return fused
