"""Saying why an item is on a list, from the terms that raised its score."""

import math
from collections.abc import Sequence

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
    parts: list[Sequence[str | None]] = [because, scorer.remarks(history, items, data)]
    if query.about:
        parts.insert(0, query.about.reasons(items))
    if query.interests:
        parts.append(_interests(query, items))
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
    is_citable = history.strength >= 0 if history.seen is None else (history.strength >= 0) & history.seen
    lifts, rows = np.where(is_citable, scorer.contributions(history, items), 0), np.arange(len(items))
    first = lifts.argmax(axis=1)
    most, lifts[rows, first] = lifts[rows, first].tolist(), 0
    second = lifts.argmax(axis=1)
    lesser = lifts[rows, second].tolist()
    deeds, said = _deeds(data.items, history, np.concatenate([first, second])), list[str | None]()
    for (verb, name), (next_verb, next_name), lift, less in zip(deeds, deeds[len(items) :], most, lesser, strict=False):
        if less > SECOND_CAUSE * lift > 0:
            name += f" and {next_name}" if next_verb == verb else f" and {next_verb} {next_name}"
        said.append(f"{verb} {name}" if lift > 0 else None)
    return said


def name_of(catalog: Catalog, item: int) -> str:
    """An item as one would say it."""
    labels = catalog.labels
    return spoken(title) if "title" in labels and (title := labels["title"][item]) else str(labels["item"][item])


def _deeds(catalog: Catalog, history: Histories, entries: Ints) -> list[tuple[str, str]]:
    """What the person did with each entry's item: a verb, and its object."""
    deeds, feedback, ratings = [], history.feedback, history.column("ratings")[entries].tolist()
    is_rated, are_stars = feedback.is_rated, feedback.kind == "stars"
    for item, rating, is_number in zip(
        history.items[entries].tolist(), ratings, _are_numbers(history, entries), strict=True
    ):
        name = name_of(catalog, item)
        if math.isnan(rating) or not (is_rated or rating > 0):
            deeds.append(("chose", name))
        elif are_stars and is_number:
            deeds.append(("rated", f"{name} {'at ' * name[-1:].isdigit()}{rating:g}"))  # Not "Rocky 2 4".
        else:
            deeds.append(("liked", name))
    return deeds


def _are_numbers(history: Histories, entries: Ints) -> list[bool]:
    """A like stands in as the top rating, which a reason must not quote as one."""
    events = history.timeline
    if events.names is None or events.ratings is None:
        return [True] * len(entries)
    if events is not history:  # The latest event with a rating gave the entry its own.
        is_rating = (events.items == history.items[entries, None]) & ~np.isnan(events.ratings)
        entries = len(events.items) - 1 - is_rating[:, ::-1].argmax(axis=1)
    are_numbers: list[bool] = (events.names[entries] < 0).tolist()
    return are_numbers
