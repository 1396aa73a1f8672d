"""One person's history, in any of the forms in which it is given."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from matinee import progress
from matinee.arrays import Ints
from matinee.asking.items import SHOWN, ItemFinder, some_of
from matinee.data.catalog import as_id
from matinee.data.dataset import Dataset
from matinee.data.feedback import DOWN, UP, Event, Feedback
from matinee.data.histories import COLUMNS, Histories
from matinee.data.log import merge_in_place
from matinee.errors import MatineeError

GivenHistory = Mapping[Any, Any] | Iterable[Any] | str | os.PathLike[str] | bytes | pl.DataFrame | None


class Entry(NamedTuple):
    position: int
    rating: float
    amount: float
    seen: bool
    is_thumb: bool = False  # A like or dislike stands in as a rating, which a reason must not quote as one.


def stored_histories(data: Dataset, rows: Ints) -> Histories:
    """The histories of training users, and an empty one for a row of -1."""
    indptr = data.histories.indptr
    starts, stops = (np.where(rows >= 0, indptr[at], 0) for at in (rows, rows + 1))
    return data.histories.spans(starts, stops, rows=rows)


def history_of(data: Dataset, user: Any, entries: list[Entry]) -> Histories:
    """A user's stored history, if any, followed by `entries`."""
    row = None if user is None else data.users.index.get(as_id(user))
    stored = Histories.empty(1, len(data.items), data.feedback) if row is None else data.histories[row : row + 1]
    if not entries:
        return stored
    size = len(stored.items)
    blank = {"ratings": np.nan, "amounts": 0 if data.feedback.is_rated else 1, "seen": True}
    before = {name: np.full(size, value) for name, value in blank.items()} | stored.columns()
    items, ratings, amounts, seen, _ = zip(*entries, strict=True)
    added: dict[str, Any] = {"items": items, "ratings": ratings, "amounts": amounts, "seen": seen}
    if stored.times is not None and size:
        added["times"] = stored.times[-1:].repeat(len(entries))
    joined: dict[str, Any] = {"times": None} | {
        name: np.concatenate([before[name], column], dtype=COLUMNS[name]) for name, column in added.items()
    }
    rows = replace(stored, indptr=np.array([0, size + len(entries)]), as_trained=False, **joined)
    return rows.where(merge_in_place(rows))


def entries_of(given: GivenHistory, finder: ItemFinder, feedback: Feedback) -> list[Entry]:
    """Find each item and interpret its value. What matches no one item is reported and skipped."""
    if given is None:
        return []
    if isinstance(given, str | os.PathLike | bytes) or hasattr(given, "columns"):
        return _entries_of_table(given, finder, feedback)
    pairs = (
        given.items() if hasattr(given, "items") else (one if isinstance(one, tuple) else (one, None) for one in given)
    )
    entries, skipped = [], []
    for pair in pairs:
        if isinstance(pair, Entry):
            entries.append(pair)
            continue
        event = pair if isinstance(pair, Event) else _as_event(*pair)
        found = finder.candidates(event.item)
        if len(found) == 1:
            entries.append(Entry(found[0], *feedback.interpret(event), event.rating is None))
        else:
            skipped.append((str(event.item), found))
    if skipped:
        complaints = [finder.complaint(*miss) for miss in skipped[:SHOWN]] + [""] * (len(skipped) - SHOWN)
        progress.warn(
            f"skipped {len(skipped):,} of {len(skipped) + len(entries):,} history entries: {some_of(complaints)}"
        )
    return entries


def _as_event(item: Any, value: Any) -> Event:
    """The value is a rating or count, a thumb, the name of an event, or None for a like."""
    if value is None:
        return Event(item)
    if isinstance(value, str | bool | np.bool_):
        word = str(value).strip().lower()
        if word and word[0] not in "0123456789+-.,":
            return Event(item, event="like" if word in UP else "dislike" if word in DOWN else word)
        value = word.replace(",", ".")
    try:
        return Event(item, float(value))
    except (TypeError, ValueError):
        raise MatineeError(f'the rating "{value}" for "{item}" is not a number') from None


def _entries_of_table(source: Any, finder: ItemFinder, feedback: Feedback) -> list[Entry]:
    from matinee.data.reading import read_history

    table, catalog = read_history(source, feedback), finder.catalog
    by_imdb: dict[str, int] = {}
    if link := next((name for name in catalog.kinds if name.lower().replace("_", "") in ("imdb", "imdbid")), None):
        numbers = catalog.table[link].cast(pl.String).str.extract(r"0*(\d+)")
        by_imdb = {number: at for at, number in enumerate(numbers) if number}
    entries, skipped = [], []
    for item, imdb, title, year, rating in table.select("item", "imdb", "title", "year", "rating").iter_rows():
        position = catalog.index.get(item, by_imdb.get(imdb))
        by_title = position is None and title and catalog.titles is not None
        found = finder.titles.matches(title, year) if by_title else [] if position is None else [position]
        name = f"{title} ({year})" if title and year else title or item or f"tt{imdb}"
        if len(found) != 1:
            skipped.append(name + " (ambiguous)" * bool(found))
        elif rating is None:
            entries.append(Entry(found[0], np.nan, 0 if feedback.is_rated else 1, True))
        else:
            entries.append(Entry(found[0], *feedback.interpret(Event(name, rating))))
    if skipped:
        progress.warn(f"matched {len(entries):,} of {len(table):,} history entries; skipped {some_of(skipped, 20)}")
    return entries
