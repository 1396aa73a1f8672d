"""Each question, from names to an `Answer`. Python, the command and HTTP all ask here."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Any, Unpack
from weakref import proxy

import numpy as np

from matinee import progress
from matinee.arrays import Ints, Mask
from matinee.data.catalog import Catalog
from matinee.data.dataset import Dataset
from matinee.data.histories import Histories
from matinee.data.ids import as_id
from matinee.errors import MatineeError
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


@dataclass(frozen=True, eq=False)
class Answers:
    ranker: Ranker
    finder: ItemFinder
    users: Users

    @property
    def data(self) -> Dataset:
        return self.ranker.data

    @property
    def catalog(self) -> Catalog:
        return self.ranker.data.items

    def restricted(self, offered: Mask) -> "Answers":
        """Answers that hold only the marked items. A history may still name any."""
        finder = ItemFinder(self.catalog, offered & self.ranker.offered)
        return Answers(replace(self.ranker, offered=finder.everything), finder, self.users)

    def with_activity(self, items: Ints, times: Ints) -> "Answers":
        """Answers whose popularity and trends count one more user than the fit for each of `items`, at these times."""
        ranker, activity = self.ranker, np.bincount(items, minlength=len(self.catalog)).astype(np.float32)
        scorer, popularity = ranker.scorer.with_activity(items, times), ranker.popularity.with_activity(items, times)
        return replace(self, ranker=replace(ranker, scorer=scorer, popularity=popularity, activity=activity))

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
        """`ordered` says whether a history that stands alone is a sequence or a set of favorites.

        Unless it does, what a person typed or exported is a set, and the model judges the rest as it does a user's.
        """
        entries, is_typed = interpreted(given, self.finder, self.data.feedback)
        if not entries:
            return stored
        history = self.data.history(None if user is None else as_id(user), entries, stored=stored)
        if len(stored.items) or (ordered is None and not is_typed):
            return history
        return history.changed(unordered=np.array([not ordered]))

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
        if "cart" in rest and not rest["cart"] and not rest.get("only_seen"):  # An empty cart may hold repeats too.
            rest["include_seen"] = rest.get("include_seen") or self.ranker.facts.log.are_repeated
        return Query(histories, n, allowed, **rest)

    def allowed(self, where: Several = None, exclude: Several = None, among: Several = None) -> Mask:
        if where is None and exclude is None and among is None:
            return self.ranker.offered
        allowed, warnings = self._passing(tuple(map(str, several(where))))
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

    def group(self, query: Query, members: list[Histories], names: Sequence[str]) -> Answer:
        """One list for all the members, by the options of `query`. `suits` holds their `names`."""
        from matinee.ranking.group import rank_group

        if not members:
            raise MatineeError("a group needs at least one user or history")
        lists, suits = rank_group(self.ranker, query, members, names)
        answer = Answer.of(self.catalog, lists)
        answer.columns["suits"] = suits
        return answer

    def home(self, query: Query) -> Answer:
        """The rows one after another. `row` holds the title of each item's row, and `kind` what sort it is."""
        from matinee.ranking.home import home

        rows = home(self.ranker, query)
        columns: dict[str, list[Any]] = {
            "score": [score for row in rows for score in row.scores.tolist()],
            "source": [SOURCES[source] for row in rows for source in row.sources.tolist()],
            "row": [row.title for row in rows for _ in row.items],
            "kind": [row.kind for row in rows for _ in row.items],
        }
        if query.why:
            columns["reason"] = [reason for row in rows for reason in row.reasons]
        return Answer(self.catalog, [item for row in rows for item in row.items.tolist()], columns)

    def similar(self, item: Several, query: Query, include_self: bool = False) -> Answer:
        """The page that `query` asks for, of the items that are most like one or several."""
        from matinee.ranking.similar import explain_similar, similar

        given = np.array([*dict.fromkeys(map(self.finder.find, several(item)))], np.int32)
        if not len(given):
            raise MatineeError("give at least one item to find the like of")
        page, scorer = slice(query.offset, query.offset + query.n), self.ranker.scorer
        found = similar(self.ranker, given, query.depth, self.ranker.allowed(query))
        items, scores = found.items[found.items >= 0], found.scores[found.items >= 0]
        if include_self:
            own = given[self.ranker.offered[given]]
            itself = scorer.self_similarity() if len(given) == 1 else 1.0
            items, scores = np.append(own, items), np.append(np.full(len(own), itself), scores)
        items, scores = items[page], scores[page]
        columns: dict[str, list[Any]] = {"score": scores.tolist()}
        if len(given) == 1 and (distances := scorer.distance(scores)) is not None:
            columns["distance"] = distances.tolist()
        if query.why:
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

    @cached_property
    def _passing(self) -> Callable[[tuple[str, ...]], tuple[Mask, list[str]]]:
        """Equal filters share a mask, so that their queries form a batch. A cycle would keep old models alive."""
        return lru_cache(128)(partial(Answers._all_of, proxy(self)))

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
        return Topic(match, partial(about.reasons, text), is_described=True)


RESOLVERS: dict[str, Any] = {
    "interests": Answers._interests,
    "cart": Answers._cart,
    "hide": Answers._hide,
    "about": Answers._about,
}
