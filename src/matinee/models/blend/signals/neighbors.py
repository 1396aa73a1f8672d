"""Item-based collaborative filtering: the cosine between two items' sets of users."""

from collections.abc import Iterator

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.models.blend.past import Past
from matinee.models.blend.sources import Links, Part, Vectors
from matinee.models.knn.cooccurrence import top_cooccurrences
from matinee.models.linear.regression import activity_weight

FEWEST, MOST, CELLS = 50, 200, 1 << 23  # Links from an item, and from all of them.
PER_USER = 12  # An item with few users has few links worth keeping.
PERIODS, ACTIVITIES = 4, 4  # A cohort is the users of one period who were about as active.
ENOUGH = 300  # With fewer users, a cohort is little more than those who share a pair, so it explains less.
SHRINK = 1.0  # Or two items that share one user would look identical.


def link_counts(past: Past) -> Ints:
    """Shape (items,): how many links to keep from each."""
    return np.clip(PER_USER * past.popularity, FEWEST, np.clip(CELLS // len(past.counts), FEWEST, MOST))


def fit(past: Past) -> Iterator[Part]:
    chosen, counts = past.chosen, link_counts(past)
    weights = activity_weight(chosen, 0.35)
    squares, squared = np.full(chosen.n_items, SHRINK, np.float32), np.square(weights)
    np.add.at(squares, chosen.items, squared)
    table = top_cooccurrences(chosen.sparse(weights), int(counts.max()), squares**-0.5, squares**-0.5, "Linking items")
    yield Part("neighbors", Links.packed(table, counts), {"all": 2.0, "recent": 0.5}, taste=7.0)
    yield Part("same cohort", Vectors(_cohorts(past, squared) * squares[:, None] ** -0.5), {}, taste=-12.0)


def _cohorts(past: Past, weights: Floats) -> Floats:
    """Shape (items, cohorts). A product of two rows is the overlap to expect if each cohort chose at random.

    Taking it off the cosine discounts what everyone saw, and what was merely rated in the same years.
    """
    chosen, periods = past.chosen, PERIODS if past.shape.is_timed else 1
    users, count = np.flatnonzero(chosen.lengths), periods * ACTIVITIES
    firsts, lengths = chosen.indptr[users], chosen.lengths[users]

    def band(values: Ints, bands: int) -> Ints:
        """Bands of users with about equal weight."""
        order, found = np.argsort(values, kind="stable"), np.empty(len(users), np.int32)
        masses = np.sqrt(lengths[order])
        found[order] = bands * (masses.cumsum() - masses / 2) // max(masses.sum(), 1)
        return found

    cohorts = band(past.ages[firsts + lengths // 2], periods) * ACTIVITIES + band(lengths, ACTIVITIES)
    sums = np.zeros(chosen.n_items * count, np.float32)
    np.add.at(sums, chosen.items * count + cohorts.repeat(lengths), weights)
    sizes = np.bincount(cohorts, weights[firsts], count) + SHRINK
    sizes /= min(max(len(users), 1) / ENOUGH, 1)
    points: Floats = sums.reshape(-1, count) / np.sqrt(sizes, dtype=np.float32)
    return points
