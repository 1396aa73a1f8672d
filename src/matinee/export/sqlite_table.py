"""A lookup table in a SQLite file, which is written once and then only replaced."""

import os
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path

from matinee.errors import MatineeError
from matinee.export.layout import META, Entries, checked_meta
from matinee.files import replacing

SUFFIXES = (".sqlite", ".sqlite3", ".db")
APPLICATION_ID = b"MTLT"


def _header(path: str | os.PathLike[str]) -> bytes:
    try:
        with Path(path).expanduser().open("rb") as file:
            return file.read(72)
    except OSError:
        return b""


def is_sqlite(path: str | os.PathLike[str]) -> bool:
    return _header(path).startswith(b"SQLite format 3\0")


def is_table(path: str | os.PathLike[str]) -> bool:
    return is_sqlite(path) and _header(path).endswith(APPLICATION_ID)


def write_sqlite(batches: Iterable[Entries], path: str | os.PathLike[str], *, private: bool = False) -> None:
    try:
        with replacing(path, private=private) as draft, closing(sqlite3.connect(draft)) as db:
            # A draft needs no journal: it is synced and moved into place only once it is whole.
            db.executescript(f"""
                PRAGMA journal_mode = OFF;
                PRAGMA synchronous = OFF;
                PRAGMA application_id = {int.from_bytes(APPLICATION_ID)};
                CREATE TABLE lookup (key TEXT NOT NULL, value TEXT NOT NULL);
            """)
            for batch in batches:
                db.executemany("INSERT INTO lookup VALUES (?, ?)", batch)
            db.execute("CREATE UNIQUE INDEX lookup_by_key ON lookup (key)")
            db.commit()
    except sqlite3.Error as error:
        raise MatineeError(f"cannot write {path}: {error}") from error


class SqliteTable:
    """A reader of a file that no longer changes."""

    def __init__(self, path: Path) -> None:
        try:
            self._db = sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True, check_same_thread=False)
            if not is_table(path):
                raise MatineeError(f"{path} holds no lookup table; make one with `matinee export`")
            if (verdict := self._db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(verdict.splitlines()[-1])
            checked_meta(self.get([META])[0], path)
        except sqlite3.Error as error:
            raise MatineeError(f"cannot read {path} ({error}); copy it or export it again") from error

    def get(self, keys: Sequence[str]) -> list[str | bytes | None]:
        query = f"SELECT key, value FROM lookup WHERE key IN ({','.join('?' * len(keys))})"
        return list(map(dict(self._db.execute(query, keys)).get, keys))

    async def fetch(self, keys: Sequence[str]) -> list[str | bytes | None]:
        return self.get(keys)
