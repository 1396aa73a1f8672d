"""One person's history from a file or frame, such as a Letterboxd or IMDb export, matched to the catalog."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import polars as pl

from matinee import progress
from matinee.data.feedback import Entry, Event, Feedback
from matinee.data.ids import is_number
from matinee.data.title_index import Match
from matinee.data.titles import loose_key, spoken, without_article
from matinee.errors import MatineeError
from matinee.query.items import ItemFinder, some_of
from matinee.words import counted

MOST_SEARCHES = 1000  # Unmatched rows for which candidates are looked up, at a few milliseconds each.
Row = dict[str, Any]  # Of `read_history`.


@dataclass(frozen=True)
class ExportRow:
    label: str  # As the export names it.
    title: str | None
    year: int | None
    time: int | None
    kind: Literal["rating", "event", "watched", "watchlist"]
    rating: float | None  # On the model's scale.
    event: str | None
    position: int | None = None
    is_guess: bool = False  # Matched by a part of its title, another spelling or a year that is one off.
    is_ambiguous: bool = False
    near: tuple[int, ...] = ()  # Where there is no position, the items that may be meant.


def match_export(
    source: Any, finder: ItemFinder, feedback: Feedback, name: str | None = None, near: int = 3, *, seen: bool = False
) -> list[ExportRow]:
    """Every row, oldest first, with its item or up to `near` candidates. `name` is the file name of uploaded bytes.

    An item that is rated is not also listed as watched, nor one that was seen as on the watchlist. Rows that may be
    of either count as the watchlist, unless they were given as what someone has `seen`.
    """
    from matinee.data.reading import read_history

    rows, searches = [], 0
    table = read_history(source, feedback, name, partial(_ids_are_ours, finder))
    if table["unseen"].has_nulls():
        taken, other = ("watched", "watchlist")[:: 1 if seen else -1]
        progress.warn(
            f"Letterboxd's watched.csv and watchlist.csv look alike, and this is taken as {taken}.csv; "
            f"if it is the other, give it under the name {other}.csv"
        )
    for row in table.with_columns(pl.col("unseen").fill_null(not seen)).iter_rows(named=True):
        one, (found, is_guess) = _unmatched(row), _match(finder, row)
        if len(found) == 1:
            one = replace(one, position=found[0], is_guess=is_guess)
        elif found:
            one = replace(one, is_ambiguous=True, near=tuple(found[:8]))
        elif near and one.title and (searches := searches + 1) <= MOST_SEARCHES:
            one = replace(one, near=tuple(finder.search(one.label, near)[0].tolist()))
        rows.append(one)
    return _without_superseded(rows)


def entries_of_table(source: Any, finder: ItemFinder, feedback: Feedback) -> list[Entry]:
    """What an export says that its owner has seen, with a word on each row that was skipped or guessed."""
    every = match_export(source, finder, feedback, near=0, seen=True)
    rows = [row for row in every if row.kind != "watchlist"]
    if every and not rows:
        raise MatineeError("the history lists films still to be seen; give the export's ratings.csv or watched.csv")
    if guesses := [f'"{row.label}" as {finder.label(row.position or 0)}' for row in rows if row.is_guess]:
        progress.warn(f"taking {some_of(guesses, 100)}")
    if skipped := [row.label + " (ambiguous)" * row.is_ambiguous for row in rows if row.position is None]:
        matched = f"matched {len(rows) - len(skipped):,} of {len(rows):,} history entries"
        progress.warn(f"{matched}; skipped {some_of(skipped, 20)}")
    if len(every) > len(rows):
        progress.note(f"Left out {counted(len(every) - len(rows), 'row')} of the watchlist, as not seen.")
    return [_entry(row.position, row, feedback) for row in rows if row.position is not None]


def _unmatched(row: Row) -> ExportRow:
    title, year, rating, event = row["title"], row["year"], row["rating"], row["event"]
    label = f"{title} ({year})" if title and year and f"({year})" not in title else title
    kind: Any = "watchlist" if row["unseen"] else "rating" if rating is not None else "event" if event else "watched"
    return ExportRow(label or row["item"] or f"tt{row['imdb']:0>7}", title, year, row["time"], kind, rating, event)


def _entry(position: int, row: ExportRow, feedback: Feedback) -> Entry:
    if row.kind != "watched":
        return feedback.entry(position, Event(row.label, row.rating, row.event, row.time))
    if feedback.watch_length:  # A number would be so many seconds.
        return feedback.entry(position, Event(row.label, None, "view", row.time))
    return Entry(position, np.nan, 0 if feedback.is_rated else 1, True, time=row.time)


def _without_superseded(rows: list[ExportRow]) -> list[ExportRow]:
    """Letterboxd lists a rated film among the watched ones as well."""
    ranks, best = {"watchlist": 0, "watched": 1, "event": 2, "rating": 2}, dict[int | str, int]()
    keys = [row.label if row.position is None else row.position for row in rows]
    for key, row in zip(keys, rows, strict=True):
        best[key] = max(best.get(key, 0), ranks[row.kind])
    return [row for key, row in zip(keys, rows, strict=True) if ranks[row.kind] == best[key]]


def _match(finder: ItemFinder, row: Row) -> Match:
    """By id, then IMDb id, then title. A title is never taken for an id."""
    item, imdb, year = row["item"], row["imdb"], row["year"]
    position = None if item is None else finder.catalog.position(item)
    if position is not None and _agrees(finder, position, row) is not False:
        return Match([position])
    if imdb in finder.by_imdb:
        return Match([finder.by_imdb[imdb]])
    if finder.catalog.titles is None:
        return Match([])
    names = [row["title"] or (None if item is None or is_number(item) else item), row["original_title"]]
    # Film catalogs list some miniseries, but a series or a book that shares a film's name is not that film.
    for strict in (True,) if row["form"] in ("series", "miniseries") else (True, False):
        for name in filter(None, names):
            found, is_guess = finder.catalog.title_index.match(name, year, strict=strict)
            # Under another IMDb id it is another work, such as the episode or the game of the same name.
            found = [at for at in found if not (imdb and finder.imdb_ids[at])]
            found = [at for at in found if row["form"] != "book" or not finder.is_film(at)]
            if found := [at for at in found if row["form"] != "series" or finder.is_series(at)]:
                return Match(found, is_guess)
    return Match([])


def _agrees(finder: ItemFinder, position: int, row: Row) -> bool | None:
    """Whether the item that has a row's id also has its IMDb id or title; None where there is nothing to compare."""
    if row["imdb"] and finder.imdb_ids[position]:
        return bool(row["imdb"] == finder.imdb_ids[position])
    ours, theirs = finder.catalog.label(position).get("title"), row["title"]
    if not (ours and theirs):
        return None
    year = finder.catalog.title_index.year(position)
    if loose_key(without_article(spoken(ours))) == loose_key(without_article(spoken(theirs))):
        return not (year and row["year"]) or bool(abs(year - row["year"]) <= 1)
    return position in finder.titled(theirs, row["year"])


