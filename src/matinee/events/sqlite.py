"""What a server was told: feedback, erased users and changed items, in one SQLite file.

Every change gets a rising `seq`, the time in microseconds at which it was stored. A model records the last one that
it was fitted on, so a server adds only what came later. Unlike a counter, a time stays ahead of every such record
even when the file is restored from a backup.
"""

import json
import os
import secrets
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
from xxhash import xxh3_64_hexdigest

from matinee.data.feedback import Event
from matinee.errors import MatineeError, StorageError

APPLICATION_ID = 0x4D544556  # "MTEV"
VERSION = 1
RETRY_SECONDS = 60  # How long an identical request without ids or timestamps counts as a retry.
PATIENCE = 10.0  # Seconds to wait for another process's lock.
SCHEMA = """
CREATE TABLE store (id TEXT NOT NULL, seq INTEGER NOT NULL);
CREATE TABLE events (
    seq INTEGER PRIMARY KEY, user TEXT, item TEXT, rating REAL, event TEXT, timestamp INTEGER, id TEXT, request TEXT
);
CREATE INDEX events_by_user ON events (user);
CREATE UNIQUE INDEX events_by_id ON events (user, id) WHERE id IS NOT NULL;
CREATE TABLE erasures (user TEXT PRIMARY KEY, seq INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE items (seq INTEGER PRIMARY KEY, item TEXT NOT NULL UNIQUE, fields TEXT NOT NULL)
"""
ROWS = {"user": pl.String, "item": pl.String, "rating": pl.Float64, "event": pl.String, "timestamp": pl.Int64}


class Record(NamedTuple):
    """An event to store. `adds_up` is true of clicks and counts, and false of ratings, where the latest one holds."""

    user: str
    item: str
    rating: float | None = None
    event: str | None = None
    timestamp: int | None = None
    id: str | None = None
    adds_up: bool = False


@dataclass(frozen=True)
class StoredEvents:
    """An event store at one moment, as a fit takes it in."""

    rows: pl.DataFrame  # As in `ROWS`, in order of arrival. Each row has a rating (or count) or an event's name.
    erased: list[str]  # Users to drop from all other sources. Their `rows` came after the erasure, and stay.
    items: list[dict[str, Any]]  # Catalog rows that were added or changed: `item`, and the columns that were given.
    mark: dict[str, int]  # For `Dataset.origin["events"]`. The marks of several stores combine with `|`.


def read_events(path: str | os.PathLike[str]) -> StoredEvents:
    """Everything in a store, which a server may be writing to."""
    with closing(EventStore(path, create=False)) as store, store.transaction("DEFERRED") as db:
        found = db.execute(f"SELECT {', '.join(ROWS)} FROM events WHERE user IS NOT NULL ORDER BY seq")
        parts = [pl.DataFrame(part, ROWS, orient="row") for part in iter(lambda: found.fetchmany(100_000), [])]
        return StoredEvents(
            pl.concat([pl.DataFrame(schema=ROWS), *parts]),
            [user for (user,) in db.execute("SELECT user FROM erasures")],
            store.items()[0],
            dict(db.execute("SELECT id, seq FROM store")),
        )


