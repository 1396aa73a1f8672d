"""Files about items or users, joined on their ids into a `Catalog`."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from matinee import progress
from matinee.data.catalog import Catalog, ColumnKind
from matinee.data.ids import WHOLE, as_ids
from matinee.data.reading import names
from matinee.data.reading.attributes import tidy_lists, typed, years_in
from matinee.data.reading.catalog_files import CatalogFile, Logged, load_catalog_file
from matinee.data.reading.crosswalk import bridged
from matinee.data.reading.ids import encode
from matinee.data.reading.options import Options
from matinee.data.reading.sources import Unopened, opened
from matinee.data.reading.tables import blanked
from matinee.data.reading.times import parse_times
from matinee.errors import MatineeError
from matinee.words import shown

ALWAYS = np.iinfo(np.int64).min  # The time of a value that has none.


def read_catalog(sources: list[Unopened], logged: Logged, options: Options) -> tuple[Catalog, list[dict[str, Any]]]:
    """A catalog of the log's ids and then the files' others, and an account of each file. The first file wins a tie."""
    catalog, accounts = Catalog.of(logged.ids), []
    tables = [opened(one, options, [logged.column] * (not logged.column.isdecimal()), is_log=False) for one in sources]
    for file in bridged([load_catalog_file(table, logged, options.title_column) for table in tables], logged):
        part, account = _read_file(file, logged, options)
        accounts.append(account | {"matched": _checked_matches(file, part, logged)})
        catalog = _join(catalog, part)
    for titles in logged.titles:
        catalog = _join(catalog, Catalog(titles.filter(logged.has(titles["id"])), {"title": "text"}))
    catalog = _with_years(catalog) if logged.role == "item" else catalog
    return replace(catalog, table=catalog.table.rechunk()), accounts


def _checked_matches(file: CatalogFile, part: Catalog, logged: Logged) -> int:
    """How many of a file's ids are the log's. Another site's ids overlap them by chance, and would swap titles."""
    name, key, column = file.table.name, names.plain(file.key), names.plain(logged.column)
    if not (matched := int(logged.has(part.ids).sum())) and len(part):
        examples = f"it has ids such as {shown(part.ids[0])}, and the log such as {shown(logged.ids.min())}"
        progress.warn(f"no {logged.role} of {name} is in the log: {examples}")
    elif logged.role == "item" and key != column and file.table.headed and not file.through:
        some = f"{matched:,} of the log's {len(logged.ids):,} ids are in the column {file.key} of {name}"
        own = "give the log a header" if column.isdecimal() else f"call that column {logged.column}"
        fix = f"if its ids are another site's, add a file of both ids, such as links.csv, and otherwise {own}"
        is_tmdb = key == "tmdbid" and "tmdb" not in column
        if (is_tmdb and matched < 0.9 * min(len(logged.ids), len(part))) or _is_chance(logged.ids, part.ids, matched):
            raise MatineeError(f"only {some}, as if by chance; {fix}")
        if is_tmdb:
            progress.warn(f"{some}; {fix}")
    return matched


def _is_chance(logged: pl.Series, listed: pl.Series, matched: int) -> bool:
    """Whether two sets of numbers share a minority of each, and about as many if one set is shifted by 1.

    An old log has ids below those of today's catalog, and lacks its newest, so neither of those counts.
    """
    ours, theirs = (ids.cast(pl.Int64, strict=False).drop_nulls().to_numpy() for ids in (logged, listed))
    if (fewest := min(len(logged), len(listed))) < 20 or 2 * min(len(ours), len(theirs)) < fewest:
        return False
    spanned = min((ours >= theirs.min()).sum(), ((ours.min() <= theirs) & (theirs <= ours.max())).sum())
    return bool(matched < 0.6 * spanned and 2 * np.isin(theirs + 1, ours).sum() >= matched)


