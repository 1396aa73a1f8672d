"""The items most like an item."""

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.kernels import parallel
from matinee.kernels.top import Top
from matinee.models.base import best_in_tables
from matinee.models.blend.likeness import Likeness
from matinee.models.blend.sources import Links, alone

# Every item is compared with every other, up to this many. In a wider catalog, a rated item is compared with those
# that it is linked to and with the most popular, unless they are too few for the list.
WIDEST, POPULAR = 100_000, 256
SOFTNESS = 8  # The spreads of likeness at which a similarity is 3/4.


def most_alike(likeness: Likeness, items: Ints, n: int, allowed: Mask) -> Top:
    """`Scorer.neighbors`. Similarities lie between 0 and 1, and items with nothing in common are left out."""
    signals, top = likeness.signals, Top.blank(len(items), n)

    def table(some: Ints) -> Floats:
        return _with_appeal(likeness.table(alone(some)), likeness.appeal)

    if signals.size > WIDEST and n <= POPULAR:
        rated = np.flatnonzero(items < len(signals.popularity))
        for block in parallel.blocks(len(rated), 256):
            top.items[rated[block]], top.scores[rated[block]] = _among_linked(likeness, items[rated[block]], n, allowed)
    if len(short := np.flatnonzero(top.items[:, -1] < 0)):
        top.items[short], top.scores[short] = best_in_tables(table, items[short], n, allowed)
    scores = top.scores[is_listed := top.items >= 0]
    top.scores[is_listed] = (1 + scores / (np.abs(scores) + SOFTNESS * likeness.usual[1])) / 2
    return top


def _with_appeal(likeness: Floats, appeal: Floats) -> Floats:
    np.putmask(likeness, likeness <= 0, -np.inf)
    likeness += appeal
    return likeness


def _among_linked(likeness: Likeness, items: Ints, n: int, allowed: Mask) -> Top:
    columns = [np.tile(np.arange(POPULAR, dtype=np.int32), (len(items), 1))]
    for links in (source.table for source in likeness.signals.sources.values() if isinstance(source, Links)):
        starts, stops = links.indptr[items, None], links.indptr[items + 1, None]
        slots = starts + np.arange((stops - starts).max())
        columns.append(np.where(slots < stops, links.indices.take(slots, mode="clip"), 0))
    candidates = np.sort(np.hstack(columns), axis=1)
    scores = _with_appeal(likeness.between(items, candidates), likeness.appeal[candidates])
    scores[~allowed[candidates] | (candidates == items[:, None]) | (np.diff(candidates, prepend=-1) == 0)] = -np.inf
    best = np.argsort(-scores, axis=1, kind="stable")[:, :n]
    scores = np.take_along_axis(scores, best, axis=1)
    return Top(np.where(scores > -np.inf, np.take_along_axis(candidates, best, axis=1), -1), scores)
