"""Laying what was learned between fits over a query: ignored items sink, and new ones get their slots."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from matinee.arrays import Ints
from matinee.data.catalog import Catalog
from matinee.data.histories import Histories
from matinee.online.exploration import Bandit, interleaved
from matinee.online.fatigue import FREE_IMPRESSIONS, HALF_LIFE_HOURS, faded, sunk
from matinee.ranking.lists import EXPLORE, Lists
from matinee.ranking.query import Query

HORIZON_SECONDS = 10 * HALF_LIFE_HOURS * 3600  # By then, a thousandth of an impression is left.
ItemCounts = Mapping[str, tuple[float, float]]  # Impressions and clicks, by id.


def ignored_items(history: Histories, logged: Mapping[str, float], catalog: Catalog, now: float) -> dict[int, float]:
    """The items that one person has been shown too often, by logged lists or `impression` events, and how often."""
    index = catalog.index
    ignored = {index[item]: n for item, n in logged.items() if n > FREE_IMPRESSIONS and item in index}
    events = history.timeline
    if events.times is None or not (ignored or (events.seen is not None and not events.seen.all())):
        return ignored
    if (lately := events.times.searchsorted(int(now) - HORIZON_SECONDS)) == len(events.items):
        return ignored
    seen, sent = events.column("seen")[lately:].tolist(), defaultdict[int, float](float)
    for item, time, is_seen in zip(events.items[lately:].tolist(), events.times[lately:].tolist(), seen, strict=True):
        if is_seen:
            sent.pop(item, None)
            ignored.pop(item, None)
        else:
            sent[item] += faded(time, now)
    # A site may both log a list and send its impressions, so the two are not added up.
    return ignored | {item: n for item, n in sent.items() if n > ignored.get(item, FREE_IMPRESSIONS)}


def bandit_of(catalog: Catalog, users: Ints, counts: ItemCounts) -> Bandit:
    """`users` covers the items of the fit. The catalog may have more."""
    shown, clicked = table = np.zeros((2, len(catalog)))
    for item, pair in counts.items():
        if (position := catalog.index.get(item)) is not None:
            table[:, position] = pair
    newness = np.zeros(len(catalog))
    if catalog.kinds.get("year") == "number":
        newness += catalog.table["year"].fill_null(0).to_numpy()
    newness[len(users) :] = np.inf
    return Bandit(np.pad(users, (0, len(catalog) - len(users))), shown, clicked, newness)


def picks_for(query: Query, bandit: Bandit, ignored: dict[int, float], seed: int) -> Ints:
    """The new items to try, best draw first, among those that the query allows and the person has not met."""
    allowed = np.ones(query.histories.n_items, np.bool_) if query.allowed is None else query.allowed.copy()
    allowed[query.histories.items] = allowed[list(ignored)] = False
    return bandit.picks(allowed, seed)


def adjusted(query: Query, ignored: dict[int, float], picks: Ints | None, share: float, seed: int) -> Query:
    """Each place keeps its score, so that scores still fall along the list."""

    def adjust(one: Lists) -> Lists:
        items, scores, sources, _ = one
        if ignored:
            order = sunk(items[0], ignored)
            items, sources = items.take(order, axis=1), sources.take(order, axis=1)
        if picks is not None and items.size:
            order = interleaved(items[0], picks, share, seed, query.offset + query.n)
            items = np.append(items, picks.astype(np.int32))[None, order]
            sources = np.append(sources, np.full(len(picks), EXPLORE))[None, order]
            scores = scores.take(np.arange(len(order)), axis=1, mode="clip")
        return Lists(items, scores, sources)

    return query.changed(adjust=adjust, spare=len(ignored)) if ignored or picks is not None else query
