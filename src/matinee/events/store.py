"""Feedback, retractions, merges and erasures: the logic of an event store, the same on every database.

A merge moves no rows. It ends the guest's current span and gives that to the account, so the rows of a model and of a
log file follow by the same rule as the store's own. An erasure is a merge into nobody that also blanks the rows.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import polars as pl

from matinee.events import retries
from matinee.events.database import Row, Session
from matinee.events.items import CHANGES_AFTER, ItemChanges, as_changes
from matinee.events.lists import BLANK_LISTS, LoggedLists
from matinee.events.records import FOREVER, SECOND, Record, Span, StoredEvent, Versions
from matinee.events.snapshot import EVENTS, Snapshot
from matinee.events.tables import frame_of, moves_since, owner_finder, reserve, with_owners

SCALE = "CASE WHEN rating IS NOT NULL THEN coalesce(scale, (SELECT first_scale FROM store)) END"
ALL_EVENTS = f"""SELECT seq, "user", item, rating, event, timestamp, {SCALE}, basket, list_id
    FROM events WHERE "user" IS NOT NULL AND seq > ?"""
IS_SAID = "(rating IS NOT NULL OR event IS NOT NULL)"  # Neither blanked nor a retraction.
IN_SPAN = '"user" = ? AND seq > ? AND seq <= ?'
# Deleting rows makes SQLite move their neighbors, and leave copies behind that a later erasure would miss.
# A row that only shrinks stays where it is, and `secure_delete` zeroes what it held.
BLANK_EVENTS = "UPDATE events SET " + ", ".join(f'"{name}" = NULL' for name in [*list(EVENTS)[1:], "request"])
VERSIONS = """SELECT NULL, items_seq, moved_to FROM store
    UNION ALL SELECT "user", seq, NULL FROM users WHERE "user" IN ?
    UNION ALL SELECT "user", 0, shown FROM lists WHERE "user" IN ? AND shown IS NOT NULL"""


class Erasure(NamedTuple):
    events: int
    lists: int
    scrubbed: bool  # If not, another program is reading the file, and the bytes are overwritten once it has finished.


class EventStore(ItemChanges, LoggedLists):
    """Any number of threads, processes and, on PostgreSQL, machines may share a store. See `open_store`."""

    def add(self, records: Sequence[Record]) -> int:
        """Store the records that are neither retries nor from before an erasure, and return how many that is."""
        keys = retries.digests(records)
        with self._writing() as db:
            first = reserve(db, len(records))
            is_new, now = retries.first_times(db, records, keys, first), first // SECOND
            owner = owner_finder(db, (one.user for one in records if one.timestamp is not None))
            rows, receipts = [], {}
            for seq, (one, key, new) in enumerate(zip(records, keys, is_new, strict=True), first):
                # A date ahead would override all that comes before it is reached.
                timestamp = now if one.timestamp is None else min(one.timestamp, now)
                # A queue that delivers late must neither bring back what was erased, nor leave a guest's events behind.
                user = one.user if one.timestamp is None else owner(one.user, (timestamp + 1) * SECOND)
                if new and user is not None:
                    outlasts_erasure = one.id is not None or (one.timestamp is not None and one.timestamp > now)
                    rows.append((seq, user, *one[1:4], timestamp, *one[6:], None if outlasts_erasure else key))
                    receipts[key] = first + len(records) - 1
            db.insert("events", rows)
            upsert = "INSERT INTO receipts VALUES (?, ?) ON CONFLICT (digest) DO UPDATE SET seq = excluded.seq"
            db.run_many(upsert, receipts.items())
            _touch(db, {row[1] for row in rows})
        return len(rows)

    def retract(self, user: str, item: str) -> int:
        """Take back all that a user has said of an item, here and in any log. Returns how many events were stored."""
        with self._writing() as db:
            said = f"{BLANK_EVENTS} WHERE {IN_SPAN} AND item = ? AND {IS_SAID}"
            count = sum(db.run(said, *span, item) for span in _spans(db.rows, user))
            seq = reserve(db, 1)
            db.insert("events", [(seq, user, item, None, None, seq // SECOND, None, None, None, None)])
            _touch(db, [user])
        return count

    def merge(self, guest: str, account: str) -> int:
        """Give an account all that a guest has done so far. Returns how many stored events that is."""
        with self._writing() as db:
            spans, seq = _spans(db.rows, guest), reserve(db, 1)
            count: int = sum(db.rows(f"SELECT count(*) FROM events WHERE {IN_SPAN}", *span)[0][0] for span in spans)
            db.run("UPDATE moves SET owner = ? WHERE owner = ?", account, guest)
            db.insert("moves", [(guest, spans[-1].since, seq, account)])
            db.run('UPDATE lists SET shown = NULL WHERE "user" = ? AND shown IS NOT NULL', guest)
            _touch(db, [guest, account])
        return count

    def erase(self, user: str) -> Erasure:
        """Remove a user's events and lists, with those of the guests that were merged into them."""
        with self._writing() as db:
            *guests, own = _spans(db.rows, user)
            spans = [*guests, own._replace(until=reserve(db, 1))]
            events, lists = map(sum, zip(*(erase_span(db, span) for span in spans), strict=True))
            lists += db.run(f'{BLANK_LISTS} WHERE "user" = ? AND time > ?', user, own.since / SECOND)  # Fast clocks.
        return Erasure(events, lists, self.database.erased(self.id, [(span.user, span.until) for span in spans]))

    def versions(self, users: list[str]) -> Versions:
        """One round trip that tells whether the items, or any of some users, have changed."""
        items, seqs, shown = 0, {}, {}
        for user, seq, text in self.database.read(VERSIONS, users, users):
            if user is None:
                self._check_not_moved(text)
                items = seq
            elif text is None:
                seqs[user] = seq
            else:
                shown[user] = text
        return Versions(items, seqs, shown)

    def timeline(self, user: str, after: int, limit: int) -> tuple[list[Span], list[StoredEvent]]:
        """A user's spans, and the latest `limit` of their events that were stored after a `seq`, in that order."""
        query = f"""SELECT seq, item, rating, event, timestamp, {SCALE}, basket FROM events
            WHERE {IN_SPAN} ORDER BY seq DESC LIMIT ?"""
        # No transaction is needed: a change between two reads gives the user a new `seq`, so they are read again.
        spans = _spans(read := self.database.read, user)
        open_ = [(name, max(since, after), until) for name, since, until in spans if until > after]
        rows = sorted(row for span in open_ for row in read(query, *span, limit))
        return spans, list(map(StoredEvent._make, rows[-limit:]))

    def users(self) -> dict[str, int]:
        """Everyone whom the store has heard of, with the `seq` of their last change."""
        return dict(self.database.read('SELECT "user", seq FROM users'))

    def recent(self, after: int, limit: int) -> list[Row]:
        """The item, rating, event and scale of the latest `limit` events that were stored after a `seq`."""
        query = f"SELECT item, rating, event, {SCALE} FROM events WHERE seq > ? AND {IS_SAID} ORDER BY seq DESC LIMIT ?"
        return self.database.read(query, after, limit)

    def activity(self, after: int = 0, limit: int | None = None) -> Snapshot:
        """The merges, the erasures and the latest `limit` events that were stored after a `seq`."""
        with self.database.reading() as db:
            mark = {self.id: db.rows("SELECT seq FROM store")[0][0]}
            rows = frame_of(db, EVENTS, f"{ALL_EVENTS} ORDER BY seq DESC LIMIT ?", after, limit or FOREVER)
            moves = moves_since(db, after + 1)
        return Snapshot.of(with_owners(rows.reverse(), pl.col("seq"), moves), moves, [], mark)

    def snapshot(self) -> Snapshot:
        """Everything that a fit takes in, at one moment."""
        with self.database.reading() as db:
            ((seq, moved_to),) = db.rows("SELECT seq, moved_to FROM store")
            self._check_not_moved(moved_to)
            rows, moves = frame_of(db, EVENTS, f"{ALL_EVENTS} ORDER BY seq", 0), moves_since(db, 0)
            items = as_changes(db.rows(CHANGES_AFTER, 0))
        return Snapshot.of(with_owners(rows, pl.col("seq"), moves), moves, items, {self.id: seq})

    def adopt(self, fingerprint: str, scale: str) -> None:
        """Note that a model is served on this store. The first one's scale is that of the ratings from format 1."""
        if not self.has_served(fingerprint):
            with self._writing() as db:
                db.run("INSERT INTO models VALUES (?) ON CONFLICT DO NOTHING", fingerprint)
                db.run("UPDATE store SET first_scale = ? WHERE first_scale IS NULL", scale)

    def first_served(self, catalog: str, note: bool) -> int | None:
        """The store's `seq` when it first met the digest of a catalog, which is now if there is a `note` to take."""
        key, query = retries.digest("catalog", catalog), "SELECT seq FROM receipts WHERE digest = ?"
        if not (found := self.database.read(query, key)) and note:
            with self._writing() as db:
                db.run("INSERT INTO receipts SELECT ?, seq FROM store WHERE true ON CONFLICT DO NOTHING", key)
                found = db.rows(query, key)
        return found[0][0] if found else None

    def is_empty(self) -> bool:
        return self.database.read("SELECT seq FROM store") == [(0,)]

    def has_served(self, fingerprint: str) -> bool:
        return bool(self.database.read("SELECT 1 FROM models WHERE fingerprint = ?", fingerprint))


