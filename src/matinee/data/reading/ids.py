"""Columns of ids as small whole numbers. Ids are cleaned once each, however many rows name them."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from matinee.arrays import Ints, Mask
from matinee.data.ids import ROUNDED, ROUNDED_FIX, WHOLE, as_ids
from matinee.data.reading.tables import Table
from matinee.errors import MatineeError
from matinee.kernels import parallel

BLOCK = 1 << 20
MISSING = ["", "\\N", "NULL", "NaN", "N/A", "#N/A", "<NA>", "(not set)"]
# These could be somebody's name, so they mean "missing" only where every other id has a digit.
PERHAPS_MISSING = ["null", "nan", "NA", "n/a", "None", "undefined", "-"]


def new_categorical() -> pl.DataType:
    """A type whose dictionary is its own, and is freed with it."""
    return pl.Categorical(pl.Categories.random())


@dataclass(frozen=True, eq=False)
class Coded:
    """Row r has the id `ids[lookup[codes[r]]]`, or none where the lookup gives -1. Ids may repeat."""

    codes: Ints
    lookup: Ints
    ids: pl.Series
    is_complete: bool = True  # Whether every row has an id.

    def absent(self) -> Mask:
        return (self.lookup < 0)[self.codes]

    def among(self, ids: list[str]) -> Mask:
        is_among = as_ids(self.ids).is_in(as_ids(pl.Series(ids, dtype=pl.String)).implode())
        return np.append(is_among.to_numpy(), False)[self.lookup][self.codes]

    def select(self, rows: Mask) -> "Coded":
        """Some of the rows, and only their ids."""
        codes = self.codes[rows]
        used = _used(codes, len(self.lookup)) & (self.lookup >= 0)
        return Coded(codes, _numbered(used), self.ids.gather(self.lookup[used]))

    def positions(self, of_ids: Ints) -> Ints:
        """The position of each row's id, given that of each id."""
        table, found = np.append(of_ids, -1).astype(np.int32)[self.lookup], np.empty(len(self.codes), np.int32)
        parallel.run(
            lambda at: table.take(self.codes[at], out=found[at], mode="clip"), parallel.blocks(len(found), BLOCK)
        )
        return found

    def id_at(self, row: int) -> str:
        return str(self.ids[int(self.lookup[self.codes[row]])])

    def text(self) -> pl.Series:
        """The id of each row, or null."""
        return self.ids.gather(pl.Series(self.lookup[self.codes]).replace(-1, None))


def _numbered(kept: Mask) -> Ints:
    """0, 1, 2 and so on for the marked entries, and -1 for the rest."""
    return np.where(kept, np.cumsum(kept, dtype=np.int32) - 1, -1)


def _used(codes: Ints, size: int) -> Mask:
    used = np.zeros(size, np.bool_)
    for block in parallel.blocks(len(codes), BLOCK):
        used[codes[block].astype(np.intp)] = True
    return used


def encode(table: Table, values: pl.Series, what: str) -> Coded:
    """Code a column of any type. `17850.0` is the id 17850, while 007 and 7 stay two ids."""
    if values.dtype.is_nested() or values.dtype == pl.Object:
        raise MatineeError(f'{table.name}: the {what} column "{values.name}" holds lists or objects; give one id a row')
    if values.dtype.is_float():
        values = _from_floats(table, values.fill_nan(None), what)
    low, high = (values.min(), values.max()) if values.dtype.is_integer() else (None, None)
    if isinstance(low, int) and isinstance(high, int) and low >= 0 and high < min(len(values) + BLOCK, 32 * BLOCK):
        codes = values.cast(pl.Int32).fill_null(high + 1).to_numpy()  # Small numbers are their own codes.
        used = np.append(_used(codes, high + 2)[:-1], False)
        return Coded(codes, _numbered(used), pl.Series(np.flatnonzero(used)).cast(pl.String), not values.has_nulls())

    if not (isinstance(values.dtype, pl.Categorical) and table.separator):  # Only the parser's dictionary is ours.
        values = as_text(table, values, what).cast(new_categorical())
    physical = values.to_physical()
    size = physical.to_frame().select(pl.first().max() + 1).item() or 0
    words = pl.int_range(size, dtype=pl.UInt32, eager=True).cat.to(values.dtype).cast(pl.String)
    lookup = np.append(np.arange(size), -1)
    coded = Coded(physical.fill_null(size).to_numpy(), lookup, words, not physical.has_nulls())
    return _cleaned(table, coded, what)


def verbatim(ids: pl.Series) -> Coded:
    """Code ids that are already clean, and in which a word such as NA is a name."""
    distinct = ids.unique().sort()
    return Coded(distinct.search_sorted(ids).to_numpy(), np.arange(len(distinct)), distinct)


def as_text(table: Table, values: pl.Series, what: str) -> pl.Series:
    try:
        return values.cast(pl.String)
    except pl.exceptions.PolarsError as error:
        raise MatineeError(f'{table.name}: the {what} column "{values.name}" cannot be read as text') from error


def _from_floats(table: Table, values: pl.Series, what: str) -> pl.Series:
    exact = 2.0 ** (24 if values.dtype == pl.Float32 else 53)
    table.refuse(values.abs() > exact, values, what, "has lost digits as a decimal number; load the ids as text")
    return values.cast(pl.Int64) if (values == values.floor()).all() else values.cast(pl.String).str.strip_suffix(".0")


def _cleaned(table: Table, coded: Coded, what: str) -> Coded:
    ids = _ungrouped(as_ids(coded.ids))
    if (rounded := ids.str.contains(ROUNDED)).any():
        row = int(np.append(rounded.to_numpy(), False)[coded.codes].argmax())
        table.refuse_row(row, ids[int(coded.codes[row])], what, ROUNDED_FIX)
    if ids.str.contains(r"^\d+[.,]\d*[1-9]").any():  # 1.0 beside 1.1 is a version, and answers must spell it so.
        written = coded.ids.str.strip_chars()
        ids = written.zip_with(written.str.contains(WHOLE), ids)
    missing = ids.is_in(MISSING)
    if (perhaps := ids.is_in(PERHAPS_MISSING)).any() and (missing | perhaps | ids.str.contains(r"\d")).all():
        missing |= perhaps
    kept = np.append(~missing.to_numpy(), False)
    return replace(
        coded,
        lookup=_numbered(kept),
        ids=ids.filter(~missing),
        is_complete=coded.is_complete and not missing.any(),
    )


def _ungrouped(ids: pl.Series) -> pl.Series:
    """Undo the thousands marks of ids that a spreadsheet formatted as numbers, as in 17,850 beside 850."""
    is_grouped = ids.str.contains(r"^[1-9]\d{0,2}([.,\xa0]\d{3})+$")
    if is_grouped.any() and not is_grouped.all() and (is_grouped | ids.str.contains(r"^\d{0,3}$")).all():
        return ids.str.replace_all(r"\D", "")
    return ids
