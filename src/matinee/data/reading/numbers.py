"""Numbers as people write them: 4.5, 4,5, 1,234.5 and 1 234,5."""

import html
import re
from unicodedata import normalize

import polars as pl

from matinee.data.reading.coded import Coded
from matinee.data.reading.tables import Table
from matinee.data.text import NOT_ASCII, where_matched

ENTITY = r"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[a-zA-Z]{2,8});"
EMPTY = ["", "\\N", "NULL"]


def _written_with(point: str, group: str) -> str:
    return rf"^[+-]?([1-9]\d{{0,2}}([{group}]\d{{3}})+|\d*)([{point}]\d*)?([eE][+-]?\d+)?$"


def trimmed(values: pl.Series) -> pl.Series:
    """Text without stray spaces, and null where a database or a spreadsheet left the cell empty."""
    text = values.cast(pl.String).str.strip_chars().str.strip_chars_end("\0")
    return text.set(text.is_in(EMPTY), None)


def tidy_text(values: pl.Series) -> pl.Series:
    """As `trimmed`, with accents, spaces and HTML entities in the forms that people type."""

    def tidy(text: str) -> str:
        return normalize("NFC", re.sub(ENTITY, lambda found: html.unescape(found[0]), text)).replace("\xa0", " ")

    return where_matched(trimmed(values), f"{ENTITY}|{NOT_ASCII}", tidy)


def parse_numbers(table: Table, values: pl.Series, what: str, decimal: str | None) -> pl.Series:
    """The column as floats, with null for what is no number. The column as a whole settles its decimal mark."""
    if values.dtype.is_float():
        return values
    if values.dtype.is_numeric() or values.dtype == pl.Boolean:
        return values.cast(pl.Float64)
    if values.dtype == pl.Duration:
        return values.dt.total_milliseconds() / 1000
    text = values.cast(pl.String)
    # Semicolons come from places where 1.234 may be a thousand and more; so may tabs, if other values are whole.
    is_mixed = table.separator == "\t" and not text.str.contains(".", literal=True).all()
    is_continental = decimal == "," or (decimal is None and (table.separator == ";" or is_mixed))
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count() and not (is_continental and text.str.contains(r"\.\d{3}").any()):
        return numbers

    coded = Coded.of(text)
    bare = coded.ids.str.normalize("NFKC").str.strip_chars().str.replace("−", "-", literal=True)
    bare = bare.str.replace_all(r"[ '’](\d{3})", "$1")
    readings = {}
    for point, group in ((".", ","), (",", ".")):
        number = bare.str.replace_all(group, "", literal=True).str.replace(point, ".", literal=True)
        readings[point] = number.cast(pl.Float64, strict=False).set(
            ~bare.str.contains(_written_with(point, group)), None
        )
    if decimal is None:
        decimal = min(readings, key=lambda point: readings[point].null_count())
        is_open = readings["."].null_count() == readings[","].null_count()
        if is_open and (is_continental or bare.str.contains(",", literal=True).any()):
            fix = 'may have a decimal mark or a thousands mark; pass --decimal "." or --decimal ","'
            table.refuse(coded.spread(readings["."] != readings[","]), text, what, fix)
    return coded.spread(readings[decimal])


def checked_numbers(table: Table, values: pl.Series, what: str, decimal: str | None) -> pl.Series:
    """As `parse_numbers`, where anything but a finite number or an empty cell is an error."""
    numbers = parse_numbers(table, values, what, decimal)
    fix = "is not a number; correct it, or leave the cell empty"
    if numbers.null_count() > values.null_count():
        table.refuse(numbers.is_null() & trimmed(values).is_not_null(), values, what, fix)
    fix = "is not a number; correct it, or drop the row" if values.dtype.is_float() else fix  # NaN is pandas' empty.
    low, high = numbers.nan_min(), numbers.nan_max()
    if isinstance(low, float) and isinstance(high, float) and not -1e30 < low <= high < 1e30:
        table.refuse(~numbers.is_between(-1e30, 1e30, closed="none"), values, what, fix)
    return numbers
