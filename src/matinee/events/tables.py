"""What all parts of an event store share: the order of changes, and whose a row is."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Self

import polars as pl

from matinee.errors import StorageError
from matinee.events.database import Database, Session

MOVES = {"user": pl.String, "seq": pl.Int64, "owner": pl.String}


class Tables:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.id: str = database.read("SELECT id FROM store")[0][0]

    def __str__(self) -> str:
        return str(self.database)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()

    @contextmanager
    def _writing(self) -> Iterator[Session]:
        with self.database.writing() as db:
            self._check_not_moved(db.rows("SELECT moved_to FROM store")[0][0])
            yield db

    def _check_not_moved(self, moved_to: str | None) -> None:
        if moved_to is not None:
            raise StorageError(f"{self} was moved to {moved_to}; name that with --events")


def reserve(db: Session, count: int) -> int:
    """The first of `count` new values of `seq`."""
    last: int = max(db.rows("SELECT seq FROM store")[0][0], db.now())
    db.run("UPDATE store SET seq = ?", last + count)
    return last + 1


def frame_of(db: Session, schema: dict[str, Any], sql: str, *values: Any) -> pl.DataFrame:
    parts = [pl.DataFrame([*zip(*part, strict=True)], schema, orient="col") for part in db.batches(sql, *values)]
    return pl.concat([pl.DataFrame(schema=schema), *parts])


def moves_since(db: Session, seq: int) -> pl.DataFrame:
    return frame_of(db, MOVES, 'SELECT "user", seq, owner FROM moves WHERE seq >= ?', seq)


def with_owners(rows: pl.DataFrame, at: pl.Expr, moves: pl.DataFrame) -> pl.DataFrame:
    """`rows` with each `user` replaced by whoever owns what they did at that `seq`, and without the erased rows."""
    if moves.is_empty():
        return rows
    ended = rows.select("user", at.alias("at")).with_row_index("row").sort("at")
    ended = ended.join_asof(
        moves.sort("seq"), left_on="at", right_on="seq", by="user", strategy="forward", check_sortedness=False
    ).sort("row")
    is_open = ended["seq"].is_null()
    owners = ended["user"].zip_with(is_open, ended["owner"])
    return rows.with_columns(owners).filter(is_open | owners.is_not_null())


def owner_finder(db: Session, users: Iterable[str]) -> Callable[[str, float], str | None]:
    """`with_owners` for a few rows that are about to be stored. It gives None for one that was erased."""
    moves = defaultdict(list)
    for user, *move in db.rows('SELECT "user", seq, owner FROM moves WHERE "user" IN ? ORDER BY seq', list(set(users))):
        moves[user].append(move)

    def owner(user: str, at: float) -> str | None:
        first = bisect_left(moves[user], at, key=lambda move: move[0])
        return user if first == len(moves[user]) else moves[user][first][1]

    return owner
