"""The items that are like one item, or like several at once."""

import numpy as np

from matinee.arrays import Ints, Mask
from matinee.data.feedback import Event
from matinee.ranking.lists import POOL, Lists, fused
from matinee.ranking.ranker import Ranker
from matinee.words import all_of

DAMPING = 60  # Large, so that what is fairly like all the items beats what is very like one.
NAMED = 2  # The most items that one reason names.


def neighbors(ranker: Ranker, items: Ints, depth: int, allowed: Mask) -> Lists:
    """A list for each of `items`, scored by the model's similarities."""
    top = ranker.scorer.neighbors(items, depth, allowed, ranker.data)
    return Lists(*top, np.zeros(top.items.shape, np.int8))


def similar(ranker: Ranker, given: Ints, depth: int, allowed: Mask) -> Lists:
    """One list of `depth` places, which may run short. For one item, the scores are the model's similarities."""
    if len(given) == 1:
        return neighbors(ranker, given, depth, allowed)
    allowed = allowed.copy()
    allowed[given] = False
    each = neighbors(ranker, given, max(depth, POOL), allowed)
    rankings = [each.cut(slice(row, row + 1), slice(None)) for row in range(len(given))]
    return fused(rankings, DAMPING).cut(slice(None), slice(depth))


def likenesses(ranker: Ranker, given: Ints, items: Ints) -> list[str]:
    """For each item, those of `given` that it is most like, as in "like Heat and Thief"."""
    table = ranker.facts.neighborhoods.likeness(given, np.tile(items, (len(given), 1))).T
    names, said = [ranker.data.items.name_of(item) for item in given.tolist()], []
    for row in table:
        closest = [at for at in np.argsort(-row, kind="stable")[:NAMED] if row[at] >= row.max() / 3]
        said.append(f"like {all_of([names[at] for at in closest])}")
    return said


def explain_similar(ranker: Ranker, given: Ints, items: Ints) -> list[str]:
    """What each item is like, and what the model would remark on it to someone who liked `given`, and to them alone."""
    if not len(items):
        return []
    data = ranker.data
    liked = data.history(None, [data.feedback.entry(item, Event("")) for item in given.tolist()])
    remarks, usual = (ranker.scorer.remarks(history, items, data) for history in (liked, data.history(None)))
    parts = zip(likenesses(ranker, given, items), remarks, usual, strict=True)
    return [f"{like}; {remark}" if remark and remark != general else like for like, remark, general in parts]
