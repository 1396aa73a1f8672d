"""The rows of a home page that each follow one of a person's tastes."""

from collections.abc import Iterator

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.data.histories import Histories
from matinee.kernels.clusters import clusters
from matinee.ranking.reranking import LIKENESS, Neighborhoods

FAVORITES = 48  # How many of the best liked, and among equals the latest, entries are looked at.
ALIKE = 0.1  # The mean likeness from which two groups of them are one taste.
MEMBERS = 6  # How many entries stand for one taste.
MINOR = 0.15  # A taste that weighs less than this share of the first is left out.


def tastes(history: Histories, neighborhoods: Neighborhoods) -> Iterator[Ints]:
    """The entries that stand for each taste: the weightiest taste first, and its most central entry first."""
    strength = history.strength
    liked = np.flatnonzero(history.liked if history.liked.any() else history.welcome & (strength > 0))
    entries = liked[np.argsort(strength[liked], kind="stable")[::-1][:FAVORITES]]
    if not len(entries):
        return
    items, weights = history.items[entries], strength[entries]
    one_way = neighborhoods.likeness(items, np.tile(items, (len(items), 1)))
    likeness = np.sqrt(one_way * one_way.T)  # A hit is among everything's neighbors, but has few of them among its own.
    np.fill_diagonal(likeness, 1)
    found = clusters(likeness, weights, ALIKE)
    for members in found:
        if weights[members].sum() >= MINOR * weights[found[0]].sum():
            within = likeness[np.ix_(members, members)]
            center = np.argmax(within @ weights[members] * np.sqrt(weights[members]))
            closeness = within[center] + (members == members[center])
            yield entries[members[np.argsort(-closeness, kind="stable")[:MEMBERS]]]


def match_of(taste: Ints, neighborhoods: Neighborhoods, n_items: int) -> Floats:
    """Shape (items,): the likeness to the first item of `taste`, raised by that to the others."""
    near = neighborhoods.of(taste)
    values = np.where(near >= 0, LIKENESS[: near.shape[1]], 0)
    central, total = (np.bincount(np.maximum(near[:k], 0).ravel(), values[:k].ravel(), n_items) for k in (1, None))
    return np.asarray(central * np.sqrt(total / len(taste)), np.float32)
