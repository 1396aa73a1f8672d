"""An event store's tables in one SQLite file, which the processes of one machine can share.

Beside it lies NAME-erasures, which lists every erasure, so that putting an older copy of the file in its place brings
nobody back. Writers also lock that file, for commits and checkpoints alike. SQLite up to 3.51.2 can lose commits if a
checkpoint runs beside one (its "WAL-reset bug"), and a checkpoint fails if it runs beside another.
"""

import json
import os
import secrets
import shutil
import sqlite3
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO, Any

from matinee.errors import MatineeError, StorageError
from matinee.events.database import BATCH, VERSION, Row, create_tables

APPLICATION_ID = 0x4D544556  # "MTEV"
ROW_KEY = "INTEGER PRIMARY KEY"
PATIENCE = 10.0  # Seconds to wait for another process's lock.
SCRUB_MS = 20  # How long an erasure may hold up other writers while it waits for readers.
SCRUB_TRIES = 8  # Before the rest is left to the background.
# Without `fullfsync`, macOS leaves what it is told to sync in the drive's cache.
SETTINGS = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON"


class NotAStoreError(MatineeError):
    pass


@cache
def _translated(sql: str) -> str:
    return sql.replace("IN ?", "IN (SELECT value FROM json_each(?))")


class SqliteSession(sqlite3.Connection):
    def _execute(self, sql: str, values: Sequence[Any]) -> sqlite3.Cursor:
        return self.execute(_translated(sql), [json.dumps(one) if type(one) is list else one for one in values])

    def rows(self, sql: str, *values: Any) -> list[Row]:
        return self._execute(sql, values).fetchall()

    def batches(self, sql: str, *values: Any) -> Iterator[list[Row]]:
        cursor = self._execute(sql, values)
        return iter(lambda: cursor.fetchmany(BATCH), [])

    def run(self, sql: str, *values: Any) -> int:
        return self._execute(sql, values).rowcount

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        self.executemany(sql, rows)

    def insert(self, table: str, rows: Sequence[Sequence[Any]]) -> None:
        if rows:
            self.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)

    def now(self) -> int:
        return time.time_ns() // 1000


