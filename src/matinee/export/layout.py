"""What a lookup table holds, wherever it is kept: JSON texts under string keys.

user:42   that user's list        item:1   that item's neighbors
popular   the list for anyone     meta     the version, and how the table was made
"""

import json
from collections.abc import Sequence
from typing import Any, Protocol

import polars as pl

from matinee.errors import MatineeError

VERSION = 1
USER, ITEM, POPULAR, META = "user:", "item:", "popular", "meta"
ROW = ("item", "title", "score", "distance", "source", "reason")

Entries = Sequence[tuple[str, str]]  # Keys and their values.


class Table(Protocol):
    def get(self, keys: Sequence[str]) -> list[str | bytes | None]:
        """The values of several keys, all from the same export."""

    async def fetch(self, keys: Sequence[str]) -> list[str | bytes | None]:
        """`get`, on an event loop."""


def entries(frame: pl.DataFrame, ids: pl.Series, prefix: str) -> Entries:
    """One entry for each of the `ids`, from a long frame in order of rank that has a column of their name.

    Someone who has seen everything has an empty list, which is not the same as being unknown.
    """
    row = pl.struct(name for name in ROW if name in frame.columns).struct.json_encode()
    lists = frame.select(ids.name, row=row).group_by(ids.name).agg(pl.col("row").str.join(","))
    everyone = ids.to_frame().join(lists, on=ids.name, how="left", maintain_order="left")
    return everyone.select(
        prefix + pl.col(ids.name), pl.format("[{}]", pl.col("row").fill_null("")).alias("row")
    ).rows()


def head_entries(popular: pl.DataFrame, **facts: Any) -> Entries:
    """The two entries that every table has."""
    rows = popular.select(name for name in ROW if name in popular.columns).write_json()
    return [(POPULAR, rows), (META, json.dumps({"version": VERSION, **facts}))]


def is_meta(text: str | bytes | None) -> bool:
    try:
        return isinstance(json.loads(text or "")["version"], int)
    except (ValueError, TypeError, LookupError):
        return False


def checked_meta(text: str | bytes | None, place: object) -> dict[str, Any]:
    if not text or not is_meta(text):
        raise MatineeError(f"{place} holds no lookup table; make one with `matinee export`")
    meta: dict[str, Any] = json.loads(text)
    if meta["version"] > VERSION:
        raise MatineeError(f"{place} is in format {meta['version']}, and this Matinee reads up to {VERSION}; upgrade")
    return meta
