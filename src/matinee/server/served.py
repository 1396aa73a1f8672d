"""One model in service: its fit, all that the store was told since, and the operator's standing conditions."""

import statistics
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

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


class ServedModel:
    def __init__(self, name: str, rec: Recommender, store: EventStore, where: Sequence[str]) -> None:
        self.name, self.live, self._where = name, LiveModel(rec, store), where
        self.fitted_users: int = rec.info()["users"]
        self._trends = Trends(store, after=self.live.mark)
        self._users = rec.data.counts  # Of each item.
        self._lock = threading.Lock()
        self._bandit: tuple[Catalog, ItemCounts, Bandit] | None = None
        self._made = self._making(self.live.read([])[0])
        self.is_quick = _warm(self._made[1])
        repeat(self.follow_trends, TRENDS_SECONDS)

    def _making(self, live_rec: Recommender) -> tuple[Recommender, Recommender]:
        """The live model's recommender, and the one that is served for it."""
        rec = live_rec.restricted(live_rec.answers.allowed(self._where)) if self._where else live_rec
        return live_rec, self._trends.applied(rec)

    def read(self, users: Sequence[str | None] = ()) -> tuple[Recommender, list[Person]]:
        """The recommender and some users as of now, from one look at the store."""
        live_rec, people = self.live.read(list(users))
        if (made := self._made)[0] is not live_rec:
            with self._lock:
                made = self._made = self._made if self._made[0] is live_rec else self._making(live_rec)
        return made[1], people

    def read_quickly(self, users: Sequence[str | None]) -> tuple[Recommender, list[Person]] | None:
        """`read`, or None where that would take long, as after a change to the catalog."""
        found, made = self.live.read(list(users), quick=True), self._made
        return (made[1], found[1]) if found and found[0] is made[0] else None

    def follow_trends(self) -> None:
        with suppress(StorageError):
            if self._trends.refresh():
                with self._lock:
                    self._made = self._making(self._made[0])

    def bandit(self, rec: Recommender, counts: ItemCounts) -> Bandit:
        catalog = rec.data.items
        if not (kept := self._bandit) or kept[0] is not catalog or kept[1] is not counts:
            kept = self._bandit = catalog, counts, bandit_of(catalog, self._users, counts)
        return kept[2]


def _warm(rec: Recommender) -> dict[bool, bool]:
    """Compile and index whatever a first request would wait for. Says if lists are quick, by whether with reasons."""
    answers, item, users = rec.answers, rec.data.items.ids[0], rec.data.users.ids.head(5).to_list() or [None]
    query = answers.query(users[0], history=[item], why=True, diversity=0.5)
    answers.lists([query, *map(answers.query, [None, *users])])
    answers.home(query)
    answers.predictions(item, query.histories)
    answers.similar(item)
    answers.search("the movie")
    rec.finder.candidates("\N{SYMBOL FOR NULL}", quiet=True)  # A name that matches nothing tries every index of titles.

    def seconds(user: str | None, why: bool) -> float:
        start = time.thread_time()
        answers.lists([answers.query(user, why=why)])
        return time.thread_time() - start

    return {why: statistics.median(seconds(user, why) for user in users) < QUICK_SECONDS for why in (False, True)}
