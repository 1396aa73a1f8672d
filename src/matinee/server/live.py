"""A model together with everything that the server was told after it was fitted."""

import logging
import math
import statistics
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from matinee.data.catalog import Catalog
from matinee.data.feedback import Event
from matinee.data.reading.updates import respelled, update_catalog
from matinee.errors import MatineeError, NotFoundError
from matinee.events.sqlite import EventStore, Record
from matinee.query.history import Entry
from matinee.ranking.lists import SOURCES, Request
from matinee.recommender import Recommender, load
from matinee.server.ids import WHOLE, Spelling, check_ids
from matinee.server.schemas import MAX_COLUMNS, MAX_HISTORY, Feedback

Rows = list[dict[str, Any]]
QUICK_SECONDS = 0.005  # A model that takes longer for one list is kept off the event loop,
QUICK_ENTRIES = 2000  # as is a longer history.
log = logging.getLogger("matinee.server")


class Person(NamedTuple):
    """As `Recommender` takes one: a user whose stored history counts, if any, and what came after it."""

    user: str | None
    history: list[Entry]


class Edition:
    """The recommender with the changes to items up to `items_seq`."""

    def __init__(self, rec: Recommender, items_seq: int) -> None:
        self.rec, self.items_seq = rec, items_seq
        self.plain_lists([(len(rec.data.users) - 1, 10), (-1, 10)])  # So that no set-up is left for the event loop.

    def plain_lists(self, asked: Sequence[tuple[int, int]]) -> list[Rows]:
        """For each training row (or -1) and length, the rows of `Recommender.recommend` with no other option."""
        rows, lengths = zip(*asked, strict=True)
        rec, labels = self.rec, self.rec.data.items.labels
        ids, titles = labels["item"], labels.get("title")
        histories = rec.data.histories.of_users(np.array(rows, np.int32))
        lists = rec.ranker.rank(histories, Request(max(lengths), rec.finder.everything))

        def row(item: int, score: float, source: int) -> dict[str, Any]:
            title = {"title": titles[item]} if titles else {}
            return {"item": ids[item], **title, "score": score, "source": SOURCES[source]}

        return [
            [row(*entry) for entry in zip(items[:n], scores, sources, strict=False) if entry[0] >= 0]
            for n, items, scores, sources in zip(lengths, *(column.tolist() for column in lists[:3]), strict=True)
        ]


