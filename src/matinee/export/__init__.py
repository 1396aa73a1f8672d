"""Precomputing every list into a table that other programs can read."""

import os
from pathlib import Path
from typing import Unpack

from matinee.errors import MatineeError
from matinee.export.frames import WRITERS, column_names, write_frames
from matinee.export.lists import COLUMNS, OPTIONAL, AllLists
from matinee.export.redis_table import RedisTable, is_url
from matinee.export.sqlite_table import SUFFIXES, is_table, write_sqlite
from matinee.kernels.forks import uses_polars_threads
from matinee.query.options import Options
from matinee.recommender import Recommender

__all__ = ["export"]


def export(
    rec: Recommender,
    destination: str | os.PathLike[str],
    n: int = 10,
    *,
    titles: bool = True,
    **options: Unpack[Options],
) -> str:
    """Write every user's list, every item's neighbors and a popular list, and return the place without its password.

    `destination` is a `.sqlite`, `.parquet` or `.csv` file or a `redis://` URL. Readers see the old table or the new.
    """
    uses_polars_threads("export")
    lists = AllLists(rec, rec.answers.query(n=n, **options), titles)
    if is_url(destination):
        (table := RedisTable(str(destination))).replace(lists.entries())
        return str(table)
    path = Path(destination).expanduser()
    if (suffix := path.suffix.lower()) not in (*SUFFIXES, *WRITERS):
        raise MatineeError("the destination must be a .sqlite, .parquet or .csv file, or a redis:// URL")
    if path.is_file() and path.stat().st_size and not _is_export(path):
        raise MatineeError(f"{destination} holds something other than a lookup table; give another file")
    if suffix in SUFFIXES:
        write_sqlite(lists.entries(), destination, private=lists.query.why)  # Reasons quote what each user rated.
    else:
        write_frames(lists.frames(), destination, private=lists.query.why)
    return str(destination)


def _is_export(path: Path) -> bool:
    return is_table(path) or {*column_names(path), *OPTIONAL} == COLUMNS.keys()
