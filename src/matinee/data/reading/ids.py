"""A column of ids, as exports and spreadsheets write them."""

import polars as pl

from matinee.data.ids import ROUNDED, ROUNDED_FIX, WHOLE, as_ids
from matinee.data.reading.coded import Coded
from matinee.data.reading.tables import Table, blanked
from matinee.errors import MatineeError

MISSING = ["", "\\N", "NULL", "NaN", "N/A", "#N/A", "<NA>", "(not set)"]
# These could be somebody's name, so they mean "missing" only where every other id has a digit.
PERHAPS_MISSING = ["null", "nan", "NA", "n/a", "None", "undefined", "-"]
ODD = r"[^!-*\-/-~]"  # A space, a letter beyond ASCII, or the +,. of a number: no other id is ever respelled.


def encode(table: Table, values: pl.Series, what: str) -> Coded:
    """Code a column of any type. `17850.0` is the id 17850, while 007 and 7 stay two ids."""
    if values.dtype.is_nested() or values.dtype == pl.Object:
        raise MatineeError(f'{table.name}: the {what} column "{values.name}" holds lists or objects; give one id a row')
    if values.dtype.is_float():
        values = _from_floats(table, values.fill_nan(None), what)
    if values.dtype.is_integer():
        return Coded.of(values)
    coded = Coded.of(as_text(table, values, what))
    ids = _respelled(table, coded, what) if coded.ids.str.contains(ODD).any() else coded.ids
    missing = ids.is_in(MISSING)
    if (perhaps := ids.is_in(PERHAPS_MISSING)).any() and (missing | perhaps | ids.str.contains(r"\d")).all():
        missing |= perhaps
    return coded.renamed(blanked(ids, missing) if missing.any() else ids)


def as_text(table: Table, values: pl.Series, what: str) -> pl.Series:
    try:
        return values.cast(pl.String)
    except pl.exceptions.PolarsError as error:
        raise MatineeError(f'{table.name}: the {what} column "{values.name}" cannot be read as text') from error


def _from_floats(table: Table, values: pl.Series, what: str) -> pl.Series:
    exact = 2.0 ** (24 if values.dtype == pl.Float32 else 53)
    table.refuse(values.abs() > exact, values, what, "has lost digits as a decimal number; load the ids as text")
    return values.cast(pl.Int64) if (values == values.floor()).all() else values.cast(pl.String).str.strip_suffix(".0")


def _respelled(table: Table, coded: Coded, what: str) -> pl.Series:
    ids = _ungrouped(as_ids(coded.ids))
    if (rounded := ids.str.contains(ROUNDED)).any():
        table.refuse(coded.spread(rounded), coded.spread(ids), what, ROUNDED_FIX)
    if ids.str.contains(r"^\d+[.,]\d*[1-9]").any():  # 1.0 beside 1.1 is a version, and answers must spell it so.
        written = coded.ids.str.strip_chars()
        return written.zip_with(written.str.contains(WHOLE), ids)
    return ids


def _ungrouped(ids: pl.Series) -> pl.Series:
    """Undo the thousands marks of ids that a spreadsheet formatted as numbers, as in 17,850 beside 850."""
    is_grouped = ids.str.contains(r"^[1-9]\d{0,2}([.,\xa0]\d{3})+$")
    if is_grouped.any() and not is_grouped.all() and (is_grouped | ids.str.contains(r"^\d{0,3}$")).all():
        return ids.str.replace_all(r"\D", "")
    return ids
