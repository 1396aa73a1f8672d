"""The tables of a log and its catalogs, joined into one `Log`."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from matinee.arrays import Ints
from matinee.data.catalog import Catalog
from matinee.data.feedback import Feedback
from matinee.data.log import Log
from matinee.data.reading.archives import SQLITE, File
from matinee.data.reading.catalogs import read_catalog
from matinee.data.reading.columns import Columns
from matinee.data.reading.ids import Coded, verbatim
from matinee.data.reading.meaning import entries, find_meaning, live_entries
from matinee.data.reading.options import Options
from matinee.data.reading.pivot import unpivot
from matinee.data.reading.rows import Rows, read_rows, sift
from matinee.data.reading.sheets import Logged
from matinee.data.reading.sources import Bundle, Unopened, opened
from matinee.data.reading.tables import Table
from matinee.data.reading.updates import update_catalog
from matinee.errors import MatineeError
from matinee.events.sqlite import StoredEvents, read_events
from matinee.words import listed

MAX_ROWS = 2**31 - 1


def read_log(bundle: Bundle, options: Options) -> tuple[Log, dict[str, Any]]:
    """The log, and an account of how it was read."""
    stores = {one.name: read_events(path) for one in bundle.main if (path := _store_path(one))}
    erased = [user for store in stores.values() for user in store.erased]
    given = [_read_part(one, options, erased) for one in bundle.main if one.name not in stores]
    live = [_read_live(name, store) for name, store in stores.items()]
    parts = given + live
    n_rows, skipped = sum(map(len, parts)), sum((Counter(part.skipped) for part in parts), Counter[str]())
    _check_size(parts, n_rows, skipped)

    meaning = find_meaning([part for part in given if len(part)] or live, options)
    feedback = meaning.feedback
    meant = [entries(part, meaning, options) for part in given] + [live_entries(part, feedback) for part in live]
    columns = joined_columns(parts, meant, feedback)
    times, undated = _times(parts)

    user, item = [part.kept(part.user) for part in parts], [part.kept(part.item) for part in parts]
    users, user_files = read_catalog(bundle.users, Logged("user", parts[0].columns.user, _ids(user), erased), options)
    titles = [part.titles for part in parts if part.titles is not None]
    logged = Logged("item", parts[0].columns.item, _ids(item), erased, titles)
    items, item_files = read_catalog(bundle.items, logged, options)
    for store in stores.values():
        items = update_catalog(items, store.items)

    origin = {
        "sources": [part.account() for part in parts],
        "rows": n_rows - skipped["blank"],
        "skipped": dict(skipped),
        "undated": undated,
        "uncounted": sum(part.n_empty for part in given) if feedback.kind == "counts" else 0,
        "item_files": item_files,
        "user_files": user_files,
    }
    if stores:
        origin["events"] = {name: seq for store in stores.values() for name, seq in store.mark.items()}
    return Log(users, items, _positions(user, users), _positions(item, items), feedback, times=times, **columns), origin


def _store_path(one: Unopened) -> Path | None:
    if isinstance(one, File) and one.magic().startswith(SQLITE):
        if one.path is None:
            raise MatineeError(f"{one.name} is an SQLite file; give an event store by its own path")
        return one.path
    return None


def _read_live(name: str, store: StoredEvents) -> Rows:
    table, rows = Table(name, store.rows.lazy()), store.rows
    user, item = verbatim(rows["user"]), verbatim(rows["item"])
    keep, skipped = sift(columns := Columns("user", "item", "rating", "event", "timestamp"), user, item, rows, [])
    ratings, times = rows["rating"].cast(pl.Float32), rows["timestamp"]
    events = rows["event"] if rows["event"].count() else None
    return Rows(table, columns, user, item, keep, skipped, ratings, "stars", events, times if times.count() else None)


def _read_part(one: Unopened, options: Options, erased: list[str]) -> Rows:
    table = opened(one, options.names, headed=options.pivot)
    if options.pivot:
        table, options = unpivot(table, options), replace(options, user_column=None, item_column=None)
    return read_rows(table, options, erased)


def _check_size(parts: list[Rows], n_rows: int, skipped: Counter[str]) -> None:
    names = listed([part.table.name for part in parts])
    if not parts:
        raise MatineeError("there is nothing to read; give a file or a frame of ratings")
    if n_rows == skipped["blank"]:
        raise MatineeError(f"{names} has no rows; export it again")
    if n_rows == skipped.total():
        raise MatineeError(f"{names} has no row with both a user and an item; check --user-column and --item-column")
    if n_rows > MAX_ROWS:
        raise MatineeError(f"{names} has more than {MAX_ROWS:,} rows; use `matinee spark fit`")


def _joined(parts: list[Rows], columns: list[Any]) -> Any:
    kept = [column if part.keep is None else column[part.keep] for part, column in zip(parts, columns, strict=True)]
    return np.ascontiguousarray(kept[0]) if len(kept) == 1 else np.concatenate(kept)


def joined_columns(parts: list[Rows], meant: list[dict[str, Any]], feedback: Feedback) -> dict[str, Any]:
    """Each column that some table has, with a filler for the others: unrated, once, and seen."""
    fillers = {"ratings": np.float32("nan"), "amounts": np.float32(not feedback.is_rated), "seen": np.True_}
    wanted = {name for columns in meant for name in columns} | ({"amounts"} if feedback.kind == "counts" else set())
    filled = [
        {name: columns.get(name, np.broadcast_to(fillers[name], len(part))) for name in wanted}
        for part, columns in zip(parts, meant, strict=True)
    ]
    return {name: _joined(parts, [columns[name] for columns in filled]) for name in wanted}


def _times(parts: list[Rows]) -> tuple[Ints | None, int]:
    """Rows without a time count as older than all the others. Also gives their number."""
    known = [part.times for part in parts if part.times is not None]
    if not known:
        return None, 0
    earliest = int(min(times.drop_nulls().to_numpy().min() for times in known)) - 1
    columns = [
        np.broadcast_to(np.int64(earliest), len(part))
        if part.times is None
        else part.times.fill_null(earliest).to_numpy()
        for part in parts
    ]
    times = _joined(parts, columns)
    return times, max(0, len(times) - sum(one.count() for one in known))


def _ids(columns: list[Coded]) -> pl.Series:
    """The distinct ids of all tables. A later table's 5 is an earlier one's 5.0."""
    ids = columns[0].ids.unique(maintain_order=True)
    for coded in columns[1:]:
        ids = pl.concat([ids, coded.ids.filter(Catalog.of(ids).positions(coded.ids) < 0).unique(maintain_order=True)])
    return ids


def _positions(columns: list[Coded], catalog: Catalog) -> Ints:
    found = [coded.positions(catalog.positions(coded.ids)) for coded in columns]
    return found[0] if len(found) == 1 else np.concatenate(found)
