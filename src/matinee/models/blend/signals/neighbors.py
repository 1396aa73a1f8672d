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
COHORTS = 8  # Groups of users by when they were active.
SHRINK = 1.0  # Or two items that share one user would look identical.


def link_counts(past: Past) -> Ints:
    """Shape (items,): how many links to keep from each."""
    return np.clip(PER_USER * past.popularity, FEWEST, np.clip(CELLS // len(past.counts), FEWEST, MOST))


def fit(past: Past) -> Iterator[Part]:
    chosen, counts = past.chosen, link_counts(past)
    weights = activity_weight(chosen, 0.35)
    by_item = chosen.by_item(weights)
    squares = np.full(chosen.n_items, SHRINK, np.float32)
    np.add.at(squares, chosen.items, np.square(weights, out=weights))
    table = top_cooccurrences(by_item, int(counts.max()), squares**-0.5, squares**-0.5, "Linking items")
    yield Part("neighbors", Links.packed(table, counts), {"all": 2.0, "recent": 0.5}, taste=6.0)
    yield Part("same cohort", Vectors(_cohorts(past, weights) * squares[:, None] ** -0.5), {}, taste=-6.0)


def _cohorts(past: Past, weights: Floats) -> Floats:
    """Shape (items, cohorts). A product of two rows is the overlap to expect if users chose at random in their day.

    Taking it off the cosine discounts what everyone saw, and what was merely rated in the same years.
    """
    chosen, count = past.chosen, COHORTS if past.shape.is_timed else 1
    users = np.flatnonzero(chosen.lengths)
    firsts, lengths = chosen.indptr[users], chosen.lengths[users]
    cohorts = np.argsort(np.argsort(past.ages[firsts + lengths // 2], kind="stable")) * count // max(len(users), 1)
    sums = np.zeros(chosen.n_items * count, np.float32)
    np.add.at(sums, chosen.items * count + cohorts.astype(np.int32).repeat(lengths), weights)
    sizes = np.bincount(cohorts, weights[firsts], count) + SHRINK
    return sums.reshape(-1, count) / np.sqrt(sizes, dtype=np.float32)