def _ids_are_ours(finder: ItemFinder, rows: pl.DataFrame, column: str | None) -> bool:
    """Whether a table's item ids are the model's, or those of another site, which would name unrelated items."""
    from matinee.data.reading import names

    placed = [(finder.catalog.position(row["item"]), row) for row in rows.iter_rows(named=True) if row["item"]]
    verdicts = [_agrees(finder, at, row) for at, row in placed if at is not None]
    if verdicts.count(False) > verdicts.count(True):
        progress.note("The history's ids name other items than its titles do, so they are left aside.")
        return False
    is_other_kind = column and names.plain(column) in names.NOT_FILMS and rows["title"].is_null().all()
    if is_other_kind and 2 * sum(at is not None and finder.is_film(at) for at, _ in placed) > len(verdicts):
        fix = "give titles, or call that column item if its ids are the model's own"
        raise MatineeError(f'the history has only "{column}", and the model is of films; {fix}')
    if column is None and placed and all(finder.titled(row["item"]) for _, row in placed):
        both = [f'"{row["item"]}" as {finder.label(at)}' for at, row in placed if at is not None]
        if both and finder.catalog.titles is not None and any(is_number(row["item"]) for _, row in placed):
            titled = some_of([finder.label(finder.titled(row["item"])[0]) for _, row in placed])
            progress.warn(f"taking {some_of(both)}; for {titled}, put the line title,rating at the top of the file")
    return bool(verdicts) or rows["title"].is_null().all()