class LiveModel:
    """It keeps nothing about a user in memory, so all workers agree at once."""

    def __init__(self, source: Path | Recommender, store: EventStore) -> None:
        rec = source if isinstance(source, Recommender) else load(source)
        self.store, self._lock = store, threading.Lock()
        self._taken_in: int = rec.data.origin.get("events", {}).get(store.id, 0)
        self._users, self._starts = rec.data.users.index, rec.data.histories.indptr
        self._user_id, self._item_id = Spelling(rec.data.users), Spelling(rec.data.items)
        self.edition = Edition(rec, 0)
        self._is_quick = _warm(self.current()) < QUICK_SECONDS

    def current(self) -> Edition:
        """The edition with every stored change to items. Those that the fit took in change nothing."""
        if self.store.latest(None)[0] > self.edition.items_seq:
            with self._lock:
                rows, seq = self.store.items(after=self.edition.items_seq)
                rec = self.edition.rec
                if (catalog := _updated(rec.data.items, rows)).table.equals(rec.data.items.table):
                    self.edition.items_seq = seq
                else:
                    self.edition = Edition(rec.with_catalog(catalog), seq)
        return self.edition

    def plain_row(self, user: str | None) -> int | None:
        """The user's training row (or -1), if the edition at hand can quickly answer from that alone."""
        user = user and self._user_id(user)
        items_seq, event_seq, erasure_seq = self.store.latest(user)
        row = -1 if user is None else self._users.get(user, -1)
        if items_seq > self.edition.items_seq or not self._is_quick:
            return None
        if row < 0 or erasure_seq > self._taken_in:
            return None if event_seq else -1
        is_short = self._starts[row + 1] - self._starts[row] <= QUICK_ENTRIES
        return row if is_short and event_seq <= self._taken_in else None

    def person(self, rec: Recommender, user: str | None) -> Person:
        if user is None:
            return Person(None, [])
        user = self._user_id(user)
        with self.store.transaction("DEFERRED"):
            # A user whom the fit left out, as with --min-user-ratings, is still known by all their events.
            is_fitted = user in self._users and self.store.latest(user)[2] <= self._taken_in
            events = self.store.events(user, self._taken_in if is_fitted else 0, MAX_HISTORY)
        return Person(user if is_fitted else None, [entry for event in events if (entry := _entry(rec, event))])

    def add_feedback(self, given: Sequence[Feedback]) -> int:
        """Store all of it or none, and return how many events were not retries."""
        rec, records = self.current().rec, []
        for one in given:
            user, item = self._user_id(one.user), self._known_item(rec, one.item)
            event = checked_event(item, one.rating, one.event)
            adds_up = math.isnan(rec.data.feedback.interpret(event)[0])
            records.append(Record(user, item, event.rating, event.event, one.timestamp, one.id, adds_up))
        check_ids([record.user for record in records], "user")
        return self.store.add(records)

    def _known_item(self, rec: Recommender, name: str) -> str:
        """A number is only ever an id, or feedback on a missing item 300 would be stored for the film "300"."""
        if (item := self._item_id(name)) in rec.data.items.index:
            return item
        if WHOLE.fullmatch(item) and name not in rec.data.items.index:
            raise NotFoundError(f'no item has the id "{item}"; add it, with a title, by PUT /v1/items')
        return str(rec.data.items.ids[rec.finder.find(name)])

    def erase(self, user: str) -> int:
        return self.store.erase(self._user_id(user))

    def put_items(self, rows: Rows) -> list[str]:
        """Store all of the rows or none, and return the ids that still name no item."""
        # Holding the write lock keeps another worker from giving a new column a different type meanwhile.
        with self.store.transaction():
            catalog = (edition := self.current()).rec.data.items
            rows = [respelled(row, catalog) | {"item": self._item_id(row["item"])} for row in rows]
            check_ids([row["item"] for row in rows], "item")
            columns = {name for row in rows for name in row} - {"item", *catalog.kinds}
            if columns and len(columns) + len(catalog.kinds) > MAX_COLUMNS:
                raise MatineeError(f"the catalog would have more than {MAX_COLUMNS} columns")
            self.store.put_items(rows)
            # An edition makes a list, so a change that would break lists is undone before it can outlast a restart.
            merged, seq = self.store.items(after=edition.items_seq)
            changed = Edition(edition.rec.with_catalog(update_catalog(catalog, merged)), seq)
        with self._lock:
            if seq > self.edition.items_seq:
                self.edition = changed
        return [row["item"] for row in merged if row["item"] not in changed.rec.data.items.index]


def checked_event(item: str, rating: float | None, name: str | None) -> Event:
    if rating is not None and name is not None:
        raise MatineeError(f'give "{item}" either a rating or an event, not both')
    return Event(item, rating) if rating is not None else Event(item, event=(name or "like").lower())


def _entry(rec: Recommender, event: Event) -> Entry | None:
    """None where a later model no longer has the event's item, scale or weight."""
    try:
        return Entry(rec.data.items.index[event.item], *rec.data.feedback.interpret(event), event.rating is None)
    except (KeyError, MatineeError):
        return None


def _updated(catalog: Catalog, rows: Rows) -> Catalog:
    """A change may not suit the catalog of a later model, which must still be served."""
    try:
        return update_catalog(catalog, rows) if rows else catalog
    except MatineeError as error:
        if len(rows) == 1:
            log.warning("Leaving out a stored change to item %r: %s", rows[0]["item"], error)
            return catalog
    return _updated(_updated(catalog, rows[: len(rows) // 2]), rows[len(rows) // 2 :])


def _warm(edition: Edition) -> float:
    """Compile and index whatever a first request would wait for, and return the processor time of one list."""
    rec = edition.rec
    user, item = rec.data.users.ids[0] if len(rec.data.users) else None, rec.data.items.ids[0]
    rec.recommend(user, history=[item], why=True, diversity=0.5)
    rec.predict_for(item, user)
    rec.similar(item)
    rec.search("the movie")
    times = []
    for row in range(min(5, len(rec.data.users))):
        start = time.thread_time()
        edition.plain_lists([(row, 10)])
        times.append(time.thread_time() - start)
    return statistics.median(times or [0])
