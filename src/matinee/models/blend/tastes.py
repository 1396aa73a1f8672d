"""Splitting a history into tastes, and giving each its share of a list (after Steck 2018)."""

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.data.histories import Histories
from matinee.kernels.clusters import clusters
from matinee.models.blend.likeness import Likeness

FAVORITES, MOST_TASTES = 48, 5  # How many of a history's entries are sorted into tastes, and the most that it has.
# Two groups of a and b entries are one taste if their mean likeness, in spreads, is over ALIKE - DOUBT / √(a·b).
ALIKE, DOUBT = 2.0, 3.0
SPILL = 0.15  # What the entries of a person's other tastes count for.
DEPTH = 10  # The length of the list that the tastes share exactly.


def tastes_of(history: Histories, likeness: Likeness) -> tuple[Floats, Floats]:
    """For one history of welcome entries: each entry's weight in each taste, (tastes, entries), and their shares."""
    weights = np.clip(history.strength, 0, 2) ** 2 + np.float32(0.05)
    # The order of the history must not matter. Among equals, a rarer item says more.
    chosen = np.lexsort((-history.items, -weights))[:FAVORITES]
    items = history.items[chosen]
    pairs = likeness.pairs(items, np.tile(items, (len(items), 1)))
    tastes = clusters(np.arcsinh((pairs + pairs.T) / 8) * 4, weights[chosen], ALIKE, DOUBT)[:MOST_TASTES]
    inside = np.zeros((len(tastes), len(weights)), np.float32)
    for row, members in zip(inside, tastes, strict=True):
        row[chosen[members]] = weights[chosen[members]]
    masses = inside.sum(axis=1, keepdims=True)
    profiles = (1 - SPILL) * inside / masses + SPILL * weights / weights.sum()
    return profiles, masses[:, 0] / masses.sum()


def shared_out(table: Floats, shares: Floats, seen: Ints) -> Floats:
    """One row from a row a taste: each is shifted so that its share of `DEPTH` unseen items lie over a common level."""
    if len(table) == 1:
        return table[0]  # type: ignore[no-any-return]
    unseen, depth = np.delete(table, seen, axis=1), min(DEPTH + 1, table.shape[1] - len(seen))
    if not depth:
        highest: Floats = table.max(axis=0)
        return highest
    best = -np.sort(-np.partition(unseen, -depth, axis=1)[:, -depth:], axis=1)
    levels = np.array(
        [np.interp(DEPTH * share - 0.5, np.arange(depth), row) for share, row in zip(shares, best, strict=True)]
    )
    return (table - (levels - levels @ shares).astype(np.float32)[:, None]).max(axis=0)  # type: ignore[no-any-return]
