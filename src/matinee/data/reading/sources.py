"""Telling which files of a folder or zip are the log, and which describe its items and users."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from matinee.data.reading.archives import File, PathLike, files_in
from matinee.data.reading.database import queried
from matinee.data.reading.formats import PARQUET, open_file, open_frame
from matinee.data.reading.options import Options
from matinee.data.reading.tables import Table
from matinee.errors import MatineeError
from matinee.events.urls import is_url
from matinee.words import listed

Source = Any  # A path, "-", bytes, a frame or a SciPy matrix.
Unopened = File | Table

# The names within the MovieLens and MovieTweetings downloads.
LOGS = re.compile(r"u\.data|ratings\.\w+")
ITEMS = re.compile(r"u\.item|(movies|items|links|tags)\.\w+")
USERS = re.compile(r"u\.user|users\.\w+")


@dataclass
class Bundle:
    """What some sources hold. Files stay unopened, so that one at a time is in memory."""

    main: list[Unopened] = field(default_factory=list)
    items: list[Unopened] = field(default_factory=list)
    users: list[Unopened] = field(default_factory=list)
    stores: list[PathLike] = field(default_factory=list)


def opened(one: Unopened, options: Options, names: Sequence[str] = (), *, is_log: bool = True) -> Table:
    return one if isinstance(one, Table) else open_file(one, options, [*options.names, *names], is_log=is_log)


def is_stored(source: Source) -> bool:
    return isinstance(source, str | os.PathLike | bytes)


def each_source(sources: Source) -> list[Source]:
    """One source or a list of them, as a list. A list of rows is one source."""
    if sources is None:
        return []
    if isinstance(sources, Iterator) and not hasattr(sources, "read"):  # Such as zip(users, items), or Path.glob.
        sources = list(sources)
    if not isinstance(sources, list | tuple):
        return [sources]
    return [sources] if sources and isinstance(sources[0], list | tuple | dict) else list(sources)


def gather(sources: Source, main: re.Pattern[str] = LOGS, most: int | None = None, query: str | None = None) -> Bundle:
    """Sort the files within `sources`. Of a folder or zip, those that match `main` are the ones asked for.

    The first database answers `query`, and any other is an event store.
    """
    bundle = Bundle()
    for source in each_source(sources):
        if is_url(source) and query is not None:
            bundle.main.append(queried(source, query))
            query = None
            continue
        if is_url(source) and main is LOGS:
            bundle.stores.append(source)
            continue
        if not is_stored(source):
            bundle.main.append(open_frame(source))
            continue
        name, files = files_in(source, most)
        if len(files) > 1 and (wanted := _matching(name, files, main)):
            bundle.main += wanted
            beside = [file for file in files if _folder(file) == _folder(wanted[0])]
            bundle.items += sorted((file for file in beside if ITEMS.fullmatch(file.base)), key=_titles_first)
            bundle.users += [file for file in beside if USERS.fullmatch(file.base)]
        else:
            bundle.main += _parts(name, files)
    if query is not None:
        raise MatineeError("--query needs a database; give a postgresql:// URL as the log")
    return bundle


def _folder(file: File) -> str:
    return os.path.dirname(file.name)  # noqa: PTH120  A name within a zip is no path.


def _titles_first(file: File) -> bool:
    return file.base.startswith(("links", "tags"))


def _matching(name: str, files: list[File], pattern: re.Pattern[str]) -> list[File]:
    found = [file for file in files if pattern.fullmatch(file.base)]
    depth = min((file.name.count("/") for file in found), default=0)
    found = [file for file in found if file.name.count("/") == depth]
    if (
        len({(_folder(file), file.base.partition(".")[0]) for file in found}) < len(found)
        or len(set(map(_folder, found))) > 1
    ):
        raise MatineeError(f"{name} holds {listed([file.name for file in found])}; name the files to read")
    return found


def _parts(name: str, files: list[File]) -> list[Unopened]:
    """Files that are parts of one table, as Spark or a daily export writes them."""
    if len({re.sub(r"^part-.*?\.|\d+", "", file.base) for file in files}) > 1:
        raise MatineeError(f"{name} holds {listed([file.base for file in files])}; name the files to read")
    paths = [file.path for file in files if file.path and "=" in _folder(file) and file.magic().startswith(PARQUET)]
    if len(paths) == len(files):  # Folders such as "event=click" hold a column.
        return [Table(name, pl.scan_parquet(paths, glob=False, hive_partitioning=True))]
    return list(files)
