"""One table of a log as typed columns. What its numbers mean is settled later, over all the tables together."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from matinee.arrays import Mask
from matinee.data.feedback import Kind
from matinee.data.reading import names
from matinee.data.reading.columns import Columns, find_columns, sample
from matinee.data.reading.ids import Coded, encode, new_categorical
from matinee.data.reading.numbers import trimmed
from matinee.data.reading.options import Options
from matinee.data.reading.tables import WHOLE_ID, Hints, Table
from matinee.data.reading.times import parse_times
from matinee.data.reading.values import read_values


@dataclass(frozen=True, eq=False)
class Rows:
    """The columns still hold the rows that `keep` leaves out, as nulls, so that an error can name its line."""

    table: Table
    columns: Columns
    user: Coded
    item: Coded
    keep: Mask | None
    skipped: dict[str, int]
    values: pl.Series | None = None
    named_as: Kind | None = None  # What the name or the words of the value column say that it is.
    events: pl.Series | None = None  # Categorical, in lower case.
    times: pl.Series | None = None
    titles: pl.DataFrame | None = None

    def __len__(self) -> int:
        return len(self.user.codes)

    @property
    def n_empty(self) -> int:
        """The kept rows whose value is empty."""
        return 0 if self.values is None else self.values.null_count() - sum(self.skipped.values())

    def kept(self, ids: Coded) -> Coded:
        return ids if self.keep is None else ids.select(self.keep)

    def account(self) -> dict[str, Any]:
        """How the table was read, as JSON values."""
        used = {role: name for role, name in vars(self.columns).items() if name is not None}
        ignored = [name for name in self.table.columns if name not in used.values()]
        if self.titles is None:
            ignored += [used.pop("title")] if used.get("title", used["item"]) != used["item"] else []
        where = {"name": self.table.short_name, "headed": self.table.headed, "lines_above": self.table.above}
        return where | {"columns": used, "ignored": ignored}


def _hints(table: Table, columns: Columns, options: Options) -> Hints:
    hints: dict[str | None, pl.DataType | None] = dict.fromkeys(vars(columns).values())
    for name in (columns.user, columns.item, columns.event, columns.title):
        hints[name] = new_categorical()
    for name in (columns.user, columns.item):
        if sample(table, name).str.contains(r"^(0|[1-9]\d{0,7})$").all():
            hints[name] = WHOLE_ID
    if columns.value and options.decimal != "," and not sample(table, columns.value).str.contains(r"\.\d{3}").any():
        hints[columns.value] = _if_plain(table, columns.value, pl.Int32() if table.separator == ";" else pl.Float32())
    if columns.time and "%" not in (options.time_format or ""):
        hints[columns.time] = _if_plain(table, columns.time, pl.Int64())
    return {name: dtype for name, dtype in hints.items() if name is not None}


def _if_plain(table: Table, column: str, dtype: pl.DataType) -> pl.DataType | None:
    return None if sample(table, column).cast(dtype, strict=False).has_nulls() else dtype


def read_rows(table: Table, options: Options, erased: list[str], *, values: bool = True) -> Rows:
    """Rows without a user or an item, and those of `erased` users, are counted and never parsed."""
    columns = find_columns(table, options, values=values)
    frame = table.load(_hints(table, columns, options))
    user = encode(table, frame.drop_in_place(columns.user), "user")
    item = encode(table, frame.drop_in_place(columns.item), "item")
    keep, skipped = sift(columns, user, item, frame, erased)
    if keep is not None and frame.width:
        frame = frame.select(pl.when(pl.Series(keep)).then(pl.all()).name.keep())

    value, event = (frame.drop_in_place(name) if name else None for name in (columns.value, columns.event))
    parsed: dict[str, Any] = read_values(table, value, event, options)._asdict()
    if columns.time:
        times = frame.drop_in_place(columns.time)
        if columns.clock:
            day = times.cast(pl.String).str.replace(r"[ T]00:00(:00(\.0+)?)?$", "")
            times = day + (" " + trimmed(frame[columns.clock])).fill_null("")
        times = parse_times(table, times, options)
        parsed["times"] = times.rechunk() if times.count() else None
    return Rows(table, columns, user, item, keep, skipped, titles=_titles(columns, item, frame), **parsed)


def sift(
    columns: Columns, user: Coded, item: Coded, others: pl.DataFrame, erased: list[str]
) -> tuple[Mask | None, dict[str, int]]:
    """Mark the rows to keep, unless all are, and count the others by reason."""
    is_header_again = (
        (user.ids == columns.user).any() and (item.ids == columns.item).any() and not columns.user.isdecimal()
    )
    if user.is_complete and item.is_complete and not is_header_again and not erased:
        return None, {}
    no_user, no_item = user.absent(), item.absent()
    reasons: dict[str, Mask] = {}
    if no_user.any() and no_item.any():
        reasons["blank"] = blank = no_user & no_item
        rows = np.flatnonzero(blank)
        for column in others:
            if not column.dtype.is_nested():
                blank[rows] &= trimmed(column.gather(rows)).is_null().to_numpy()
    reasons |= {"no_user": no_user, "no_item": no_item}
    if is_header_again:
        reasons["header"] = user.among([columns.user]) & item.among([columns.item])  # Files joined end to end.
    if erased:
        reasons["erased"] = user.among(erased)
    keep, skipped = np.ones(len(no_user), np.bool_), {}
    for reason, marked in reasons.items():
        if count := int(np.count_nonzero(marked & keep)):
            keep[marked], skipped[reason] = False, count
    return keep if skipped else None, skipped


def _titles(columns: Columns, item: Coded, frame: pl.DataFrame) -> pl.DataFrame | None:
    """The titles in a log that names its items by title, or that was joined with its catalog."""
    if names.first([columns.item], *names.TITLE) or names.plain(columns.item) in ("movie", "film"):
        is_words = 2 * item.ids.str.contains(r"^\S*\d\S*$").sum() < len(item.ids)
        if is_words:
            return pl.DataFrame({"id": item.ids, "title": item.ids}).unique("id")
    if columns.title is None or frame[columns.title].dtype.is_nested():
        return None
    pairs = pl.DataFrame({"at": item.lookup[item.codes], "title": frame[columns.title]}).drop_nulls().unique()
    pairs = pairs.filter(pl.col("at") >= 0)
    titles = pl.DataFrame({"id": item.ids.gather(pairs["at"]), "title": pairs["title"].cast(pl.String)}).unique()
    # Where one item has many titles, they are the headlines of its reviews.
    return (
        titles.sort("id", "title").unique("id", keep="first") if len(titles) <= 1.02 * titles["id"].n_unique() else None
    )