def _read_file(file: CatalogFile, logged: Logged, options: Options) -> tuple[Catalog, dict[str, Any]]:
    table, ids, frame = file.table, file.ids, file.frame
    if logged.ids.str.contains(WHOLE).any() or ids.str.contains(WHOLE).any():  # The log's 5 is this file's 5.0.
        ids = logged.ids.gather(pl.Series(Catalog.of(logged.ids).positions(ids)).replace(-1, None)).fill_null(ids)
    is_blank = pl.select(pl.all_horizontal(ids.is_null(), *(column.is_null() for column in frame))).to_series()
    no_id = int((ids.is_null() & ~is_blank).sum())
    # A file such as tags.csv is a log of its own: who added a value is no feature, and when is kept apart.
    author = names.first(frame.columns, *names.USER[:3]) if logged.role == "item" else None
    time = names.first(frame.columns, *names.TIME)
    is_log = "title" not in frame and bool(names.first(frame.columns, {"tag"}) or (time and author))
    people = (
        ids if logged.role == "user" else encode(table, frame[author], "user").text() if is_log and author else None
    )
    if people is not None:
        ids = blanked(ids, as_ids(people).is_in(logged.erased))
    has_id, times = ids.is_not_null(), None
    if is_log:
        times = parse_times(table, blanked(frame[time], ~has_id), options) if time else None
        frame = frame.drop(name for name in (author, time) if name)

    columns: dict[str, pl.Series] = {"id": ids}
    kinds: dict[str, ColumnKind] = {}
    left_out = []
    for column in frame:
        if column.name == "year" and not column.dtype.is_nested():
            year = column.cast(pl.String).str.extract(r"\b((?:1\d|20)\d\d)\b").cast(pl.Float64)
            columns["year"], kinds["year"] = year, "number"
        elif found := typed(table, blanked(column, ~has_id), options.decimal):
            name = re.sub(r":(token|float)(_seq)?$", "", column.name)  # RecBole's header gives types.
            name = column.name if name in columns or (name in frame and name != column.name) else name
            columns[name], kinds[name] = found[0].rename(name), found[1]
        elif column.count():
            left_out.append(column.name)
    catalog, repeated = _one_row_each(pl.DataFrame(columns).filter(has_id), kinds, is_log)
    if times is not None:
        catalog = Catalog(catalog.table, catalog.kinds, _dated(pl.DataFrame(columns), catalog.kinds, times))
    account = {"name": table.short_name, "ids": len(catalog), "columns": list(kinds), "ignored": left_out}
    return catalog, account | {"no_id": no_id, "repeated": repeated, "through": file.through}


def _one_row_each(rows: pl.DataFrame, kinds: dict[str, ColumnKind], is_log: bool) -> tuple[Catalog, int]:
    """Words that differ among an id's rows become a list. Otherwise the first stands, and the id is counted."""
    if not is_log and not rows["id"].is_duplicated().any():
        return Catalog(rows, kinds), 0
    kinds, merged, losing = dict(kinds), [], []
    for name, kind in kinds.items():
        column = pl.selectors.by_name(name).as_expr().drop_nulls()
        if kind == "list":
            merged.append(column.explode().unique().sort())
        elif kind == "category" and (is_log or _ids_where(rows, column.n_unique() > 1) > rows["id"].n_unique() / 10):
            kinds[name] = "list"
            merged.append(column.unique().sort())
        else:
            merged.append(column.first())
            losing.append(column.n_unique() > 1)
    table = rows.group_by("id", maintain_order=True).agg(merged)
    table = table.with_columns(tidy_lists(table[name]) for name, kind in kinds.items() if kind == "list")
    return Catalog(table, kinds), _ids_where(rows, pl.any_horizontal(losing)) if losing else 0


def _ids_where(rows: pl.DataFrame, condition: pl.Expr) -> int:
    """How many ids' rows meet a condition."""
    return int(rows.group_by("id").agg(condition)[:, 1].sum())


def _dated(rows: pl.DataFrame, kinds: dict[str, ColumnKind], times: pl.Series) -> pl.DataFrame | None:
    parts = []
    for name in (name for name, kind in kinds.items() if kind == "list"):
        part = pl.DataFrame({"id": rows["id"], "column": name, "value": rows[name], "time": times.fill_null(ALWAYS)})
        parts.append((part.explode("value") if part["value"].dtype == pl.List else part).drop_nulls())
    if not parts:
        return None
    return pl.concat(parts).group_by("id", "column", "value", maintain_order=True).agg(pl.col("time").min())


def _join(catalog: Catalog, other: Catalog) -> Catalog:
    """A column that both have is filled in from `other`, or renamed if its kind differs."""
    kinds, theirs = dict(catalog.kinds), other.table
    shared = [name for name in other.kinds if name in kinds and theirs[name].dtype == catalog.table[name].dtype]
    for name, kind in other.kinds.items():
        fresh = name
        while fresh in kinds and name not in shared:
            fresh += "_2"
        theirs = theirs.rename({name: fresh})
        kinds.setdefault(fresh, kind)
    table = catalog.table.join(theirs, on="id", how="full", coalesce=True, suffix="\0", maintain_order="left_right")
    for name in shared:
        later = table.drop_in_place(f"{name}\0")
        table = table.with_columns(pl.coalesce(table[name], later).alias(name))
    dated = [one.dated for one in (catalog, other) if one.dated is not None]
    return Catalog(table, kinds, pl.concat(dated) if dated else None)


def _with_years(catalog: Catalog) -> Catalog:
    """A year that no column gives comes from the title, or else from the release date."""
    table = catalog.table
    found = [table["year"]] if "year" in catalog.kinds else []
    if catalog.titles is not None:
        found.append(years_in(catalog.titles))
    if (date := names.first(table.columns, names.RELEASE_DATE)) and table[date].dtype == pl.String:
        found.append(table[date].str.extract(r"\b((?:18|19|20)\d\d)\b").cast(pl.Float64))
    if not any(years.count() for years in found):
        return catalog
    return Catalog(table.with_columns(year=pl.coalesce(found)), catalog.kinds | {"year": "number"}, catalog.dated)
