"""Which event store belongs to a model file. The wrong one, or none, would bring erased users back."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl
from xxhash import xxh3_64_hexdigest

from matinee.data.dataset import Dataset
from matinee.errors import MatineeError
from matinee.words import listed

if TYPE_CHECKING:
    from matinee.events import EventStore

Location = str | os.PathLike[str]
NONE = "none"  # As a location: use no store.
ENDING = ".events.sqlite"
SUFFIXES = (".sqlite", ".sqlite3", ".db")


def fingerprint(data: Dataset) -> str:
    """Equal for the copies of a model, and for all models of the same data."""
    sample = [(len(catalog), catalog.ids.head(256).to_list()) for catalog in (data.users, data.items)]
    return xxh3_64_hexdigest(repr(sample).encode())


def find_store(
    model: Location, data: Dataset | None, given: Location | None = None, create: bool = True, strict: bool = False
) -> str | None:
    """The `given` location, or `MATINEE_EVENTS`, or else the store in the model's folder that belongs to it.

    That is the one named after the model, the one that it was fitted with, or one that has served a copy of it. Where
    that leaves a doubt, this refuses. Where there is none, `create` gives the name for a new one. With `strict`, as
    where there will be no `data` to tell by, any other store in the folder is a doubt.
    """
    if given := given or os.environ.get("MATINEE_EVENTS"):
        return None if given == NONE else _not_lost(os.fspath(given))
    model = Path(model).expanduser()
    own, fix = model.with_name(model.stem + ENDING), "name one with --events STORE"
    fix += ", which may be a new file" if create else ", or pass --events none"
    _not_lost(str(own))
    marks = {} if data is None else data.origin.get("events", {})
    with ExitStack() as stack:
        stores = {path: stack.enter_context(store) for path in _beside(model) if (store := _opened(path, own))}
        its = {
            path: store
            for path, store in stores.items()
            if path == own or store.id in marks or (data is not None and store.has_served(fingerprint(data)))
        }
        if marks and not any(store.id in marks for store in its.values()):
            raise MatineeError(f"{model} was fitted with an event store that is not beside it; {fix}")
        used = [path for path, store in its.items() if store.id in marks or not store.is_empty()]
        # A backup has the id of its store, but neither its name nor a list of erasures beside it.
        used = [path for path in used if path == own or Path(f"{path.resolve()}-erasures").exists()] or used
        if len(used) > 1:
            raise MatineeError(f"{listed(list(map(str, used)))} may each be the event store of {model}; {fix}")
        for path, store in stores.items():
            if not used and data is not None and _concerns(store, data):
                raise MatineeError(f"{path} holds changes to the users or items of {model}; {fix}")
            if not used and strict and not store.is_empty():
                raise MatineeError(f"{path} may be the event store of {model}; {fix}")
    found = [*used, *sorted(its, key=lambda path: path != own), *([own] if create else [])]
    return str(found[0]) if found else None


def is_store(source: str) -> bool:
    """Whether the source of a fit is taken for an event store, as a URL and every SQLite file are."""
    from matinee.data.reading.archives import SQLITE
    from matinee.events import is_url

    if is_url(source) or not (path := Path(source).expanduser()).is_file():
        return is_url(source)
    with path.open("rb") as file:
        return file.read(len(SQLITE)) == SQLITE


def _not_lost(location: str) -> str:
    """An empty store in the place of one that was deleted would bring its erased users back."""
    if "://" in location:
        return location
    erasures = Path(f"{location}-erasures").expanduser()
    if erasures.is_file() and erasures.stat().st_size and not Path(location).expanduser().exists():
        raise MatineeError(
            f"{location} is gone, but {erasures.name} lists users who were erased from it; "
            f"put it back, as with `matinee events restore BACKUP {location}`, or remove that list to start afresh"
        )
    return location


def _beside(model: Path) -> list[Path]:
    """If the model is a link, as `current.matinee` often is, the folder of its target counts too."""
    folders = {folder.resolve(): folder for folder in (model.resolve().parent, model.parent) if folder.is_dir()}
    found = [path for folder in folders.values() for path in sorted(folder.iterdir()) if path.suffix in SUFFIXES]
    return [path for path in found if path.is_file() and path.stat().st_size]


def _opened(path: Path, own: Path) -> "EventStore | None":
    """None for another program's database."""
    from matinee.events import open_store
    from matinee.events.sqlite import NotAStoreError

    try:
        return open_store(path, write=False)
    except MatineeError as error:
        if path == own or (path.name.endswith(ENDING) and not isinstance(error, NotAStoreError)):
            raise
        return None


def _concerns(store: "EventStore", data: Dataset) -> bool:
    named = ((data.users, list(store.users())), (data.items, [change.item for change in store.items()]))
    return any((catalog.positions(pl.Series(ids, dtype=pl.String)) >= 0).any() for catalog, ids in named)