def _spans(read: Callable[..., list[Row]], user: str) -> list[Span]:
    """The spans that were merged into a user, and last their own open one."""
    query = """SELECT "user", since, seq FROM moves WHERE owner = ?
        UNION ALL SELECT ?, coalesce(max(seq), 0), ? FROM moves WHERE "user" = ?"""
    return sorted(map(Span._make, read(query, user, user, FOREVER, user)), key=lambda span: span.until)


def _touch(db: Session, users: Iterable[str]) -> None:
    """Mark users as changed at the latest `seq`, which makes every server read their events again."""
    touch = """INSERT INTO users SELECT ?, seq FROM store WHERE true
        ON CONFLICT ("user") DO UPDATE SET seq = excluded.seq"""
    db.run_many(touch, [(user,) for user in users])


def erase_span(db: Session, span: Span) -> tuple[int, int]:
    """Give a span to nobody, and return how many events and lists it had."""
    # A digest of a rating could be guessed, so only those stay that may still be needed to refuse a retry.
    spent = f"DELETE FROM receipts WHERE seq < ? AND digest IN (SELECT request FROM events WHERE {IN_SPAN})"
    db.run(spent, span.until - retries.WINDOW, *span)
    events = db.run(f"{BLANK_EVENTS} WHERE {IN_SPAN}", *span)
    times = (span.since / SECOND, span.until / SECOND)
    lists = db.run(f'{BLANK_LISTS} WHERE "user" = ? AND time > ? AND time <= ?', span.user, *times)
    db.run('INSERT INTO moves VALUES (?, ?, ?, NULL) ON CONFLICT ("user", seq) DO UPDATE SET owner = NULL', *span)
    _touch(db, [span.user])
    return events, lists


def erase_again(db: Session, erasures: Iterable[tuple[str, int]]) -> int:
    """Repeat the erasures, each of a user up to a `seq`, that a backup lacks. Returns how many those were."""
    done = set(db.rows('SELECT "user", seq FROM moves WHERE owner IS NULL'))
    missing = sorted(set(erasures) - done, key=lambda erasure: erasure[1])
    for user, seq in missing:
        db.run("UPDATE store SET seq = ? WHERE seq < ?", seq, seq)
        reserve(db, 1)
        since = db.rows('SELECT coalesce(max(seq), 0) FROM moves WHERE "user" = ? AND seq < ?', user, seq)[0][0]
        erase_span(db, Span(user, since, seq))
    return len(missing)
