"""A model together with everything that its event store was told after the fit."""

import logging
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

from matinee import progress
from matinee.data.histories import Histories
from matinee.errors import MatineeError, NotFoundError, StorageError
from matinee.events import EventStore
from matinee.events.changes import file_digests
from matinee.events.records import PRESENCE, ItemChange, Record
from matinee.events.scales import converter, scale_of
from matinee.live.checks import check_text, checked_record, item_id, storable, user_key
from matinee.live.edition import Edition, catalog_date, mark_of, outdated_by, replaced_values
from matinee.live.finding import fingerprint
from matinee.live.history import fitted_rows, history_now
from matinee.recommender import Recommender
from matinee.words import listed, shown

MAX_EVENTS = 10_000  # A user's latest events that count before the next fit.
MAX_COLUMNS = 200
QUICK_EVENTS = 200  # More than so many take too long to read on a server's event loop,
QUICK_ENTRIES = 5000  # and a longer history too long to score.
log = logging.getLogger("matinee.server")


class Person(NamedTuple):
    history: Histories  # Of one row.
    shown: str | None = None  # What the store keeps of the lists that they were given.
    user: str | None = None


class Receipt(NamedTuple):
    stored: int
    duplicates: int
    unknown: list[str]  # Items that the catalog lacks. Their events are stored, and count once it has them.


class Erased(NamedTuple):
    events: int
    known: bool  # Whether the model or the store had anything on the user.
    scrubbed: bool  # See `Erasure`.


