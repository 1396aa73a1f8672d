"""Changing a catalog that is in use."""

import json
import math
from typing import Any
from unicodedata import normalize

import numpy as np
import polars as pl

from matinee.data.catalog import Catalog, ColumnKind
from matinee.data.embeddings import EMBEDDING, with_changes_embedded
from matinee.data.feedback import DOWN, UP
from matinee.data.ids import as_id
from matinee.data.reading import names
from matinee.data.reading.attributes import tidy_lists, typed, years_in
from matinee.data.reading.tables import Table, is_pattern
from matinee.errors import MatineeError
from matinee.words import shown

WANTED = {"number": "a number", "list": "a list of words", "vector": "a list of {width} numbers"}
SCALARS = (str, int, float, bool)


def update_catalog(catalog: Catalog, rows: list[dict[str, Any]]) -> Catalog:
    """Apply rows of `item` and some columns. Other columns stay, None clears a value, and new ids go at the end.

    Where most items have titles, a new id without one is left out: it is a typo, or an item that the fit dropped.
    """
    changes: dict[str, dict[int, Any]] = {}
    added: dict[str, int] = {}
    for number, row in enumerate((respelled(row, catalog) for row in rows), 1):
        try:
            json.dumps(row, ensure_ascii=False, default=str).encode()
        except UnicodeEncodeError as error:  # JSON can hold half of a surrogate pair.
            raise MatineeError(f"row {number} holds broken Unicode; send whole characters") from error
        given = row.get("item")
        if (
            not isinstance(given, str | int | float | np.number)
            or isinstance(given, bool)
            or not (item := as_id(given))
        ):
            raise MatineeError(f'row {number} has no id; give each row an "item"')
        if (position := catalog.position(given)) is None:
            position = added.setdefault(item, len(catalog) + len(added))
        for name in (name for name in row if name != "item" and not (name == EMBEDDING and catalog.embedded_by)):
            if not name.strip() or name == "id":
                raise MatineeError(f'row {number}: a column cannot be called "{name}"; the id goes in "item"')
            if is_pattern(name):
                raise MatineeError(f'row {number}: a column cannot be called "{name}"; choose another name')
            changes.setdefault(name, {})[position] = row[name]

    table = pl.concat([catalog.table, Catalog.of(list(added)).table], how="diagonal", rechunk=True)
    kinds, dated = dict(catalog.kinds), catalog.dated
    _add_years(changes)
    for name, values in changes.items():
        known = [value for value in values.values() if value is not None]
        if name not in kinds and not known:
            continue
        kind = kinds[name] = kinds.get(name) or _kind_of(name, known)
        dtype = table[name].dtype if name in table else _dtype(kind, known[0])
        new = pl.Series(
            [_coerced(value, kind, dtype, name, table["id"][at]) for at, value in values.items()], dtype=dtype
        )
        new = tidy_lists(new) if kind == "list" else new
        old = table[name] if name in table else pl.Series(name, dtype=dtype).extend_constant(None, len(table))
        source = np.arange(len(old))
        source[list(values)] = len(old) + np.arange(len(new))
        table = table.with_columns(pl.concat([old, new]).gather(source).alias(name))
        if dated is not None:
            dated = dated.filter(
                ~((pl.col("column") == name) & pl.col("id").is_in(table["id"][list(values)].implode()))
            )
    if added and catalog.titles is not None and 2 * catalog.titles.count() > len(catalog):
        table = table.filter(pl.col("title").is_not_null() | (pl.int_range(pl.len()) < len(catalog)))
    changed = np.array([at for values in changes.values() for at in values], np.int64)
    changed = np.union1d(changed[changed < len(catalog)], np.arange(len(catalog), len(table)))
    return with_changes_embedded(catalog.changed(table=table, kinds=kinds, dated=dated), changed, catalog)


def respelled(row: dict[str, Any], catalog: Catalog) -> dict[str, Any]:
    """The row in the catalog's own words, which conditions rely on: `Price` is `price`, and in a flag 0 is false."""
    known = {name.lower(): name for name in catalog.kinds} | {name: name for name in (*catalog.kinds, "item")}
    if catalog.titles is not None and "title" not in map(str.lower, row):  # The file may have called it `name`.
        called = names.first([name for name in row if name.lower() not in known], *names.TITLE[:3])
        known |= {called: "title"} if called else {}
    row = {known.get(name) or known.get(name.lower(), name): value for name, value in row.items()}
    for name, words in catalog.flags.items():
        if row.get(name) not in (None, ""):
            if (word := as_id(row[name]).lower()) not in (*UP, *DOWN):
                complaint = f"{name} takes {words[1]} or {words[0]}, not {shown(row[name])}"
                raise MatineeError(f"item {shown(row.get('item'))}: {complaint}")
            row[name] = words[word in UP]
    return row


def _add_years(changes: dict[str, dict[int, Any]]) -> None:
    titles = {at: title for at, title in changes.get("title", {}).items() if isinstance(title, str)}
    years = zip(titles, years_in(pl.Series(list(titles.values()), dtype=pl.String)), strict=True)
    if found := {at: year for at, year in years if year is not None}:
        changes["year"] = found | changes.get("year", {})


def _kind_of(name: str, values: list[Any]) -> ColumnKind:
    """A new column gets the kind that it would have had in a file."""
    if name == "year":
        return "number"
    lists = [value for value in values if isinstance(value, list | tuple)]
    if lists and name != "title":
        return "vector" if any(isinstance(part, float) for value in lists for part in value) else "list"
    column = pl.Series(name, [str(value) for value in values])
    found = typed(Table("the items", pl.LazyFrame()), column, ".")
    return "category" if found is None or found[1] == "vector" else found[1]


def _dtype(kind: ColumnKind, example: Any) -> pl.DataType:
    if kind == "vector":
        return pl.Array(pl.Float32, max(1, len(example)) if isinstance(example, list | tuple) else 1)
    return pl.Float64() if kind == "number" else pl.List(pl.String) if kind == "list" else pl.String()


def _number(value: Any, limit: float = math.inf) -> float:
    if not abs(number := float(value)) < limit:
        raise ValueError(value)
    return number


def _word(value: Any) -> str:
    if not isinstance(value, SCALARS):
        raise TypeError(value)
    if isinstance(value, str):
        return normalize("NFC", value.strip())
    return str(value).lower() if isinstance(value, bool) else as_id(value)


def _coerced(value: Any, kind: ColumnKind, dtype: pl.DataType, name: str, item: str) -> Any:
    width = dtype.size if isinstance(dtype, pl.Array) else 0
    try:
        if value is None or value == "":
            return None
        if kind == "number":
            return _number(value)
        if kind == "list":
            return [_word(part) for part in (value if isinstance(value, list | tuple) else _word(value).split("|"))]
        if kind != "vector":
            return _word(value)
        if isinstance(value, list | tuple) and len(value) == width:
            return [_number(part, 1e38) for part in value]
    except (TypeError, ValueError, OverflowError):
        pass
    wanted = WANTED.get(kind, "one word or text").format(width=width)
    raise MatineeError(f"item {shown(item)}: {name} takes {wanted}, not {shown(value)}")
