"""An event store's tables in the schema `matinee` of a PostgreSQL database, which any number of machines can share."""

import secrets
import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from matinee.errors import MatineeError, StorageError
from matinee.events.database import BATCH, Row, create_tables
from matinee.events.urls import shown_url, without_password

LOCK = "SELECT pg_advisory_xact_lock(1297368406)"  # "MTEV". Taking turns makes the order of commits that of `seq`.
PATIENCE = 2  # Seconds to wait for a connection, or for the first answer on one.
REST_SECONDS = 1.0  # After a failure, requests fail at once for this long instead of each waiting.
DEFAULTS = {
    "application_name": "matinee",
    "connect_timeout": PATIENCE,
    "keepalives_idle": 5,
    "keepalives_interval": 1,
    "tcp_user_timeout": 5000,
}
# A replica that froze in a transaction must not keep the lock. Commits are synced whatever the database's default.
# Every lookup has an index, which a plan that was made while the tables were empty would never use.
SETTINGS = """SET search_path = matinee; SET lock_timeout = '10s'; SET idle_in_transaction_session_timeout = '30s';
    SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET jit = off;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"""


@cache
def _translated(sql: str) -> str:
    return sql.replace("IN ?", "= ANY(?)").replace("?", "%s")


class PostgresSession(psycopg.Connection[Row]):
    patience: float = PATIENCE

    def wait(self, gen: Any, *arguments: Any, **options: Any) -> Any:
        """A database that hangs with its port open would keep psycopg waiting for good."""
        return super().wait(_until(time.monotonic() + self.patience, gen), *arguments, **options)

    def rows(self, sql: str, *values: Any) -> list[Row]:
        return self.execute(_translated(sql), values).fetchall()

    def batches(self, sql: str, *values: Any) -> Iterator[list[Row]]:
        with self.cursor("batches") as cursor:
            cursor.execute(_translated(sql), values)
            yield from iter(lambda: cursor.fetchmany(BATCH), [])

    def run(self, sql: str, *values: Any) -> int:
        return self.execute(_translated(sql), values).rowcount

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        if rows := list(rows):
            self.cursor().executemany(_translated(sql), rows)

    def insert(self, table: str, rows: Sequence[Sequence[Any]]) -> None:
        with self.cursor().copy(f"COPY {table} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    def now(self) -> int:
        return int(self.rows("SELECT extract(epoch FROM clock_timestamp()) * 1000000")[0][0])


def _until(deadline: float, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
    """Pass on psycopg's waits for its socket, which come back empty ten times a second while nothing arrives."""
    try:
        wanted = next(steps)
        while (ready := (yield wanted)) or time.monotonic() < deadline:
            wanted = steps.send(ready)
    except StopIteration as done:
        return done.value
    raise psycopg.errors.ConnectionTimeout("it does not answer")


class Postgres:
    def __init__(self, url: str, write: bool) -> None:
        self._url = url
        self._idle: deque[PostgresSession] = deque()
        self._failure, self._rest_until = "", 0.0
        exists = "SELECT 1 FROM pg_tables WHERE schemaname = 'matinee' AND tablename = 'store'"
        if not self.read(exists):
            if not write:
                self.close()
                fix = "`matinee serve` makes one, and until then a fit takes --events none"
                raise MatineeError(f"{self} holds no event store; {fix}")
            with self.writing() as db:
                if not db.rows(exists):  # Another replica may have come first.
                    if not db.rows("SELECT 1 FROM pg_namespace WHERE nspname = 'matinee'"):
                        db.run("CREATE SCHEMA matinee")
                    create_tables(db, "BIGINT PRIMARY KEY", secrets.token_hex(8))
        self.version: int = self.read("SELECT format FROM store")[0][0]

    def __str__(self) -> str:
        return shown_url(self._url)

    def close(self) -> None:
        while db := self._take():
            db.close()

    def _take(self) -> PostgresSession | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    def _start(self, sql: str, values: Sequence[Any] | None) -> tuple[PostgresSession, psycopg.Cursor[Row]]:
        """Run a first statement, on a new connection if the idle ones are from before the database's restart."""
        if time.monotonic() < self._rest_until:
            raise StorageError(self._failure)
        db = self._take()
        try:
            if db is not None:
                try:
                    return db, db.execute(sql, values)
                except psycopg.OperationalError as error:
                    self.close()
                    if isinstance(error, psycopg.errors.ConnectionTimeout):
                        raise
                    db.close()
            options: dict[str, Any] = DEFAULTS | conninfo_to_dict(self._url)
            db = PostgresSession.connect(autocommit=True, **options)
            db.execute(SETTINGS)
            return db, db.execute(sql, values)
        except (psycopg.Error, UnicodeError) as error:
            if db is not None:
                db.close()
            self._failure = self._message(error)
            if isinstance(error, psycopg.OperationalError):
                self._rest_until = time.monotonic() + REST_SECONDS
        raise StorageError(self._failure)  # Without its cause, which a traceback would show with the password.

    def _message(self, error: Exception) -> str:
        return f"cannot use {self}: {without_password(str(error), self._url)}"

    def read(self, sql: str, *values: Any) -> list[Row]:
        db, cursor = self._start(_translated(sql), values)
        rows = cursor.fetchall()
        self._idle.append(db)
        return rows

    @contextmanager
    def _transaction(self, begin: str, first: str | None = None) -> Iterator[PostgresSession]:
        db, _ = self._start(begin, None)
        db.patience = 15  # Longer than `lock_timeout`.
        try:
            if first:
                db.execute(first)
                db.patience = 60
            yield db
            db.execute("COMMIT")
        except BaseException as error:
            db.close()
            if isinstance(error, psycopg.Error):
                raise StorageError(self._message(error)) from None
            raise
        db.patience = PATIENCE
        self._idle.append(db)

    @contextmanager
    def reading(self) -> Iterator[PostgresSession]:
        with self._transaction("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY") as db:
            yield db

    @contextmanager
    def writing(self) -> Iterator[PostgresSession]:
        with self._transaction("BEGIN ISOLATION LEVEL READ COMMITTED", LOCK) as db:
            yield db

    def erased(self, store: str, spans: Sequence[tuple[str, int]]) -> bool:
        return True  # No query can reach the old rows, and freeing their space is the database's job.

    def erasures(self, store: str) -> Iterator[tuple[str, int]]:
        return iter(())
