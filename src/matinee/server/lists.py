"""A request for a list or a home page, from the person's history to the logged answer."""

import secrets
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby

from xxhash import xxh3_64_intdigest

from matinee import progress
from matinee.errors import MatineeError
from matinee.events.records import LoggedList
from matinee.live import Person
from matinee.online.adjusting import adjusted, ignored_items, picks_for
from matinee.online.list_log import KEPT_ITEMS
from matinee.query.answer import Answer
from matinee.ranking.query import Query
from matinee.recommender import Recommender
from matinee.server import schemas
from matinee.server.deployment import Deployment
from matinee.server.presenting import Json, Notes, check_columns, history_of, options_of, rows_of
from matinee.server.served import ServedModel

QUICK_DEPTH, QUICK_NAMES = 100, 20
STORE_DOWN = "the event store is down, so this list knows nothing stored of the user"


class ListRequest:
    """One request, with its person as the store has them now."""

    def __init__(self, site: Deployment, model: ServedModel, rec: Recommender, person: Person, ask: schemas.AskHome):
        self.site, self.model, self.rec, self.person, self.ask = site, model, rec, person, ask
        self.notes, self.now, self.user = Notes(), time.time(), person.user
        if ask.user is not None and person.user is None and model.live.is_degraded:
            self.notes.warn(STORE_DOWN)
            site.metrics.fallbacks.inc()
        check_columns(rec.data.items, ask.columns)
        with progress.listening(self.notes):
            query = rec.answers.query(None, ask.n, history=history_of(rec, person, ask), **options_of(ask))
        self.query = self._adjusted(query)

    def _adjusted(self, query: Query) -> Query:
        """With what the person has ignored sunk, and with slots for new items."""
        ask, site = self.ask, self.site
        is_open = not (query.about or query.cart or query.only_seen)  # Else a new item would be beside the point.
        if ask.explore and not is_open:
            raise MatineeError("explore does not go with about, cart or only_seen")
        share = site.rules.explore * (is_open and ask.placement is not None) if ask.explore is None else ask.explore
        is_later_page = bool(query.offset and ask.placement)
        counts = site.log.impressions(self.user, self.person.shown, self.now, is_later_page=is_later_page)
        ignored = {} if query.about else ignored_items(query.histories, counts, self.rec.data.items, self.now)
        if not share:
            return adjusted(query, ignored, None, 0, 0)
        # One seed for all pages of a list. Visitors without an id share theirs, so it has to change sooner.
        seed = xxh3_64_intdigest((self.user or "").encode(), int(self.now // (3600 if self.user else 10)))
        picks = picks_for(query, self.model.bandit(self.rec, site.item_counts), ignored, seed)
        return adjusted(query, ignored, picks, share, seed)

    def logged(self, body: Json, rows: list[Json]) -> Json:
        """The body with its notes. With a placement, the list is logged, and the body names it."""
        if (placement := self.ask.placement) is not None:
            body |= {"list_id": secrets.token_hex(8), "model": self.model.name}
            items, split = [row["item"] for row in rows[:KEPT_ITEMS]], self.site.split.label
            shown = LoggedList(body["list_id"], self.now, self.user, placement, self.model.name, split, items)
            picks = [row["item"] for row in rows if row["source"] == "explore"]
            if not self.site.log.add(shown, is_first_page=not self.query.offset, picks=picks):
                self.site.metrics.lists_dropped.inc()
        return self.notes.beside(body)

    def listing(self, answer: Answer) -> Json:
        return self.logged({"items": (rows := rows_of(answer, self.ask.columns))}, rows)


def _request(site: Deployment, ask: schemas.AskHome) -> ListRequest:
    rec, (person,) = (model := site.model_for(ask.user)).read([ask.user])
    return ListRequest(site, model, rec, person, ask)


def recommend(site: Deployment, ask: schemas.Ask) -> Json:
    request = _request(site, ask)
    with progress.listening(request.notes):
        return request.listing(request.rec.answers.list_for(request.query))


def home(site: Deployment, ask: schemas.AskHome) -> Json:
    request = _request(site, ask)
    with progress.listening(request.notes):
        items = rows_of(request.rec.answers.home(request.query), ask.columns)
    runs = groupby(items, lambda item: (item.pop("row"), item.pop("kind")))
    rows = [{"title": title, "kind": kind, "items": list(run)} for (title, kind), run in runs]
    return request.logged({"rows": rows}, items)


def is_quick(ask: schemas.Ask) -> bool:
    """Whether a request may be answered on the event loop, where it holds up all others."""
    names = len(ask.exclude) + len(ask.among or ()) + len(ask.cart or ())
    return ask.n + ask.offset <= QUICK_DEPTH and names <= QUICK_NAMES and not (ask.about or ask.diversity)


def recommend_together(site: Deployment, asks: Sequence[schemas.Ask]) -> list[Json | None]:
    """`recommend` for several, with one look at the store and one scoring for each model.

    None stands for a request that is slow or fails, and must be answered by itself.
    """
    bodies: list[Json | None] = [None] * len(asks)
    batches: defaultdict[ServedModel, list[int]] = defaultdict(list)
    for at, ask in enumerate(asks):
        if (model := site.model_for(ask.user)).is_quick[ask.why]:
            batches[model].append(at)
    for model, batch in batches.items():
        rec, people = model.read_quickly([asks[at].user for at in batch])
        with suppress(Exception):  # By itself, only the guilty request fails.
            requests = {
                at: ListRequest(site, model, rec, person, asks[at])
                for at, person in zip(batch, people, strict=True)
                if person
            }
            answers = rec.answers.lists([one.query for one in requests.values()])
            for (at, one), answer in zip(requests.items(), answers, strict=True):
                bodies[at] = one.listing(answer)
    return bodies
