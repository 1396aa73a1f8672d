"""The several tastes in one history, each named by the item that stands for it best."""

from collections.abc import Iterator

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.data.histories import Histories
from matinee.ranking.reranking import LIKENESS, Neighborhoods

FAVORITES = 100  # How many of the best liked, and among equals the latest, entries are looked at.
RELATED = 0.2  # From this likeness on, an item belongs to another's taste.
MEMBERS = 6  # How many entries stand for one taste.
MINOR = 0.15  # A taste that weighs less than this share of the first is left out.


def tastes(history: Histories, neighborhoods: Neighborhoods) -> Iterator[Ints]:
    """The entries of each taste, the weightiest taste first and its central entry first: a greedy set cover."""
    strength = history.strength
    liked = np.flatnonzero(history.liked if history.liked.any() else history.welcome & (strength > 0))
    entries = liked[np.argsort(strength[liked], kind="stable")[::-1][:FAVORITES]]
    if not len(entries):
        return
    items, weights, first = history.items[entries], strength[entries].astype(np.float64), 0.0
    one_way = neighborhoods.likeness(items, np.tile(items, (len(items), 1)))
    likeness = np.sqrt(one_way * one_way.T)  # A hit is among everything's neighbors, but has few of them among its own.
    np.fill_diagonal(likeness, 1)
    while weights.any():
        gains = likeness @ weights * np.sqrt(weights)
        center = int(gains.argmax())
        if gains[center] < MINOR * (first := first or gains[center]):
            return
        members = np.flatnonzero((likeness[center] >= RELATED) & (weights > 0))
        yield entries[members[np.argsort(-likeness[center, members] - (members == center), kind="stable")[:MEMBERS]]]
        weights[members] = 0


def match_of(taste: Ints, neighborhoods: Neighborhoods, n_items: int) -> Floats:
    """Shape (items,): the likeness to the first item of `taste`, raised by that to the others."""
    near = neighborhoods.of(taste)
    values = np.where(near >= 0, LIKENESS[: near.shape[1]], 0)
    central, total = (np.bincount(np.maximum(near[:k], 0).ravel(), values[:k].ravel(), n_items) for k in (1, None))
    return np.asarray(central * np.sqrt(total / len(taste)), np.float32)
