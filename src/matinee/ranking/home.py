"""A home page: rows of items for one person, from one scoring and with no item in two rows."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.errors import MatineeError
from matinee.models.base import Scorer
from matinee.ranking.lists import PERSONAL, POPULAR, Lists
from matinee.ranking.predictions import would_dislike
from matinee.ranking.query import Query, Topic
from matinee.ranking.ranker import Ranker
from matinee.ranking.reasons import grounds_of, worded
from matinee.ranking.scored import Scored, scores_of
from matinee.ranking.series import next_parts
from matinee.ranking.similar import likenesses
from matinee.ranking.tastes import match_of, tastes

TASTES = 4
SHORTEST = 3  # A row about a taste, a trend or the like is not worth showing with fewer items.
LOVED = 1.5  # The strength of 4.5 stars.


class Row(NamedTuple):
    kind: str  # top, again, taste, series, trending, gems or new.
    title: str
    items: Ints
    scores: Floats
    sources: Ints
    reasons: list[str]  # Empty where none were asked for.


def home(ranker: Ranker, query: Query) -> list[Row]:
    """The first row is the list that `query` asks for. The others keep to its filters, and to what is left."""
    if query.offset or query.only_seen or query.cart:
        raise MatineeError("offset, only_seen and cart are for one list, not for a home page")
    page = _Page(ranker, query)
    rows = [row for row in page.rows() if len(row.items)]
    return _explained(ranker, page.scorer, query, rows) if query.why else rows


class _Page:
    def __init__(self, ranker: Ranker, query: Query) -> None:
        self.ranker, self.query, self.history = ranker, query, query.histories
        self.scorer = ranker.scorer_for(query)
        self.scored = Scored(scores_of(ranker, self.scorer, self.history))
        self.left = ranker.allowed(query).copy()
        self.is_personal = bool(ranker.knows(self.scorer, self.history)[0]) and self.scorer.is_personal

    def rows(self) -> Iterator[Row]:
        facts = self.ranker.facts
        top = self.ranker.rank_by(self.scored, self.query.changed(why=False))
        yield self._take("top", "Top picks" if self.is_personal else "Popular", top, 1)
        if facts.log.are_repeated and len(self.history.items):
            due = self.ranker.rank(self._plain(self.left, only_seen=True, hide=(), why=self.query.why))
            yield self._take("again", "Again", due, 1)
        series = self._series()  # It claims its items first, but is often too short to be shown so high.
        yield from map(self._taste, islice(tastes(self.history, facts.neighborhoods), TASTES))
        yield series
        trend = Topic(np.log1p(facts.trend(self.ranker.activity)), lambda items: ["trending"] * len(items))
        yield self._ranked("trending", "Trending", self._plain(self.left, about=trend))
        yield self._ranked("gems", "Hidden gems", self._plain(self.left & facts.gems))
        yield self._ranked("new", "New arrivals", self._plain(self.left & facts.arrivals))

    def _series(self) -> Row:
        allowed = self.ranker.allowed(self.query).copy()
        allowed[self.ranker.skipped(self.query).items] = False
        items, earlier = next_parts(self.ranker.series, self.history, allowed)
        wanted = np.flatnonzero(self.left[items] & ~would_dislike(self.ranker.predictor, self.history, items))
        best = wanted[np.argsort(-self.scored.scores[items[wanted]], kind="stable")[: self.query.n]]
        items, said = items[best], [f"follows {self.ranker.data.items.name_of(item)}" for item in earlier[best]]
        scores, sources = self.scored.scores[items], np.full(len(items), PERSONAL)
        return self._take("series", "Next in a series", Lists(items[None], scores[None], sources[None], [said]), 1)

    def _taste(self, entries: Ints) -> Row:
        history, items = self.history, self.history.items[entries]
        strength, verb = history.strength[entries[0]], "chose"
        if history.feedback.is_rated:
            verb = "loved" if strength >= LOVED else "liked" if strength >= 1 else "saw"
        match = match_of(items, self.ranker.facts.neighborhoods, history.n_items)
        allowed = self.left & ~self._in_series_of(items)  # A row of one film's sequels says nothing new.
        query = self._plain(allowed, about=Topic(match, lambda found: likenesses(self.ranker, items, found)))
        return self._ranked("taste", f"Because you {verb} {self.ranker.data.items.name_of(items[0])}", query)

    def _in_series_of(self, items: Ints) -> Mask:
        if (series := self.ranker.series) is None:
            return np.zeros_like(self.left)
        own = series.series_of[items]
        return np.isin(series.series_of, own[own >= 0])

    def _plain(self, allowed: Mask, **changes: Any) -> Query:
        asked = self.query
        plain = Query(self.history, asked.n, allowed, include_seen=asked.include_seen, hide=asked.hide)
        return plain.changed(**changes)

    def _ranked(self, kind: str, title: str, query: Query) -> Row:
        row = self._take(kind, title, self.ranker.rank_by(self.scored, query), min(SHORTEST, query.n))
        if query.about and self.query.why and len(row.items):
            return row._replace(reasons=query.about.reasons(row.items))
        return row

    def _take(self, kind: str, title: str, lists: Lists, shortest: int) -> Row:
        listed = lists.items[0] >= 0
        listed &= listed.sum() >= shortest
        items, sources = lists.items[0, listed], lists.sources[0, listed]
        self.left[items] = False
        if not self.is_personal and kind not in ("again", "series", "taste"):
            sources = np.where(sources == PERSONAL, POPULAR, sources)
        return Row(kind, title, items, lists.scores[0, listed], sources, lists.reasons[0] if lists.reasons else [])


def _explained(ranker: Ranker, scorer: Scorer, query: Query, rows: list[Row]) -> list[Row]:
    """Give the model's reasons to the rows that have none of their own. It is asked once, as that is the cost."""
    if not (bare := [row for row in rows if not row.reasons]):
        return rows
    items, sources = (np.concatenate([getattr(row, name) for row in bare]) for name in ("items", "sources"))
    (grounds,) = grounds_of(scorer, ranker.data, query.histories, items[None])
    said = iter(worded(grounds, query.changed(about=None), items, sources))
    return [row if row.reasons else row._replace(reasons=[*islice(said, len(row.items))]) for row in rows]
