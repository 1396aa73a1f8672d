"""The kind of each column of a catalog, and its values as that kind."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

import polars as pl

from matinee import progress
from matinee.data.catalog import ColumnKind
from matinee.data.ids import as_ids
from matinee.data.reading import names
from matinee.data.reading.numbers import parse_numbers, tidy_text
from matinee.data.reading.sniffing import list_mark
from matinee.data.reading.tables import Table, blanked
from matinee.words import shown

MISSING = ["(no genres listed)", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "None", "<NA>"]
MISSING_NUMBERS = ["NA", "-", "?", "unknown", "Unknown"]
LISTS = re.compile(r"genres?|tags?|cast|keywords|actors|categories|directors|writers|authors|countries|languages")
TEXTS = re.compile(r".*(title|overview|description|plot|synopsis|summary|tagline|abstract)|text|bio")
LINKS = re.compile(r".*(url|uri|link|path)|[it]mdb(id)?|t?const|email")
CODES = re.compile(r".*(zip|postal|post)(code)?|occupation|isbn\d*|asin|sku|ean|upc|phone")
CODE_ENDING = re.compile(r"(^|[\W_])(?i:id|code|key)$|[a-z](Id|ID|Code)$")
SAMPLE = 2000


def typed(table: Table, values: pl.Series, decimal: str | None) -> tuple[pl.Series, ColumnKind] | None:
    """A column and its kind, or None if it holds nothing that can be used."""
    name, dtype = names.plain(values.name), values.dtype
    if values.null_count() == len(values) or dtype in (pl.Struct, pl.Object, pl.Binary):
        return None
    if dtype == pl.List(pl.String) and (TEXTS.fullmatch(name) or values.name == "title"):  # A text in paragraphs.
        values = values.list.join(" ")
    elif dtype in (pl.List, pl.Array):
        return _from_lists(values)
    if dtype.is_float():
        values = values.fill_nan(None)
    text = as_ids(values) if dtype.is_numeric() else tidy_text(values)
    if values.name == "title":
        return text, "text"
    text = blanked(text, text.is_in(MISSING))
    known = text.drop_nulls()
    if not len(known):
        return None
    some = known.gather_every(len(known) // SAMPLE + 1)

    if LINKS.fullmatch(name) or dtype.is_temporal() or _mostly(some, r"^https?://|^\d{4}-\d\d-\d\d|^\d\d-\w{3}-\d{4}$"):
        return _as_codes(text), "key"
    is_padded = 20 * some.str.contains(r"^0\d+$").sum() > len(some)
    if CODES.fullmatch(name) or CODE_ENDING.search(values.name.removesuffix(":token")) or is_padded:
        is_unique = known.n_unique() > 0.9 * len(known) > 5 and "zip" not in name
        return _as_codes(text), "key" if is_unique else "category"
    numbers = (
        None
        if LISTS.fullmatch(name) or values.name.endswith("_seq")
        else _numbers(table, values if dtype.is_numeric() else text, decimal)
    )
    if numbers is not None:
        return numbers, "number"
    if known.str.to_lowercase().is_in(["true", "false"]).all():
        return text.str.to_lowercase(), "category"
    if known.is_in(["t", "f"]).all() and name not in ("gender", "sex"):  # As PostgreSQL writes them.
        return text.replace({"t": "true", "f": "false"}), "category"
    if TEXTS.fullmatch(name):
        return text, "text"
    if (lists := _split(text, some, name)) is not None:
        return _from_lists(lists)
    is_prose = some.str.count_matches(" ", literal=True).mean() >= 4  # type: ignore[operator]
    return text, "text" if is_prose else "category"


def _as_codes(text: pl.Series) -> pl.Series:
    return text.str.replace(r"^(\d+)\.0$", "$1")


def _mostly(values: pl.Series, pattern: str) -> bool:
    return values.str.contains(pattern).sum() >= 0.8 * len(values)


def _numbers(table: Table, values: pl.Series, decimal: str | None) -> pl.Series | None:
    if not values.dtype.is_numeric():
        values = blanked(values, values.is_in(MISSING_NUMBERS))
        # A currency or a unit that every cell shares says nothing.
        units = values.str.extract(r"\d ([A-Za-z]{1,7})$").drop_nulls()
        if units.n_unique() == 1 and values.n_unique() > 2:
            values = values.str.strip_suffix(units[0])
        values = values.str.strip_chars("$€£¥% \xa0")
        if 2 * values.str.contains(r"^[+\-−]?[\d.,'’\s]*\d([eE][+-]?\d+)?$").sum() <= values.count():
            return None
    numbers = parse_numbers(table, values, values.name, decimal).cast(pl.Float64).rename(values.name)
    numbers = blanked(numbers, ~numbers.is_finite())
    if values.count() - numbers.count() > max(1, values.count() / 10):
        return None
    if (wrong := numbers.is_null() & values.is_not_null()).any():
        row, more = int(wrong.arg_true()[0]), f", as are {wrong.sum() - 1:,} more" * (wrong.sum() > 1)
        progress.warn(f"{table.place(row)}: {values.name} {shown(values[row])} is not a number and is left empty{more}")
    return numbers


def _split(text: pl.Series, some: pl.Series, name: str) -> pl.Series | None:
    """Lists, as `a|b`, as `["a", "b"]`, or with commas where the name or the values show that they are lists."""
    if _mostly(some, r"(?s)^\{.*\}$") and not some.str.contains(r"""^\{\s*("[^"]*"|'[^']*')\s*:""").any():
        parts = text.str.strip_prefix("{").str.strip_suffix("}").str.extract_all(r'"(?:[^"\\]|\\.)*"|[^,]+')
        parts = parts.list.filter(pl.element() != "NULL")  # PostgreSQL's arrays, such as {Drama,"Film Noir"}.
        if _mostly(some, r"^\{[\d,eE+-]*\.[\d.,eE+-]*\}$"):
            return parts.cast(pl.List(pl.Float32), strict=False)
        return parts.list.eval(pl.element().str.replace(r'(?s)^"(.*)"$', "$1").str.replace_all(r"\\(.)", "$1"))
    if _mostly(some, r"^\[[\d\s.,eE+-]*\]$") or _mostly(some, r"^(-?\d*\.\d+([eE][+-]?\d+)?([\s,;|]+|$)){3,}$"):
        parts = text.str.extract_all(r"[^\[\]\s,;|]+")
        return parts.cast(pl.List(pl.Float32), strict=False) if some.str.contains(r"\.").any() else parts
    if _mostly(some, r"(?s)^\[.*\]$"):
        return pl.Series(text.name, [None if cell is None else _literal(cell) for cell in text], pl.List(pl.String))
    is_named = bool(LISTS.fullmatch(name)) or text.name.endswith("_seq")
    if text.str.contains("|", literal=True).any() and (is_named or not _mostly(some, r"[^|]{60}")) and name != "tag":
        return text.str.split("|")
    if name != "tag" and (mark := list_mark(some.filter(some.str.contains(r"\pL")), ";,/")):
        return text.str.split(mark)
    if not is_named:
        return None
    if text.name.endswith("_seq") and not text.str.contains(",", literal=True).any():  # RecBole's token_seq.
        return text.str.split(" ")
    return text.str.split("\0" if name == "tag" else ";" if text.str.contains(";", literal=True).any() else ",")


