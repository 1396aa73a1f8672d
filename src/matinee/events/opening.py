"""Opening an event store by its path or URL."""

import os
from contextlib import ExitStack

from matinee.errors import MatineeError
from matinee.events.database import VERSION, Database
from matinee.events.migration import migrate
from matinee.events.sqlite import SqliteFile
from matinee.events.store import EventStore, erase_again
from matinee.events.urls import is_url, shown_location

Location = str | os.PathLike[str]


def open_store(location: Location, write: bool = True) -> EventStore:
    """The store in a SQLite file or at a postgresql:// URL. Only with `write` is one made, or its file changed."""
    name = os.fspath(location)
    database = _postgres(name, write) if is_url(name) else SqliteFile(shown_location(name), write)
    with ExitStack() as stack:
        stack.callback(database.close)
        if database.version > VERSION:
            reads = f"this Matinee reads up to {VERSION}"
            raise MatineeError(f"{database} is in format {database.version}, and {reads}; upgrade it")
        if isinstance(database, SqliteFile):
            _bring_up_to_date(database, write)
        store = EventStore(database)
        stack.pop_all()
    return store


def _postgres(url: str, write: bool) -> Database:
    try:
        from matinee.events.postgres import Postgres
    except ImportError as error:
        raise MatineeError("PostgreSQL needs the `postgres` extra: pip install 'matinee[postgres]'") from error
    return Postgres(url, write)


def _bring_up_to_date(file: SqliteFile, write: bool) -> None:
    """Migrate an old format, and repeat the erasures that a restored backup lacks."""
    if file.version < VERSION:
        if not write:
            file.detach()
        migrate(file)
    store = file.read("SELECT id FROM store")[0][0]
    done = 'SELECT 1 FROM moves WHERE "user" = ? AND seq = ? AND owner IS NULL'
    if (latest := next(file.erasures(store), None)) and not file.read(done, *latest):
        if not write:
            file.detach()
        with file.writing() as db:
            erase_again(db, file.erasures(store))
    if write and latest:
        file.erased(store, [])  # A server may have been killed before it could overwrite the last traces.