class EventStore:
    """Any number of threads and processes may share a store. Each thread has a connection of its own."""

    def __init__(self, path: str | os.PathLike[str], *, create: bool = True) -> None:
        self.path = Path(path).expanduser().resolve()
        self._local = threading.local()
        try:
            if create and not self.path.exists():
                self.path.touch(0o600)  # It tells what people watched.
            if create and not self._db.execute("PRAGMA schema_version").fetchone()[0]:
                self._create()
            kind, version = self._db.execute("SELECT * FROM pragma_application_id, pragma_user_version").fetchone()
            if kind != APPLICATION_ID:
                raise MatineeError(f"{path} is not an event store; give a file made by `matinee serve --events`")
            if version > VERSION:
                raise MatineeError(f"{path} is in format {version}, and this Matinee reads up to {VERSION}; upgrade it")
            if create:
                self._db.execute("PRAGMA journal_mode = WAL")
            self.id: str = self._db.execute("SELECT id FROM store").fetchone()[0]
            # SQLite removes the log with its last connection, so one is kept, whatever becomes of this thread.
            self._keeper, self._files = self._db, self._files_now()
        except (OSError, sqlite3.Error) as error:
            raise MatineeError(f"cannot open the event store {path}: {getattr(error, 'strerror', error)}") from error

    @property
    def _db(self) -> sqlite3.Connection:
        db: sqlite3.Connection | None = getattr(self._local, "db", None)
        if db is None:
            db = sqlite3.connect(f"{self.path.as_uri()}?mode=rw", timeout=PATIENCE, isolation_level=None, uri=True)
            db.executescript("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON")
            self._local.db = db
        return db

    def _files_now(self) -> list[int | None]:
        """Which files have the names of the database and its write-ahead log."""
        return [path.stat().st_ino if path.exists() else None for path in (self.path, Path(f"{self.path}-wal"))]

    def _create(self) -> None:
        with self.transaction() as db:
            if not db.execute("PRAGMA schema_version").fetchone()[0]:  # Another process may have come first.
                for statement in SCHEMA.split(";"):
                    db.execute(statement)
                db.execute("INSERT INTO store VALUES (?, 0)", [secrets.token_hex(8)])
                db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                db.execute(f"PRAGMA user_version = {VERSION}")

    def close(self) -> None:
        """Close the calling thread's connection."""
        self._db.close()
        del self._local.db

    @contextmanager
    def transaction(self, mode: str = "IMMEDIATE") -> Iterator[sqlite3.Connection]:
        """When the block ends, its changes are on disk, or else none is and there is an error."""
        try:
            with self._db as db:
                db.execute(f"BEGIN {mode}")
                yield db
        except sqlite3.Error as error:
            raise StorageError(f"cannot use {self.path.name}: {error}; nothing was stored") from error

    def _reserve(self, count: int) -> int:
        """The first of `count` new values of `seq`. Every change starts here."""
        if self._files_now() != self._files:  # SQLite would go on writing to files that nobody can open again.
            raise StorageError(f"{self.path.name} or its -wal file was moved or removed; restart the server")
        self._db.execute("UPDATE store SET seq = max(seq, ?) + ?", [time.time_ns() // 1000, count])
        last: int = self._db.execute("SELECT seq FROM store").fetchone()[0]
        return last - count + 1

    def add(self, records: Sequence[Record]) -> int:
        """Store the records that are neither retries nor from before an erasure, and return how many that is."""
        request = xxh3_64_hexdigest(json.dumps(records).encode())
        with self.transaction() as db:
            first = self._reserve(len(records))
            # Ids are kept as hashes, since an index leaves stale copies of its keys that an erasure cannot reach.
            rows = [
                (seq, *one[:4], int(time.time()) if one.timestamp is None else one.timestamp, _hashed_id(one), request)
                for seq, one in enumerate(records, first)
                if (one.id is not None or not self._is_retry(one, request, first)) and not self._is_erased(one)
            ]
            return db.executemany("INSERT OR IGNORE INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows).rowcount

    def _is_retry(self, record: Record, request: str, now: int) -> bool:
        """Whether the same request came before. Going back to an earlier rating is a change of mind instead."""
        since = now - RETRY_SECONDS * 1_000_000 if record.timestamp is None else 0
        query = "SELECT request FROM events WHERE user = ? AND seq > ? AND item = ? ORDER BY seq DESC LIMIT ?"
        return (request,) in self._db.execute(query, [record.user, since, record.item, -1 if record.adds_up else 1])

    def _is_erased(self, record: Record) -> bool:
        """A queue that delivers late, or again, must not bring back what a user had erased."""
        return record.timestamp is not None and record.timestamp < self.latest(record.user)[2] // 1_000_000

    def erase(self, user: str) -> int:
        """Remove a user's events from the file and its write-ahead log, and return how many there were."""
        with self.transaction() as db:
            # Deleting rows makes SQLite move their neighbors, and leave copies behind that a later erasure would
            # miss. A row that only shrinks stays where it is, and `secure_delete` zeroes what it held.
            blanks = ", ".join(f"{column} = NULL" for column in [*ROWS, "id", "request"])
            count = db.execute(f"UPDATE events SET {blanks} WHERE user = ?", [user]).rowcount
            db.execute("REPLACE INTO erasures VALUES (?, ?)", [user, self._reserve(1)])
        try:
            if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise sqlite3.OperationalError("another program is reading it")
        except sqlite3.Error as error:
            raise StorageError(f"the user is erased, but traces remain in {self.path.name}: {error}; retry") from error
        return count

    def put_items(self, rows: Sequence[Mapping[str, Any]]) -> None:
        """Within a `transaction`, lay each row's columns over those given before."""
        for seq, row in enumerate(rows, self._reserve(len(rows))):
            before = self._db.execute("SELECT fields FROM items WHERE item = ?", [row["item"]]).fetchone()
            fields = (json.loads(before[0]) if before else {}) | dict(row)
            self._db.execute("REPLACE INTO items VALUES (?, ?, ?)", [seq, row["item"], json.dumps(fields)])

    def items(self, after: int = 0) -> tuple[list[dict[str, Any]], int]:
        """The catalog rows that changed after a `seq`, and the `seq` of the last change."""
        found = self._db.execute("SELECT fields, seq FROM items WHERE seq > ? ORDER BY seq", [after]).fetchall()
        return [json.loads(fields) for fields, _ in found], found[-1][1] if found else after

    def latest(self, user: str | None) -> tuple[int, int, int]:
        """The `seq` of the last change to items, of the user's last event, and of their erasure; 0 for none."""
        query = """SELECT ifnull((SELECT max(seq) FROM items), 0),
                          ifnull((SELECT max(seq) FROM events WHERE user = :user), 0),
                          ifnull((SELECT seq FROM erasures WHERE user = :user), 0)"""
        found: tuple[int, int, int] = self._db.execute(query, {"user": user}).fetchone()
        return found

    def events(self, user: str, after: int, limit: int) -> list[Event]:
        """The user's latest events among those stored after a `seq`, oldest first."""
        query = "SELECT item, rating, event FROM events WHERE user = ? AND seq > ? ORDER BY timestamp DESC, seq DESC"
        return [Event(*row) for row in self._db.execute(f"{query} LIMIT ?", [user, after, limit])][::-1]


def _hashed_id(record: Record) -> str | None:
    """With the item, since the lines of one order often share its number."""
    return None if record.id is None else xxh3_64_hexdigest(json.dumps([record.id, record.item]).encode())
