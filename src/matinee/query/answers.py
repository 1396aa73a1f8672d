"""Each question, from names to an `Answer`. Python, the command and HTTP all ask here."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import Any, Unpack

import numpy as np

from matinee import progress
from matinee.arrays import Floats, Mask
from matinee.data.histories import Histories
from matinee.data.ids import as_id
from matinee.errors import MatineeError, check_whole
from matinee.query.answer import Answer
from matinee.query.history import GivenHistory, interpreted
from matinee.query.items import ItemFinder, Several, several
from matinee.query.options import OPTIONS, Options
from matinee.query.users import Users
from matinee.ranking import predictions
from matinee.ranking.lists import SOURCES
from matinee.ranking.query import Interest, Query, Topic, checked_length
from matinee.ranking.ranker import Ranker
from matinee.words import shown


class Answers:
    def __init__(self, ranker: Ranker, finder: ItemFinder, users: Users, activity: Floats | None) -> None:
        self.ranker, self.finder, self.users, self.activity = ranker, finder, users, activity
        self.data, self.catalog = ranker.data, ranker.data.items
        self._passing = lru_cache(128)(self._all_of)  # Equal filters share a mask, so that their queries form a batch.

    def history(self, user: Any = None, given: GivenHistory = None, ordered: bool | None = None) -> Histories:
        """A user's stored history, if any, with the events of `given`. A ready one is taken as it is."""
        if isinstance(given, Histories):
            return given
        if user is None:
            stored = self._nobody
        elif not isinstance(user, str | int) and isinstance(user, Iterable):
            raise MatineeError("user takes one id; give ratings as history=..., and several users to recommend_all")
        else:
            stored = self.users.histories([user])
        return self.joined(user, stored, given, ordered)

    def joined(self, user: Any, stored: Histories, given: GivenHistory, ordered: bool | None) -> Histories:
        """Unless `ordered` says otherwise, the order of what was typed or exported says nothing of what comes next."""
        entries, is_typed = interpreted(given, self.finder, self.data.feedback)
        if not entries:
            return stored
        history = self.data.history(None if user is None else as_id(user), entries, stored=stored)
        if not len(stored.items) and (is_typed if ordered is None else not ordered):
            return replace(history, unordered=np.ones(1, np.bool_))
        return history

    def query(
        self, user: Any = None, n: int = 10, *, history: GivenHistory = None, **options: Unpack[Options]
    ) -> Query:
        """Resolve the arguments of `Recommender.recommend`."""
        if not options:
            return Query(self.history(user, history), n, self.ranker.offered)
        for name in options.keys() - OPTIONS:
            raise TypeError(f'there is no option "{name}"; the options are {", ".join(OPTIONS)}')
        rest: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
        histories = self.history(user, history, rest.pop("ordered", None))
        allowed = self.allowed(rest.pop("where", None), rest.pop("exclude", None), rest.pop("among", None))
        for name in rest.keys() & RESOLVERS:
            rest[name] = RESOLVERS[name](self, rest[name])
        return Query(histories, n, allowed, **rest)

    def allowed(self, where: Several = None, exclude: Several = None, among: Several = None) -> Mask:
        conditions = tuple(map(str, several(where)))
        allowed, warnings = self._passing(conditions)
        for warning in warnings:
            progress.warn(warning)
        if among is None and not (exclude := several(exclude)):
            return allowed
        return allowed & self.finder.allowed(None, exclude, among)

    def list_for(self, query: Query) -> Answer:
        return Answer.of(self.catalog, self.ranker.rank(query))

    def lists(self, queries: Sequence[Query]) -> list[Answer]:
        """`list_for` each, in as few batches as can be."""
        return [Answer.of(self.catalog, lists) for lists in self.ranker.rank_many(queries)]

    def group(self, queries: Sequence[Query], names: Sequence[str] | None = None) -> Answer:
        """One list for the people of all the queries, by the options of the first. `suits` holds their `names`."""
        from matinee.ranking.group import rank_group

        if not queries:
            raise MatineeError("a group needs at least one user or history")
        names = names or [f"person {at + 1}" for at in range(len(queries))]
        lists, suits = rank_group(self.ranker, queries[0], [one.histories for one in queries], names)
        answer = Answer.of(self.catalog, lists)
        answer.columns["suits"] = suits
        return answer

    def home(self, query: Query) -> Answer:
        """The rows one after another. `row` holds the title of each item's row, and `kind` what sort it is."""
        from matinee.ranking.home import home

        rows = home(self.ranker, query, self.activity)
        columns: dict[str, list[Any]] = {
            "score": [score for row in rows for score in row.scores.tolist()],
            "source": [SOURCES[source] for row in rows for source in row.sources.tolist()],
            "row": [row.title for row in rows for _ in row.items],
            "kind": [row.kind for row in rows for _ in row.items],
        }
        if query.why:
            columns["reason"] = [reason for row in rows for reason in row.reasons]
        return Answer(self.catalog, [item for row in rows for item in row.items.tolist()], columns)

    def similar(
        self,
        item: Several,
        n: int = 10,
        *,
        where: Several = None,
        exclude: Several = None,
        include_self: bool = False,
        offset: int = 0,
        why: bool = False,
    ) -> Answer:
        from matinee.ranking.similar import explain_similar, similar

        given = np.array([*dict.fromkeys(map(self.finder.find, several(item)))], np.int32)
        if not len(given):
            raise MatineeError("give at least one item to find the like of")
        check_whole("offset", offset, 0)
        page, scorer = slice(offset, offset + checked_length(n, len(self.catalog))), self.ranker.scorer
        found = similar(self.ranker, given, min(page.stop, len(self.catalog)), self.allowed(where, exclude))
        items, scores = found.items[found.items >= 0], found.scores[found.items >= 0]
        if include_self:
            own = given[self.ranker.offered[given]]
            itself = scorer.self_similarity() if len(given) == 1 else 1.0
            items, scores = np.append(own, items), np.append(np.full(len(own), itself), scores)
        items, scores = items[page], scores[page]
        columns: dict[str, list[Any]] = {"score": scores.tolist()}
        if len(given) == 1 and (distances := scorer.distance(scores)) is not None:
            columns["distance"] = distances.tolist()
        if why:
            said = zip(items.tolist(), explain_similar(self.ranker, given, items), strict=True)
            columns["reason"] = ["the item itself" if item in given else reason for item, reason in said]
        return Answer(self.catalog, items.tolist(), columns)

    def search(self, text: str, n: int = 10, *, where: Several = None) -> Answer:
        found, closeness = self.finder.search(str(text), checked_length(n, len(self.catalog)), self.allowed(where))
        return Answer(self.catalog, found.tolist(), {"score": closeness.tolist()})

    def predictions(self, items: Several, history: Histories) -> Answer:
        found = np.array([self.finder.find(item) for item in several(items)], np.int32)
        predicted = predictions.predict(self.ranker.predictor, history, np.zeros_like(found), found, None)
        return Answer(self.catalog, found.tolist(), {name: column.tolist() for name, column in predicted.items()})

    @cached_property
    def _nobody(self) -> Histories:
        return Histories.empty(1, len(self.catalog), self.data.feedback)

    def _all_of(self, conditions: tuple[str, ...]) -> tuple[Mask, list[str]]:
        with progress.listening(collected := progress.Collector()):
            return self.finder.allowed(conditions), collected.warnings

    def _interests(self, given: Several) -> tuple[Interest, ...]:
        return tuple(Interest(mask, said.wording) for said, mask in map(self.finder.matching, several(given)))

    def _cart(self, given: Several) -> tuple[int, ...] | None:
        return tuple(sorted(set(self.finder.find_all(several(given), "cart")))) or None

    def _hide(self, given: Several) -> tuple[int, ...]:
        codes = tuple(self.data.feedback.codes(map(str, several(given))))
        events = self.data.histories.timeline
        if codes and events.names is None and self.data.feedback.kind == "events" and len(events.items):
            progress.warn("this model file does not tell stored events apart, so all of them hide; fit it again")
        return codes

    def _about(self, text: str) -> Topic:
        about = self.ranker.facts.about
        if not (match := about.match(text)).any():
            progress.warn(f"nothing in the catalog fits {shown(text)}")
        return Topic(match, partial(about.reasons, text))


RESOLVERS: dict[str, Any] = {
    "interests": Answers._interests,
    "cart": Answers._cart,
    "hide": Answers._hide,
    "about": Answers._about,
}
