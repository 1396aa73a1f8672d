"""Saying why an item is on a list, from the terms that raised its score."""

import math

import numpy as np

from matinee.arrays import Ints
from matinee.data.catalog import Catalog
from matinee.data.dataset import Dataset
from matinee.data.histories import Histories
from matinee.data.titles import spoken
from matinee.models.base import Scorer
from matinee.ranking.lists import EXPLORE, PERSONAL
from matinee.ranking.query import Query

SECOND_CAUSE = 0.3  # A second cause is cited if it adds at least this share of what the first does.


def explain(scorer: Scorer, data: Dataset, query: Query, history: Histories, items: Ints, sources: Ints) -> list[str]:
    """A reason for each item of the list that `query` gave one history."""
    if not len(items):
        return []
    because = [cause and f"because you {cause}" for cause in causes(scorer, data, history, items)]
    parts = [because, scorer.remarks(history, items, data), _interests(query, items)]
    if query.about:
        parts.insert(0, [*query.about.reasons(items)])
    reasons, vague = [], "goes with your cart" if query.cart else "fits your taste as a whole"
    for source, *clauses in zip(sources.tolist(), *parts, strict=True):
        said = "few have been shown it yet" if source == EXPLORE else "; ".join(filter(None, clauses))
        reasons.append(said or (vague if source == PERSONAL else "popular"))
    return reasons


def _interests(query: Query, items: Ints) -> list[str | None]:
    met = (" and ".join(one.wording for one in query.interests if one.items[item]) for item in items.tolist())
    return [words and f"matches {words}" for words in met]


def causes(scorer: Scorer, data: Dataset, history: Histories, items: Ints) -> list[str | None]:
    """For each item, the one or two entries that raise its score most, as in "rated Alien 5 and Heat 4"."""
    if not len(history.items):
        return [None] * len(items)
    # Only what the person did not think poorly of may be cited as a cause.
    lifts = np.where(history.welcome & (history.strength >= 0), scorer.contributions(history, items), 0)
    rows, first = np.arange(len(items)), lifts.argmax(axis=1)
    most, lifts[rows, first] = lifts[rows, first], 0
    second = lifts.argmax(axis=1)
    cited = (most > 0).astype(np.int8) + (lifts[rows, second] > SECOND_CAUSE * np.maximum(most, 0))
    pairs = zip(first.tolist(), second.tolist(), cited.tolist(), strict=True)
    entries = [[one, other][:count] for one, other, count in pairs]
    deeds = {entry: _deed(data.items, history, entry) for entry in {entry for some in entries for entry in some}}
    return [_joined([deeds[entry] for entry in some]) for some in entries]


def name_of(catalog: Catalog, item: int) -> str:
    """An item as one would say it."""
    label = catalog.label(item)
    return spoken(title) if (title := label.get("title")) else str(label["item"])


def _deed(catalog: Catalog, history: Histories, entry: int) -> tuple[str, str]:
    """What the person did with an entry's item: a verb, and its object."""
    name = name_of(catalog, item := int(history.items[entry]))
    rating = math.nan if history.ratings is None else float(history.ratings[entry])
    if math.isnan(rating) or not (history.feedback.is_rated or rating > 0):
        return "chose", name
    if history.feedback.kind != "stars" or not _was_a_number(history.timeline, item):
        return "liked", name
    return "rated", f"{name} {'at ' * name[-1:].isdigit()}{rating:g}"  # Not "Rocky 2 4".


def _was_a_number(events: Histories, item: int) -> bool:
    """A like stands in as the top rating, which a reason must not quote as one."""
    if events.names is None or events.ratings is None:
        return True
    return bool(events.names[(events.items == item) & ~np.isnan(events.ratings)][-1] < 0)


def _joined(deeds: list[tuple[str, str]]) -> str | None:
    words = [name if at and verb == deeds[0][0] else f"{verb} {name}" for at, (verb, name) in enumerate(deeds)]
    return " and ".join(words) or None
