"""The little that an event store asks of a database. `sqlite` and `postgres` each provide it.

Statements are written once, in the SQL that both speak, with `?` for a value and `IN ?` for a list of values.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

Row = tuple[Any, ...]
VERSION = 2
BATCH = 5000  # Rows that a long read holds at a time. Turning them into a frame holds up a server's requests.

# A `seq` is the time in microseconds at which a change was stored, and rises with every change. A model records the
# last one that it was fitted on. Unlike a counter, a time stays ahead of such a record when a backup is restored.
TABLES = {
    "store": """id TEXT NOT NULL, seq BIGINT NOT NULL, items_seq BIGINT NOT NULL, lists BIGINT NOT NULL,
        format INTEGER NOT NULL, first_scale TEXT, moved_to TEXT""",
    "events": """seq {ROW_KEY}, "user" TEXT, item TEXT, rating DOUBLE PRECISION, event TEXT, timestamp BIGINT,
        scale TEXT, basket TEXT, list_id TEXT, request BIGINT""",
    "users": '"user" TEXT PRIMARY KEY, seq BIGINT NOT NULL',
    # Each ends a span of a user's events, which then belong to `owner`: an account, or nobody after an erasure.
    "moves": '"user" TEXT, since BIGINT NOT NULL, seq BIGINT, owner TEXT, PRIMARY KEY ("user", seq)',
    "receipts": "digest {ROW_KEY}, seq BIGINT NOT NULL",
    "items": """item TEXT, name TEXT, value TEXT NOT NULL, base TEXT, outdated INTEGER NOT NULL, seq BIGINT NOT NULL,
        PRIMARY KEY (item, name)""",
    "lists": """number {ROW_KEY}, id TEXT, time DOUBLE PRECISION, "user" TEXT, placement TEXT, model TEXT, split TEXT,
        items TEXT, shown TEXT""",
    "item_counts": "item TEXT PRIMARY KEY, shown DOUBLE PRECISION NOT NULL, clicked DOUBLE PRECISION NOT NULL",
    "models": "fingerprint TEXT PRIMARY KEY",
}
# An index leaves stale copies of its keys in SQLite's file, so none may hold what a user did.
INDEXES = {
    "events_of_user": 'events ("user", seq)',
    "moves_to_owner": "moves (owner)",
    "items_by_seq": "items (seq)",
    "lists_of_user": 'lists ("user")',
    "lists_with_shown": 'lists ("user") WHERE shown IS NOT NULL',
    "lists_by_time": "lists (time)",
}


class Session(Protocol):
    """A connection within a transaction."""

    def rows(self, sql: str, *values: Any) -> list[Row]: ...

    def batches(self, sql: str, *values: Any) -> Iterator[list[Row]]:
        """`rows` in bounded memory."""

    def run(self, sql: str, *values: Any) -> int:
        """Returns how many rows changed."""

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None: ...

    def insert(self, table: str, rows: Sequence[Sequence[Any]]) -> None:
        """Whole rows, by the quickest way."""

    def now(self) -> int:
        """Microseconds since 1970, by the one clock that all writers share."""


class Database(Protocol):
    """Threads may share one. Whatever fails is a `StorageError`, and `str` gives a name that is safe to show."""

    version: int  # Of the format in which it was found.

    def read(self, sql: str, *values: Any) -> list[Row]:
        """One statement, in one round trip."""

    def reading(self) -> AbstractContextManager[Session]:
        """All reads within it see one moment."""

    def writing(self) -> AbstractContextManager[Session]:
        """Writers take turns. When the block ends, its changes are on disk, or there is an error."""

    def erased(self, store: str, spans: Sequence[tuple[str, int]]) -> bool:
        """Finish the erasure of each user up to a `seq`, and say whether nothing is left to do in the background."""

    def erasures(self, store: str) -> Iterator[tuple[str, int]]:
        """What `erased` was told, newest first, where that is kept apart from the tables."""

    def close(self) -> None: ...


def create_tables(db: Session, row_key: str, store: str) -> None:
    for name, columns in TABLES.items():
        db.run(f"CREATE TABLE {name} ({columns.format(ROW_KEY=row_key)})")
    for name, keys in INDEXES.items():
        db.run(f"CREATE INDEX {name} ON {keys}")
    db.insert("store", [(store, 0, 0, 0, VERSION, None, None)])
