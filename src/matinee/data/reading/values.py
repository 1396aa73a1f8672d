"""The columns that say what a user did: numbers, thumbs in words, or the names of events."""

from typing import NamedTuple

import polars as pl

from matinee.data.feedback import DOWN, IMPRESSION, UP, Kind
from matinee.data.reading import names
from matinee.data.reading.columns import sample
from matinee.data.reading.ids import as_text, new_categorical
from matinee.data.reading.numbers import checked_numbers, trimmed
from matinee.data.reading.options import Options
from matinee.data.reading.tables import Table
from matinee.errors import MatineeError

NAMED: dict[Kind, set[str]] = {
    "stars": names.STARS,
    "thumbs": names.THUMBS | names.CLICKED,
    "counts": names.COUNTS | names.AMOUNTS,
}


class Values(NamedTuple):
    values: pl.Series | None = None  # Float32.
    named_as: Kind | None = None
    events: pl.Series | None = None


def thumbs(words: pl.Series) -> pl.Series:
    """1 for each word that means up, 0 for down, and null for any other."""
    text = words.cast(pl.String)
    written = text.unique().drop_nulls()
    bare = written.str.to_lowercase().str.replace_all("[_ ]", "")
    meant = bare.replace_strict(dict.fromkeys(UP, 1) | dict.fromkeys(DOWN, 0), default=None, return_dtype=pl.Float32)
    return text.replace_strict(written, meant, default=None, return_dtype=pl.Float32).rechunk()


def read_values(table: Table, column: pl.Series | None, event: pl.Series | None, options: Options) -> Values:
    events = None if event is None else _lower(table, event)
    if column is None:
        if events is not None and _are_thumbs(events, options, 1):
            return Values(thumbs(events), "thumbs")
        return Values(events=events)
    if column.dtype.is_nested() or column.dtype in (pl.Date, pl.Datetime, pl.Time, pl.Object):
        raise MatineeError(f'{table.name}: "{column.name}" holds no ratings; name another column with --rating-column')

    name, first = names.plain(column.name), sample(table, column.name)
    named_as = next((kind for kind, words in NAMED.items() if name in words), None)
    may_be_events = events is None and name not in names.CLICKED
    if may_be_events and options.feedback == "events":
        return Values(events=_lower(table, column))
    if 2 * first.str.contains(r"\d").sum() < len(first):  # Words, then.
        words = _lower(table, column)
        if name in names.CLICKED or _are_thumbs(words, options, 0.5):
            column, named_as = thumbs(words).rename(column.name), "thumbs"
            table.refuse(column.is_null() & words.is_not_null(), words, "rating", "is no thumb; use up or down")
        elif may_be_events and (named_as is None or words.is_in(list(options.weights)).any()):
            return Values(events=words)

    if events is not None and column.dtype.is_float():
        column = column.fill_nan(None)  # How pandas marks the rows that have an event instead.
    what = "count" if named_as == "counts" else "rating"
    numbers = checked_numbers(table, column, what, options.decimal).cast(pl.Float32).rechunk()
    if name in names.CLICKED and options.feedback in (None, "events") and numbers.is_in([0.0, 1.0]).all():
        clicks = numbers.replace_strict({1.0: "click"}, default=IMPRESSION, return_dtype=pl.String)
        return Values(events=clicks.cast(new_categorical()))
    return Values(numbers, named_as, events)


def _lower(table: Table, words: pl.Series) -> pl.Series:
    return trimmed(as_text(table, words, "event")).str.to_lowercase().cast(new_categorical())


def _are_thumbs(words: pl.Series, options: Options, share: float) -> bool:
    """Whether this share of the distinct words are thumbs. Beside a view, a like is one more event."""
    written = words.unique().drop_nulls().cast(pl.String)
    if options.feedback == "events" or not len(written) or written.is_in(list(options.weights)).any():
        return False
    return thumbs(written).count() >= share * len(written)
