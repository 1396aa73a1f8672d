"""One table of a log as typed columns. What its numbers mean is settled later, over all the tables together."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from matinee import progress
from matinee.arrays import Mask
from matinee.data.feedback import Kind
from matinee.data.reading import names
from matinee.data.reading.coded import Coded
from matinee.data.reading.columns import Columns, find, find_columns
from matinee.data.reading.ids import encode
from matinee.data.reading.numbers import tidy_text, trimmed
from matinee.data.reading.options import Options
from matinee.data.reading.sniffing import sample
from matinee.data.reading.statuses import void_rows
from matinee.data.reading.tables import WHOLE_ID, Hints, Table, contiguous
from matinee.data.reading.times import parse_times
from matinee.data.reading.values import durations, read_values
from matinee.errors import MatineeError
from matinee.kernels import parallel

LARGE = 1 << 20  # Rows that are worth starting threads for.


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
    baskets: Coded | None = None
    watched: pl.Series | None = None
    lengths: pl.Series | None = None  # Of each row's item.

    def __len__(self) -> int:
        return len(self.user.codes)

    @property
    def n_empty(self) -> int:
        """The kept rows whose value is empty."""
        return 0 if self.values is None else self.values.null_count() - sum(self.skipped.values())

    def kept(self, ids: Coded) -> Coded:
        return ids if self.keep is None else ids.select(self.keep)

    @cached_property
    def users(self) -> Coded:
        return self.kept(self.user)

    @cached_property
    def items(self) -> Coded:
        return self.kept(self.item)

    def account(self) -> dict[str, Any]:
        """How the table was read, as JSON values."""
        used = self.columns.roles
        if self.titles is None:
            used.pop("title", None)
        if self.baskets is None:
            used.pop("basket", None)
        if self.values is None and self.watched is None and "event" in used:  # Such as the price of a purchase.
            used.pop("value", None)
        status = self.columns.status if "void" in self.skipped else ()
        ignored = [name for name in self.table.columns if name not in (*used.values(), *status)]
        used |= {"status": " and ".join(status)} if status else {}
        where = {"name": self.table.short_name, "headed": self.table.headed, "lines_above": self.table.above}
        where |= {"shape": self.table.shape} if self.table.shape else {}
        return where | {"columns": used, "ignored": ignored}


def _hints(table: Table, columns: Columns, options: Options) -> Hints:
    hints: dict[str, pl.DataType | None] = dict.fromkeys([*columns.roles.values(), *columns.status])
    for name in filter(None, (columns.user, columns.item, columns.basket)):
        if sample(table, name).str.contains(r"^(0|[1-9]\d{0,7})$").all():
            hints[name] = WHOLE_ID
    if columns.value and options.decimal != "," and not sample(table, columns.value).str.contains(r"\.\d{3}").any():
        hints[columns.value] = _if_plain(table, columns.value, pl.Int32() if table.separator == ";" else pl.Float32())
    if columns.time and "%" not in (options.time_format or ""):
        hints[columns.time] = _if_plain(table, columns.time, pl.Int64())
    return hints


def _if_plain(table: Table, column: str, dtype: pl.DataType) -> pl.DataType | None:
    return None if sample(table, column).cast(dtype, strict=False).has_nulls() else dtype


def read_rows(table: Table, options: Options, *, values: bool = True, keys: Sequence[str] = ()) -> Rows:
    """Rows without a user or an item, and those of void orders, are counted and never parsed."""
    columns = find_columns(table, options, values=values, keys=keys)
    frame = table.load(_hints(table, columns, options))
    ids = [(frame[columns.user], "user"), (frame[columns.item], "item")]
    user, item = (parallel.run if len(frame) > LARGE else map)(lambda one: encode(table, *one), ids)
    del ids
    baskets = _baskets(table, frame[columns.basket], options) if columns.basket else None
    void = void_rows(columns, frame, user, item, baskets)
    titles = _titles(table, columns, item, frame, options)
    spent = {columns.user, columns.item, columns.basket, *columns.status}
    frame = frame.drop(pl.selectors.by_name(*filter(None, spent)))  # To free their memory.
    keep, skipped = _kept_rows(columns, user, item, frame, void)
    if keep is not None and frame.width:
        frame = frame.select(pl.when(pl.Series(keep)).then(pl.all()).name.keep())

    value, event = (frame.drop_in_place(name) if name else None for name in (columns.value, columns.event))
    parsed: dict[str, Any] = read_values(table, value, event, options)._asdict()
    if columns.watched:
        parsed["watched"] = durations(table, frame[columns.watched], options)
    if columns.length:
        with suppress(MatineeError):  # What the others watched will do instead.
            parsed["lengths"] = durations(table, frame[columns.length], options)
    if columns.time:
        times = frame.drop_in_place(columns.time)
        if columns.clock:
            day = times.cast(pl.String).str.replace(r"[ T]00:00(:00(\.0+)?)?$", "")
            times = day + (" " + trimmed(frame[columns.clock])).fill_null("")
        times = parse_times(table, times, options)
        parsed["times"] = contiguous(times) if times.count() else None
    return Rows(table, columns, user, item, keep, skipped, titles=titles, baskets=baskets, **parsed)


def _baskets(table: Table, column: pl.Series, options: Options) -> Coded | None:
    try:
        coded = encode(table, column, "basket")
    except MatineeError as error:
        if options.basket_column is not None:
            raise
        progress.warn(f"{str(error).partition('; ')[0]}, so baskets are left out")
        return None
    return coded if len(coded.ids) else None


def _kept_rows(
    columns: Columns, user: Coded, item: Coded, others: pl.DataFrame, void: Mask | None
) -> tuple[Mask | None, dict[str, int]]:
    """Mark the rows to keep, unless all are, and count the others by reason."""
    is_header_again = (
        (user.ids == columns.user).any() and (item.ids == columns.item).any() and not columns.user.isdecimal()
    )
    if user.is_complete and item.is_complete and not is_header_again and void is None:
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
    if void is not None:
        reasons["void"] = void
    keep, skipped = np.ones(len(no_user), np.bool_), {}
    for reason, marked in reasons.items():
        if count := int(np.count_nonzero(marked & keep)):
            keep[marked], skipped[reason] = False, count
    return keep if skipped else None, skipped


def _titles(table: Table, columns: Columns, item: Coded, frame: pl.DataFrame, options: Options) -> pl.DataFrame | None:
    """The titles in a log that names its items by title, or that was joined with its catalog."""
    is_given = columns.title is not None and columns.title == find(table, options.title_column)
    is_titled = names.first([columns.item], *names.TITLE, names.DESCRIPTIONS, {"movie", "film"})
    if is_titled and not is_given and 2 * item.ids.str.contains(r"^\S*\d\S*$").sum() < len(item.ids):
        return pl.DataFrame({"id": item.ids, "title": tidy_text(item.ids)})
    if columns.title is None or frame[columns.title].dtype.is_nested():
        return None
    pairs = pl.DataFrame({"at": item.codes, "title": frame[columns.title]}).filter(pl.col("at") >= 0)
    pairs = pairs.group_by("at", "title").len()
    pairs = pairs.select(id=item.ids.gather(pairs["at"]), title=tidy_text(pairs["title"]), len="len").drop_nulls()
    commonest = pairs.sort("len", "title", descending=[True, False]).unique("id", keep="first")
    # Where the rows of one item seldom agree, these are the headlines of reviews.
    agreeing, repeats = commonest["len"].sum() - len(commonest), pairs["len"].sum() - len(commonest)
    is_review = names.plain(columns.title) == "title" and names.first(table.columns, names.REVIEW_TEXT)
    are_titles = 5 * agreeing >= 4 * repeats and (agreeing >= len(commonest) or not is_review)
    are_titles |= names.plain(columns.title) in names.TITLE[1]  # A "product name" is no headline.
    return commonest.drop("len") if len(commonest) and (is_given or are_titles) else None
