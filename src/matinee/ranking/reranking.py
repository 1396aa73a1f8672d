"""Trading a little accuracy for lists that are less obvious, less alike, or about something."""

from collections.abc import Iterator

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.data.dataset import Dataset
from matinee.kernels.membership import look_up
from matinee.models.base import Scorer
from matinee.ranking.lists import POOL, Lists

# The share of each term when its option is 1, so that relevance always has a say.
MOST_NOVELTY, MOST_DIVERSITY = 0.3, 0.75
HEAD = 1 / 3  # At a novelty of 1, the most popular items that hold this share of all interactions come last.
TOPICAL = 200  # How many of the items that fit a topic best are compared at once.
TASTE = 0.35  # The share that the person's own scores have in ordering them.
NEIGHBORS = 300
# By place among an item's neighbors, which means the same for every model.
LIKENESS = 1 - np.log1p(np.arange(NEIGHBORS, dtype=np.float32) / 3) / np.log1p(NEIGHBORS / 3, dtype=np.float32)


class Neighborhoods:
    """How like an item another is, from 1 for its closest neighbor down to 0. Neighbors are found once and kept."""

    def __init__(self, scorer: Scorer, data: Dataset) -> None:
        self.scorer, self.data = scorer, data
        self.found: dict[int, Ints] = {}

    def of(self, items: Ints) -> Ints:
        """Shape (items, `NEIGHBORS`): the closest first, and -1 where they run out."""
        size, asked = len(self.data.items), items.tolist()
        if new := [item for item in set(asked) if item not in self.found]:
            top = self.scorer.neighbors(
                np.array(new, np.int32), min(NEIGHBORS, size), np.ones(size, np.bool_), self.data
            )
            self.found.update(zip(new, top.items, strict=True))
        return np.stack([self.found[item] for item in asked])

    def likeness(self, items: Ints, candidates: Ints) -> Floats:
        """That of each row of `candidates` to the row's item."""
        return look_up(self.of(items), LIKENESS, np.ascontiguousarray(candidates), len(self.data.items))


def _scaled(values: Floats, is_listed: Mask, places: int) -> Floats:
    """Each row, scaled so that its first `places` run from 0 to 1. How deep it was cut then changes nothing."""
    head, counted = values[:, :places], is_listed[:, :places]
    low = head.min(axis=1, where=counted, initial=np.inf, keepdims=True)
    span = head.max(axis=1, where=counted, initial=-np.inf, keepdims=True) - low
    above: Floats = np.subtract(values, low, where=is_listed, out=np.zeros(values.shape))
    return above / np.where(span > 0, span, 1)


def pool_depth(depth: int) -> int:
    """How many candidates `reranked` needs to fill `depth` places."""
    return POOL + 2 * depth


def reranked(
    pool: Lists, depth: int, popularity: Floats, novelty: float, neighborhoods: Neighborhoods, diversity: float
) -> Lists:
    """Pick `depth` of each row by maximal marginal relevance (Carbonell and Goldstein 1998).

    A candidate's merit mixes its score with how little known it is, and its value is that less its greatest likeness
    to any pick so far. Pick k is made among the first `pool_depth(k)` candidates, however many there are.
    """
    rows, is_listed = np.arange(len(pool.items)), pool.items >= 0
    relevance, obscurity = (_scaled(one, is_listed, POOL) for one in (pool.scores, -np.log1p(popularity[pool.items])))
    merit = (1 - MOST_NOVELTY * novelty) * relevance + MOST_NOVELTY * novelty * obscurity
    share = MOST_DIVERSITY * diversity
    left, redundancy = np.where(is_listed, (1 - share) * merit, -np.inf), np.zeros(merit.shape, np.float32)
    places, values = np.empty((len(rows), depth), np.int64), np.empty((len(rows), depth), np.float32)
    for place in range(depth):
        value = (left + share * (1 - redundancy))[:, : pool_depth(place + 1)]
        places[:, place] = picks = value.argmax(axis=1)
        values[:, place], left[rows, picks] = value[rows, picks], -np.inf
        if share and place < depth - 1:
            picked = np.maximum(pool.items[rows, picks], 0)
            np.maximum(redundancy, neighborhoods.likeness(picked, pool.items), out=redundancy)
    return pool.picked(places, np.minimum.accumulate(values, axis=1))


def share_above(popularity: Floats) -> Floats:
    """Shape (items,): the share of all interactions that went to more popular items. Equals count half."""
    levels, which, counts = np.unique(popularity, return_inverse=True, return_counts=True)
    held = levels.astype(np.float64) * counts
    shares: Floats = 1 - (np.cumsum(held) - held / 2) / max(held.sum(), 1e-9)
    return shares[which].astype(np.float32)


def tiers_by_popularity(allowed: Mask, above: Floats, novelty: float) -> Iterator[Mask]:
    """The allowed items that are not too popular for `novelty`, and then the others."""
    is_head = above < HEAD * novelty**2
    yield allowed & ~is_head
    yield allowed & is_head


def tiers_by_match(allowed: Mask, match: Floats) -> Iterator[Mask]:
    """The allowed items that fit a topic at all, `TOPICAL` at a time, the best first."""
    left = np.flatnonzero(allowed & (match > 0))
    while len(left):
        order = np.argpartition(-match[left], min(TOPICAL, len(left) - 1))
        tier = np.zeros(len(allowed), np.bool_)
        tier[left[order[:TOPICAL]]] = True
        yield tier
        left = left[order[TOPICAL:]]


def with_match(ranking: Lists, match: Floats) -> Lists:
    """Order the person's whole ranking of some items mostly by how well those fit a topic."""
    is_listed, width = ranking.items >= 0, ranking.items.shape[1]
    fit = np.where(is_listed, match[ranking.items], 0)
    taste = 1 - np.log1p(np.arange(width) / 10) / np.log1p(TOPICAL / 10)
    # A product, so that no liking makes up for being beside the point.
    return ranking.by(fit / np.maximum(fit.max(axis=1, keepdims=True), 1e-9) * (1 - TASTE + TASTE * taste))
