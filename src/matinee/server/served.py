"""One model in service: its fit, all that the store was told since, and the operator's standing conditions."""

import statistics
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from matinee.data.catalog import Catalog
from matinee.errors import StorageError
from matinee.events import EventStore
from matinee.live import LiveModel, Person
from matinee.live.trends import Trends
from matinee.online.adjusting import ItemCounts, bandit_of
from matinee.online.exploration import Bandit
from matinee.recommender import Recommender
from matinee.server.work import repeat

QUICK_SECONDS = 0.005  # A model that takes longer for one list is kept off the event loop.
TRENDS_SECONDS = 10


class Offer(NamedTuple):
    """The stages from a live model to what is served. Each is kept for as long as the one before it holds."""

    live: Recommender
    restricted: Recommender  # To the standing conditions.
    trending: Recommender


class ServedModel:
    def __init__(self, name: str, rec: Recommender, store: EventStore, where: Sequence[str]) -> None:
        self.name, self.live, self._where = name, LiveModel(rec, store), where
        self.fitted_users: int = rec.info()["users"]
        self._trends = Trends(store, rec.data, after=self.live.mark)
        self._popularity = rec.data.counts
        self._lock = threading.Lock()
        self._bandit: tuple[Catalog, ItemCounts, Bandit] | None = None
        self._offer = self._offer_of(self.live.read([])[0])
        self.is_quick = _warm(self._offer.trending)
        repeat(self.follow_trends, TRENDS_SECONDS)

    def _offer_of(self, live: Recommender) -> Offer:
        rec = live.with_answers(live.answers.restricted(live.answers.allowed(self._where))) if self._where else live
        return Offer(live, rec, self._trends.applied(rec))

    def read(self, users: Sequence[str | None] = ()) -> tuple[Recommender, list[Person]]:
        """The recommender and some users as of now, from one look at the store."""
        live, people = self.live.read(users)
        if (offer := self._offer).live is not live:
            with self._lock:
                offer = self._offer = self._offer if self._offer.live is live else self._offer_of(live)
        return offer.trending, people

    def read_quickly(self, users: Sequence[str | None]) -> tuple[Recommender, list[Person | None]]:
        """`read`, with None for whoever would take long, as everyone does after a change to the catalog."""
        (live, people), offer = self.live.read_quickly(users), self._offer
        return offer.trending, people if live is offer.live else [None] * len(people)

    def follow_trends(self) -> None:
        with suppress(StorageError):
            if self._trends.refresh():
                with self._lock:
                    rec = self._trends.applied(self._offer.restricted)
                    rec.recommend(history=rec.data.items.ids[:1].to_list(), why=True)  # Or a request would warm it.
                    self._offer = self._offer._replace(trending=rec)

    def bandit(self, rec: Recommender, counts: ItemCounts) -> Bandit:
        catalog = rec.data.items
        if not (kept := self._bandit) or kept[0] is not catalog or kept[1] is not counts:
            kept = self._bandit = catalog, counts, bandit_of(catalog, self._popularity, counts)
        return kept[2]


def _warm(rec: Recommender) -> dict[bool, bool]:
    """Compile and index whatever a first request would wait for. Says if lists are quick, by whether with reasons."""
    answers, item, users = rec.answers, rec.data.items.ids[0], rec.data.users.ids.head(5).to_list() or [None]
    query = answers.query(users[0], history=[item, item], why=True, diversity=0.5)
    answers.lists([query, *map(answers.query, [None, *users])])
    if rec.repeats and rec.repeats.tables:
        answers.lists([answers.query(users[0], cart=item, why=True), answers.query(users[0], include_seen=True)])
    answers.home(query)
    answers.predictions(item, query.histories)
    answers.similar(item, answers.query(why=True))
    answers.search("the movie")
    rec.finder.candidates("\N{SYMBOL FOR NULL}", quiet=True)  # A name that matches nothing tries every index of titles.

    def seconds(user: str | None, why: bool) -> float:
        start = time.thread_time()
        answers.lists([answers.query(user, why=why)])
        return time.thread_time() - start

    return {why: statistics.median(seconds(user, why) for user in users) < QUICK_SECONDS for why in (False, True)}