class LiveModel:
    """Every read asks the store what has changed, so all workers and replicas agree at once. Threads may share it."""

    def __init__(self, rec: Recommender, store: EventStore, write: bool = True) -> None:
        """Without `write`, it leaves no note in the store."""
        self.fitted, self.store, self._lock = rec, store, threading.Lock()
        self.mark = mark_of(rec.data, store) or 0
        self.is_degraded = False  # The last read failed.
        self._dated = catalog_date(rec.data, store, write)
        if write:
            store.adopt(fingerprint(rec.data), scale_of(rec.data.feedback))
            store.revise_items(outdated_by(rec.data, store, self._dated))
        self.edition = self._first_edition()
        self._warn_of_unused_events()

    @property
    def rec(self) -> Recommender:
        """With the changes to items as of the last read."""
        return self.edition.rec

    def read(self, users: Sequence[Any]) -> tuple[Recommender, list[Person]]:
        """The recommender and some users (or None, for a visitor) as of now. That is one round trip to the store,
        and two more for each user who has done something since they were last read.

        While the store is down, nobody can tell who has been erased, so everyone is a visitor.
        """
        rec, people = self._read(users, quick=False)
        return rec, [person for person in people if person]

    def read_quickly(self, users: Sequence[Any]) -> tuple[Recommender, list[Person | None]]:
        """`read`, with None for whoever would take long to read or to score: everyone, after a change to items."""
        return self._read(users, quick=True)

    def _read(self, users: Sequence[Any], quick: bool) -> tuple[Recommender, list[Person | None]]:
        names, people = [user_key(user) for user in users], list[Person | None]()
        try:
            versions = self.store.versions([name for name in names if name is not None])
            if versions.items != (edition := self.edition).seq:
                if quick:
                    return edition.rec, [None] * len(names)
                edition = self._latest_edition()
            for name in names:
                history = self.history(edition, name, versions.users.get(name or "", 0), quick)
                if history is None or (quick and len(history.items) > QUICK_ENTRIES):
                    people.append(None)
                else:
                    people.append(Person(history, versions.shown.get(name or ""), name))
        except StorageError as error:
            if not self.is_degraded:
                log.warning("Lists are not personal until the event store is back: %s", error)
            self.is_degraded, rec = True, self.rec
            return rec, [Person(rec.data.history(None))] * len(names)
        if self.is_degraded:
            log.info("The event store is back.")
            self.is_degraded = False
        return edition.rec, people

    def is_changed(self, edition: Edition, user: str, seq: int) -> bool:
        """Whether a user whose last change has that `seq` may have another history than the model's."""
        if not 0 < seq <= self.mark:
            return seq > 0
        data = self.fitted.data
        return len(edition.rec.data.items) > len(data.items) or data.users.position(user) is None

    def history(self, edition: Edition, user: str | None, seq: int, quick: bool = False) -> Histories | None:
        """Of a user whose last change has that `seq`. Only with `quick` may it be None."""
        data, fitted = edition.rec.data, self.fitted.data
        if user is None or not self.is_changed(edition, user, seq):
            return data.history(user)
        if (cached := edition.histories.get(user)) and cached[0] == seq:
            return cached[1]
        # The fit has left out the events on items that it lacked, and all those of a user who had too few.
        is_in_fit = len(data.items) == len(fitted.items) and fitted.users.position(user) is not None
        spans, events = self.store.timeline(user, self.mark * is_in_fit, QUICK_EVENTS if quick else MAX_EVENTS)
        if quick and len(events) == QUICK_EVENTS:
            return None
        if rows := fitted_rows(data, spans, self.mark):
            events = [one for one in events if one.seq > self.mark or fitted.items.position(one.item) is None]
        edition.histories.keep(user, seq, history := history_now(data, user, rows, events, self.mark))
        return history

    def _first_edition(self) -> Edition:
        return Edition.first(self.fitted, self.store.items(), mark_of(self.fitted.data, self.store), self._dated)

    def _latest_edition(self) -> Edition:
        with self._lock:
            if changes := self.store.items(after=self.edition.seq):
                self.edition = self.edition.following(changes, changes[-1].seq)
            elif self.store.versions([]).items < self.edition.seq:  # A backup was restored.
                self.edition = self._first_edition()
            return self.edition

    def _warn_of_unused_events(self) -> None:
        data, events = self.rec.data, self.store.recent(self.mark, MAX_EVENTS)
        unknown = [item for item, *_ in events if data.items.position(item) is None]
        convert = converter(data.feedback)
        unsaid = [event or f"{rating:g}" for _, rating, event, scale in events if not convert(rating, event, scale)]
        for found, why in ((unknown, "name items that the model lacks"), (unsaid, "mean nothing on its scale")):
            if found:
                some = listed(list(dict.fromkeys(found)), 5)
                progress.warn(f"{len(found):,} of the latest {len(events):,} events in {self.store} {why}: {some}")

    def add_feedback(self, given: Sequence[Record]) -> Receipt:
        """Store all of it or none. An item is given by id or title, and a time in any form that `as_time` takes."""
        rec = self._latest_edition().whole
        records = [checked_record(rec, one) for one in given]
        stored = self.store.add(records)
        unknown = dict.fromkeys(one.item for one in records if rec.data.items.position(one.item) is None)
        return Receipt(stored, len(records) - stored, list(unknown))

    def retract(self, user: Any, item: Any) -> int:
        """Take back what a user said of an item, in the store and in any log. Returns how many events that was."""
        user, edition = storable(user, "user"), self._latest_edition()
        item, timeline = item_id(edition.whole, item), self._history(edition, user).timeline
        counting = int((timeline.items == edition.whole.data.items.index.get(item, -1)).sum())
        return max(self.store.retract(user, item), counting)

    def merge(self, guest: Any, account: Any) -> int:
        """Give an account all that a guest has done so far, here and in any log. Returns how many events that is."""
        if (guest := storable(guest, "user")) == (account := storable(account, "user")):
            raise MatineeError(f"{shown(guest)} cannot be merged into itself; give two users")
        counting = len(self._history(self._latest_edition(), guest).timeline.items)
        return max(self.store.merge(guest, account), counting)

    def knows(self, user: Any) -> bool:
        """Whether anything still counts for a user."""
        if (name := user_key(user)) is None:
            return False
        history = self._history(self._latest_edition(), name)
        return history.rows is not None or len(history.timeline.items) > 0

    def erase(self, user: Any) -> Erased:
        known = self.knows(user := storable(user, "user"))
        events, lists, scrubbed = self.store.erase(user)
        self.edition.histories.pop(user, None)
        return Erased(events, known or events + lists > 0, scrubbed)

    def _history(self, edition: Edition, user: str) -> Histories:
        history = self.history(edition, user, self.store.versions([user]).users.get(user, 0))
        assert history is not None
        return history

    def put_items(self, rows: Sequence[dict[str, Any]]) -> list[str]:
        """Add items or change some of their columns, all or none. Returns the ids that still name no item."""
        from matinee.data.reading.updates import respelled, update_catalog

        while True:
            edition = self._latest_edition()
            catalog, changes = edition.whole.data.items, []
            spelled = [respelled(row, catalog) | {"item": storable(row["item"], "item")} for row in rows]
            new_columns = {name for row in spelled for name in row} - {"item", *catalog.kinds}
            if new_columns and len(new_columns) + len(catalog.kinds) > MAX_COLUMNS:
                raise MatineeError(f"the catalog would have more than {MAX_COLUMNS} columns")
            check_text(*new_columns)
            update_catalog(catalog, spelled)  # It refuses what does not suit the columns.
            for row in spelled:
                changes.append(ItemChange(row["item"], PRESENCE, True))
                changes += [ItemChange(row["item"], name, value) for name, value in row.items() if name != "item"]
            # A change that would break lists must fail here, before it can outlast a restart.
            changed = edition.following(changes, edition.seq)
            changed.rec.recommend(n=1, history=changed.rec.data.items.labels["item"][:1])
            data = self.fitted.data
            bases = file_digests(changes, data.items, replaced_values(data))
            based = [one._replace(base=base) for one, base in zip(changes, bases, strict=True)]
            # Meanwhile, another worker may have given a new column another type.
            if seqs := self.store.put_items(based, edition.seq if new_columns else None):
                break
        with self._lock:
            if self.edition is edition and seqs[0] == edition.seq:
                self.edition = changed.following([], seqs[1])
        items = dict.fromkeys(row["item"] for row in spelled)
        return [item for item in items if changed.whole.data.items.position(item) is None]

    def remove_item(self, name: Any) -> str:
        """Take an item out of every answer until it is put again, and return its id."""
        rec = self._latest_edition().whole
        if rec.data.items.position(item := item_id(rec, name)) is None:
            raise NotFoundError(rec.finder.complaint(str(name), []))
        self.store.put_items([ItemChange(item, PRESENCE, False, "")])
        return item
