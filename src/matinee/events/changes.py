"""Laying an event store's changes to items over a catalog. Of a change and a catalog file, the later one wins.

A change carries a digest of the file's value that it replaced, and holds for as long as the file has that value, or
none. A model that took changes in lists the file's digests in `origin["replaced"]`.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from xxhash import xxh3_64_hexdigest

from matinee import progress
from matinee.data.catalog import Catalog
from matinee.errors import MatineeError
from matinee.events.records import PRESENCE, ItemChange
from matinee.words import shown

Replaced = Mapping[str, Mapping[str, str]]  # By column, then by item.
Rows = list[dict[str, Any]]
EMPTY = ""  # The digest of no value.


def file_digests(changes: Sequence[ItemChange], catalog: Catalog, replaced: Replaced) -> list[str]:
    """For each change, a digest of the value that the catalog's file has in its place."""
    spelling = {name.lower(): name for name in catalog.kinds} | {name: name for name in catalog.kinds}
    digests = [EMPTY] * len(changes)
    places: dict[str, dict[int, int]] = defaultdict(dict)
    for at, (item, column, *_) in enumerate(changes):
        name = spelling.get(column) or spelling.get(column.lower())
        if item in replaced.get(column, ()):
            digests[at] = replaced[column][item]
        elif name is not None and (position := catalog.position(item)) is not None:
            places[name][at] = position
    for name, positions in places.items():
        for at, value in zip(positions, catalog.table[name].gather(list(positions.values())).to_list(), strict=True):
            digests[at] = EMPTY if value in (None, []) else xxh3_64_hexdigest(repr(value).encode())
    return digests


def reviewed(changes: Sequence[ItemChange], catalog: Catalog, replaced: Replaced) -> list[ItemChange]:
    """The changes as they stand once this catalog has been seen. One from format 1 learns its `base` here."""
    return [
        one._replace(base=digest)
        if one.base is None
        else one._replace(is_outdated=True)
        if digest not in (one.base, EMPTY)
        else one
        for one, digest in zip(changes, file_digests(changes, catalog, replaced), strict=True)
    ]


def as_rows(changes: Iterable[ItemChange]) -> Rows:
    """One row an item, as `update_catalog` takes them."""
    rows: dict[str, dict[str, Any]] = {}
    for item, column, value, *_ in changes:
        if column != PRESENCE or value:
            rows.setdefault(item, {"item": item}).update({} if column == PRESENCE else {column: value})
    return list(rows.values())


def with_rows(catalog: Catalog, rows: Rows) -> Catalog:
    """`update_catalog`, but a row that does not suit the catalog of a later model is left out, with a warning."""
    if not rows:
        return catalog
    from matinee.data.reading.updates import update_catalog  # The readers would slow the start of every command.

    try:
        return update_catalog(catalog, rows)
    except MatineeError as error:
        if len(rows) == 1:
            progress.warn(f"left out a stored change to item {shown(rows[0]['item'])}: {error}")
            return catalog
    return with_rows(with_rows(catalog, rows[: len(rows) // 2]), rows[len(rows) // 2 :])


def with_changes(catalog: Catalog, changes: Sequence[ItemChange]) -> tuple[Catalog, Replaced, int]:
    """A file's catalog with the changes that still hold, what they replaced, and how many the file has outdated."""
    standing = [one for one in reviewed(changes, catalog, {}) if not one.is_outdated]
    changed = with_rows(catalog, as_rows(standing))
    replaced: dict[str, dict[str, str]] = {}
    digests = zip(standing, file_digests(standing, catalog, {}), file_digests(standing, changed, {}), strict=True)
    for one, before, after in digests:
        if before != after:
            replaced.setdefault(one.column, {})[one.item] = before
    return changed, replaced, sum(not one.is_outdated for one in changes) - len(standing)
