"""Saying why an item is on a list, from the terms that raised its score."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.data.catalog import Catalog
from matinee.data.dataset import Dataset
from matinee.data.histories import Histories
from matinee.errors import MatineeError
from matinee.kernels import parallel
from matinee.kernels.credits import two_largest
from matinee.models.base import TABLE_CELLS, Scorer
from matinee.ranking.lists import EXPLORE, PERSONAL
from matinee.ranking.query import Query

SECOND_CAUSE = 0.3  # A second cause is cited if it adds at least this share of what the first does.


class Grounds(NamedTuple):
    """For each item of one list."""

    causes: list[str | None]  # The one or two entries that raise its score most, as in "rated Alien 5 and Heat 4".
    remarks: list[str | None]


def grounds_of(scorer: Scorer, data: Dataset, histories: Histories, lists: Ints) -> list[Grounds]:
    """For each history's list. `lists` has shape (histories, places), and ends in -1 where one runs short."""
    found, lengths = [Grounds([], [])] * len(lists), (lists >= 0).sum(axis=1)
    for n in set(lengths.tolist()) - {0}:
        alike = np.flatnonzero(lengths == n)
        for run in parallel.balanced(np.append(0, histories.lengths[alike].cumsum()), TABLE_CELLS // n + 1):
            some = histories if len(rows := alike[run]) == len(histories) else histories[rows]
            credits, remarks = scorer.reasons(some, lists[rows, :n], data)
            if credits.shape != (len(some.items), n) or len(remarks) != len(some) * n:  # The kernel checks no bounds.
                wanted = "credits of shape (entries, places), and one remark for each item"
                raise MatineeError(f"the reasons of {type(scorer).__name__} must be {wanted}")
            causes = _causes(data.items, some, credits)
            for row, places in zip(rows.tolist(), parallel.blocks(len(causes), n), strict=True):
                found[row] = Grounds(causes[places], remarks[places])
    return found


def worded(grounds: Grounds, query: Query, items: Ints, sources: Ints) -> list[str]:
    """A reason for each item of a list that `query` gave."""
    if not len(items):
        return []
    because = [cause and f"because you {cause}" for cause in grounds.causes]
    parts: list[Sequence[str | None]] = [because, grounds.remarks]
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


def _causes(catalog: Catalog, histories: Histories, credits: Floats) -> list[str | None]:
    entries, (most, less) = two_largest(histories.indptr, credits, histories.citable)
    entries[1, less <= SECOND_CAUSE * most] = -1
    cited, said = np.unique(entries[entries >= 0]), list[str | None]()
    deeds = dict(zip(cited.tolist(), _deeds(catalog, histories, cited), strict=True))
    for first, second in zip(*entries.reshape(2, -1).tolist(), strict=True):
        if second >= 0:
            (verb, name), (next_verb, next_name) = deeds[first], deeds[second]
            said.append(f"{verb} {name} and " + (next_name if next_verb == verb else f"{next_verb} {next_name}"))
        else:
            said.append(" ".join(deeds[first]) if first >= 0 else None)
    return said


def _deeds(catalog: Catalog, history: Histories, entries: Ints) -> list[tuple[str, str]]:
    """What the person did with each entry's item: a verb, and its object."""
    deeds, feedback, ratings = [], history.feedback, history.column("ratings")[entries].tolist()
    is_rated, are_stars = feedback.is_rated, feedback.kind == "stars"
    for item, rating, is_number in zip(
        history.items[entries].tolist(), ratings, _are_numbers(history, entries), strict=True
    ):
        name = catalog.name_of(item)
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
        rated, latest = np.flatnonzero(~np.isnan(events.ratings)), np.zeros(len(history.items) + 1, np.int64)
        np.maximum.at(latest, history.entries_of_events()[rated], rated)
        entries = latest[entries]
    are_numbers: list[bool] = (events.names[entries] < 0).tolist()
    return are_numbers