class SqliteFile:
    def __init__(self, path: str | os.PathLike[str], write: bool) -> None:
        self._name, self.path = os.fspath(path), Path(path).expanduser().resolve()
        self._journal = Path(f"{self.path}-erasures")
        self._idle: deque[SqliteSession] = deque()  # SQLite removes its log with the last connection, so they stay.
        self._turn, self._scrubber = threading.Lock(), threading.Lock()
        self._files: list[int | None] | None = None
        self._copy: tempfile.TemporaryDirectory[str] | None = None
        try:
            self._open(write)
        except (OSError, sqlite3.Error, MatineeError) as error:
            self.close()
            cause = error.__cause__ or error
            if getattr(cause, "sqlite_errorname", "") == "SQLITE_NOTADB" or isinstance(error, NotAStoreError):
                fix = "give a file made by `matinee serve`"
                raise NotAStoreError(f"{self} is not an event store; {fix}") from error
            raise MatineeError(f"cannot open the event store {self}: {getattr(cause, 'strerror', cause)}") from error

    def __str__(self) -> str:
        return self._name

    def _open(self, write: bool) -> None:
        if write and not self.path.exists():
            self.path.touch(0o600)  # It tells what people watched.
        self.path.stat()
        if not write and not os.access(self.path.parent, os.W_OK) and not Path(f"{self.path}-shm").exists():
            self.detach(idle=True)  # Nobody has it open, and SQLite could not make the index of its log here.
        if write and self.read("PRAGMA schema_version") == [(0,)]:
            with self.writing() as db:
                if db.rows("PRAGMA schema_version") == [(0,)]:  # Another process may have come first.
                    create_tables(db, ROW_KEY, secrets.token_hex(8))
                    db.run(f"PRAGMA application_id = {APPLICATION_ID}")
                    db.run(f"PRAGMA user_version = {VERSION}")
        ((kind, self.version),) = self.read("SELECT * FROM pragma_application_id, pragma_user_version")
        if kind != APPLICATION_ID:
            raise NotAStoreError
        if write and self.version <= VERSION:
            with self._locked(), self._session() as db:
                db.rows("PRAGMA journal_mode = WAL")
                db.rows("SELECT * FROM store")
            self._files = self._files_now()

    def detach(self, idle: bool = False) -> None:
        """Go on with a private copy, which may be changed. Only an `idle` store can be copied as files."""
        if self._copy is not None:
            return
        folder = tempfile.TemporaryDirectory(prefix="matinee-events-")
        copy = Path(folder.name, "events.sqlite")
        for ending in ("", "-wal", "-erasures") if idle else ("-erasures",):
            with suppress(FileNotFoundError):
                shutil.copyfile(f"{self.path}{ending}", f"{copy}{ending}")
        if not idle:
            with self._session() as db, closing(sqlite3.connect(copy)) as target:
                db.backup(target)
        self.close()
        self.path, self._journal, self._copy = copy, Path(f"{copy}-erasures"), folder

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()
        self._files = None
        if self._copy is not None:
            self._copy.cleanup()

    def _connect(self) -> SqliteSession:
        uri = f"{self.path.as_uri()}?mode=rw"
        db = sqlite3.connect(
            uri, timeout=PATIENCE, isolation_level=None, check_same_thread=False, factory=SqliteSession, uri=True
        )
        db.executescript(SETTINGS)
        return db

    @contextmanager
    def _session(self, begin: str | None = None) -> Iterator[SqliteSession]:
        try:
            try:
                db = self._idle.pop()
            except IndexError:
                db = self._connect()
            try:
                if begin is None:
                    yield db
                else:
                    with db:
                        db.execute(begin)
                        yield db
            finally:
                self._idle.append(db)
        except sqlite3.Error as error:
            raise StorageError(f"cannot use {self}: {error}; nothing was stored") from error

    @contextmanager
    def _locked(self) -> Iterator[IO[bytes]]:
        """The turn to write, and the list of erasures to append to."""
        deadline, busy = time.monotonic() + PATIENCE, f"{self} is locked by another writer; nothing was stored"
        if not self._turn.acquire(timeout=PATIENCE):
            raise StorageError(busy)
        try:
            with open(self._journal, "ab", 0, opener=lambda name, flags: os.open(name, flags, 0o600)) as journal:
                while not _lock(journal):
                    if time.monotonic() > deadline:
                        raise StorageError(busy)
                    time.sleep(0.001)
                yield journal
        except OSError as error:
            raise StorageError(f"cannot write to {self}: {error.strerror}") from error
        finally:
            self._turn.release()

    def _files_now(self) -> list[int | None]:
        """Which files have the names of the database and its write-ahead log."""
        return [path.stat().st_ino if path.exists() else None for path in (self.path, Path(f"{self.path}-wal"))]

    def read(self, sql: str, *values: Any) -> list[Row]:
        with self._session() as db:
            return db.rows(sql, *values)

    @contextmanager
    def reading(self) -> Iterator[SqliteSession]:
        with self._session("BEGIN") as db:
            yield db

    @contextmanager
    def writing(self) -> Iterator[SqliteSession]:
        # SQLite would go on writing to files that nobody can open again.
        if self._files not in (None, self._files_now()):
            raise StorageError(f"{self} or its -wal file was moved or removed; restart the server")
        with self._locked(), self._session("BEGIN IMMEDIATE") as db:
            yield db

    def erased(self, store: str, spans: Sequence[tuple[str, int]]) -> bool:
        if spans:
            with self._locked() as journal:  # Each line starts afresh, in case the one before was cut short.
                journal.write("".join(f"\n{json.dumps([store, *span])}" for span in spans).encode())
                os.fsync(journal.fileno())
        for _ in range(1 if self._scrubber.locked() else SCRUB_TRIES):
            if self._scrub():
                return True
            time.sleep(SCRUB_MS / 1000)
        if self._scrubber.acquire(blocking=False):
            threading.Thread(target=self._scrub_later, name="matinee-scrub", daemon=True).start()
        return False

    def erasures(self, store: str) -> Iterator[tuple[str, int]]:
        for line in reversed(self._journal.read_bytes().split(b"\n") if self._journal.exists() else []):
            with suppress(ValueError):
                of, user, seq = json.loads(line)
                if of == store:
                    yield user, seq

    def _scrub(self) -> bool:
        """Empty the write-ahead log, which still holds what was erased. A reader of an earlier moment prevents it."""
        with self._locked(), self._session() as db:
            db.rows(f"PRAGMA busy_timeout = {SCRUB_MS}")
            try:
                return not db.rows("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]
            finally:
                db.rows(f"PRAGMA busy_timeout = {int(PATIENCE * 1000)}")

    def _scrub_later(self) -> None:
        is_done = False
        while not is_done and self._files is not None:
            time.sleep(0.25)
            with suppress(StorageError):
                is_done = self._scrub()
        self._scrubber.release()


def _lock(file: IO[bytes]) -> bool:
    if sys.platform == "win32":  # No server runs there, so commands are the only writers.
        return True
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
