"""The tables of a log and its catalogs, joined into one `Log`."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from matinee.arrays import Ints
from matinee.data.catalog import Catalog
from matinee.data.feedback import Feedback
from matinee.data.log import Log
from matinee.data.reading.catalog_files import Logged, joining_columns
from matinee.data.reading.catalogs import read_catalog
from matinee.data.reading.coded import Coded
from matinee.data.reading.columns import find, named
from matinee.data.reading.event_stores import read_stores
from matinee.data.reading.meaning import entries, find_meaning, live_entries, name_codes
from matinee.data.reading.options import Options
from matinee.data.reading.pivot import unpivot
from matinee.data.reading.rows import Rows, read_rows
from matinee.data.reading.sources import Bundle, Unopened, opened
from matinee.data.reading.tables import Table
from matinee.data.reading.watch_time import with_lengths
from matinee.errors import MatineeError
from matinee.words import listed

MAX_ROWS = 2**31 - 1


def read_log(bundle: Bundle, options: Options) -> tuple[Log, dict[str, Any]]:
    """The log, and an account of how it was read."""
    stores = read_stores(bundle, bundle.stores)
    catalogs = [opened(one, options, is_log=False) for one in bundle.items]
    given = [stores.revised(_read_part(one, options, catalogs)) for one in bundle.main]
    # What the values mean and which items there are is the log's to say, and a store's only where it stands alone.
    leading = [part for part in given if len(part) > sum(part.skipped.values())] or [*given, *stores.parts()]
    _check_size(leading)
    meaning = find_meaning(leading, options, [store.rows["event"] for store in stores.snapshots.values()])

    titles = [part.titles for part in leading if part.titles is not None]
    logged = Logged("item", leading[0].columns.item, _ids([part.items for part in leading]), stores.erased, titles)
    items, item_files = read_catalog(list(catalogs), logged, options)
    items = stores.catalog(items)
    meaning = replace(meaning, feedback=(feedback := with_lengths(meaning.feedback, given, items)))

    live = stores.parts(feedback, items)
    _check_size(parts := given + live)
    logged = Logged("user", parts[0].columns.user, _ids([part.users for part in parts]), stores.erased)
    users, user_files = read_catalog(bundle.users, logged, options)
    meant = [entries(part, meaning, options) for part in given] + [live_entries(part, feedback) for part in live]
    columns = joined_columns(parts, meant, feedback)
    columns["baskets"] = _baskets(parts)
    if any(part.events is not None for part in parts):
        columns["names"] = _joined(parts, [name_codes(part, feedback) for part in parts])
    times, undated = _times(parts)

    skipped = _skipped(parts)
    origin = stores.origin | {
        "sources": [part.account() for part in parts],
        "rows": sum(map(len, parts)) - skipped["blank"],
        "skipped": dict(skipped),
        "undated": undated,
        "uncounted": sum(part.n_empty for part in given) if feedback.kind == "counts" else 0,
        "item_files": item_files,
        "user_files": user_files,
    }
    user, item = _positions([part.users for part in parts], users), _positions([part.items for part in parts], items)
    return Log(users, items, user, item, feedback, times=times, **columns), origin


def _read_part(one: Unopened, options: Options, catalogs: list[Table]) -> Rows:
    table = opened(one, options)
    if options.title_column is not None and not any(find(some, options.title_column) for some in catalogs):
        named(table, options.title_column, "--title-column")
    elif str(options.title_column).isdecimal():  # That is a column of the catalog.
        options = replace(options, title_column=None)
    if options.pivot:
        table, options = unpivot(table, options), replace(options, user_column=None, item_column=None)
    return read_rows(table, options, keys=joining_columns(catalogs))


def _skipped(parts: list[Rows]) -> Counter[str]:
    return sum((Counter(part.skipped) for part in parts), Counter[str]())


def _check_size(parts: list[Rows]) -> None:
    n_rows, skipped = sum(map(len, parts)), _skipped(parts)
    names = listed([part.table.name for part in parts])
    if not parts:
        raise MatineeError("there is nothing to read; give a file or a frame of ratings")
    if n_rows == skipped["blank"]:
        raise MatineeError(f"{names} has no rows; export it again")
    if n_rows == skipped.total() and skipped.keys() & {"void", "erased"}:
        raise MatineeError(f"{names} has only rows that are void or were erased; give a log with others too")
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


def _baskets(parts: list[Rows]) -> Ints | None:
    """A number for each order or visit, though it be spread over several files; -1 for a row that has none."""
    if all(part.baskets is None for part in parts):
        return None
    each = [part.kept(part.baskets or Coded.of(pl.repeat(None, len(part), eager=True))) for part in parts]
    return _positions(each, Catalog.of(_ids(each)))


def _times(parts: list[Rows]) -> tuple[Ints | None, int]:
    """Rows without a time count as older than all the others. Also gives their number."""
    known = [part.times for part in parts if part.times is not None]
    if not known:
        return None, 0
    earliest = min(times.to_frame().min().item() for times in known) - 1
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
    ids = columns[0].ids
    for coded in columns[1:]:
        ids = pl.concat([ids, coded.ids.filter(Catalog.of(ids).positions(coded.ids) < 0)])
    return ids


def _positions(columns: list[Coded], catalog: Catalog) -> Ints:
    found = [coded.positions(catalog.positions(coded.ids)) for coded in columns]
    return found[0] if len(found) == 1 else np.concatenate(found)
