"""Copying a whole event store: to back it up, to restore it, or to move it to another database."""

from pathlib import Path

from matinee.errors import MatineeError
from matinee.events.database import TABLES, Session
from matinee.events.opening import Location, open_store
from matinee.events.store import IS_SAID, EventStore, erase_again
from matinee.events.urls import is_url
from matinee.files import replacing

ERASURES = 'SELECT "user", seq FROM moves WHERE owner IS NULL ORDER BY seq'


def back_up(location: Location, path: Path) -> int:
    """Write a store, which may be in use, to one SQLite file. Returns how many events it holds."""
    with open_store(location, write=False) as source:
        if path.exists():  # Only an earlier backup of this store may be replaced. One that was served has erasures.
            with open_store(path, write=False) as earlier:
                if earlier.id != source.id or Path(f"{path.resolve()}-erasures").exists():
                    raise MatineeError(f"{path} is not a backup of {source}; write to another file")
        with replacing(path, private=True) as draft:
            try:
                with open_store(draft) as target, source.database.reading() as old, target.database.writing() as new:
                    return _copy(old, new)
            finally:
                Path(f"{draft}-erasures").unlink(missing_ok=True)


def restore(backup: Location, location: Location) -> tuple[int, int]:
    """Put a store back as it was, but keep its erasures. Returns the backup's events and the later erasures."""
    _check_apart(backup, location)
    with open_store(backup, write=False) as source, open_store(location) as target:
        with source.database.reading() as old, target.database.writing() as new:
            if target.id != source.id:
                _check_empty(target, new)
            erasures = [*new.rows(ERASURES), *target.database.erasures(source.id)]
            count = _copy(old, new)
            repeated = erase_again(new, erasures)
            new.run("UPDATE store SET moved_to = NULL")
            erasures = new.rows(ERASURES)
        target.database.erased(source.id, erasures)
    return count, repeated


def move(location: Location, destination: Location) -> int:
    """Move a store into an empty one, and return how many events it holds.

    The old one then refuses all use, so that nothing is stored where no server will look.
    """
    _check_apart(location, destination)
    open_store(location, write=False).close()  # A misspelled name must not make a store.
    with open_store(location) as source, open_store(destination) as target, source.database.writing() as old:
        if moved_to := old.rows("SELECT moved_to FROM store")[0][0]:
            raise MatineeError(f"{source} was moved to {moved_to} already")
        with target.database.writing() as new:
            _check_empty(target, new)
            count = _copy(old, new)
        target.database.erased(source.id, old.rows(ERASURES))
        old.run("UPDATE store SET moved_to = ?", str(target))
    return count


def _check_apart(one: Location, other: Location) -> None:
    if one == other or (not is_url(one) and Path(one).resolve() == Path(other).resolve()):
        raise MatineeError("both name the same event store; give two")


def _check_empty(store: EventStore, db: Session) -> None:
    if db.rows("SELECT seq FROM store") != [(0,)]:
        raise MatineeError(f"{store} holds another store's events; give a new file or an empty database")


def _copy(old: Session, new: Session) -> int:
    for table in TABLES:
        new.run(f"DELETE FROM {table}")
        # In the order of their keys, SQLite appends rows without moving any, which would leave copies behind.
        for rows in old.batches(f"SELECT * FROM {table} ORDER BY 1"):
            new.insert(table, rows)
    count: int = new.rows(f"SELECT count(*) FROM events WHERE {IS_SAID}")[0][0]
    return count