def _literal(cell: str) -> list[str]:
    """A list as JSON or Python prints it. TMDB's hold objects, which go by their names."""
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            values: list[Any] = list(parse(cell))
            if len(values) > 1 or "' '" not in cell:  # NumPy prints no commas, and Python would join the strings.
                return [str(one.get("name", "") if isinstance(one, dict) else one) for one in values if one is not None]
    return [part.strip(" '\"") for part in re.split(r",|'\s+'", cell.strip("[]"))]


def _from_lists(values: pl.Series) -> tuple[pl.Series, ColumnKind] | None:
    values = values.arr.to_list() if values.dtype == pl.Array else values
    values = blanked(values, values.list.len() == 0)
    inner, lengths = values.dtype.inner, values.list.len().drop_nulls().unique()  # type: ignore[attr-defined]
    if inner.is_float() and len(lengths):
        if len(lengths) > 1:
            progress.warn(
                f"{values.name} is left out, since its vectors have from {lengths.min()!r} to {lengths.max()!r} values"
            )
            return None
        vectors = values.cast(pl.List(pl.Float32))
        is_whole = vectors.list.eval(pl.element().is_finite().fill_null(False)).list.all()
        return blanked(vectors, ~is_whole).list.to_array(lengths[0]), "vector"
    if inner == pl.Struct and "name" in inner.to_schema():
        values = values.list.eval(pl.element().struct.field("name"))
    elif inner.is_nested() or not len(lengths):
        return None
    lists = tidy_lists(values.cast(pl.List(pl.String)))
    return (lists, "list") if lists.count() else None


def tidy_lists(lists: pl.Series) -> pl.Series:
    """Distinct values without stray spaces, and null for an empty list."""
    lists = lists.list.eval(pl.element().str.strip_chars())
    lists = lists.list.filter(~pl.element().is_in(["", *MISSING[:1]])).list.unique(maintain_order=True)
    return blanked(lists, lists.list.len() == 0)


def years_in(titles: pl.Series) -> pl.Series:
    """The year that ends a title, as in "Heat (1995)" or "Fawlty Towers (1975-1979)"."""
    year = titles.str.extract(r"\(((?:18|19|20)\d\d)(?:[-–]\d{0,4})?\)+\s*(?:\(V\))?$")
    return year.cast(pl.Float64).rename("year")
