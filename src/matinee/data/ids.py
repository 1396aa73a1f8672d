"""The one spelling of an id, so that a file, Python, the command and HTTP all mean the same user or item.

An id's spelling never depends on the other ids: `42`, `42.0` and `" 42"` are "42" whatever else a catalog holds.
"""

import re
from typing import Any
from unicodedata import normalize

import numpy as np
import polars as pl

from matinee.data.text import where_matched
from matinee.errors import MatineeError
from matinee.words import shown

PADDING = " \t\r\n\xa0\ufeff\0"
WHOLE = r"^(-?[0-9]+)[.,]0{1,2}$"  # Not 17.000, which may be seventeen thousand.
POWER = r"^[0-9][eE]\+(0[0-9]|1[0-7])$"  # R writes 100000 as 1e+05.
ROUNDED = r"^[0-9][.,][0-9]+[eE]\+[0-9]+$"
ROUNDED_FIX = "was rounded by a spreadsheet; export the ids as text"


def as_id(value: Any) -> str:
    """`1`, `1.0` and `"1.0"` are one id, as is an accented name however it was typed. `007` and `7` are two."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    text = str(value)
    if text.isascii() and text.isalnum():
        return text
    text = normalize("NFC", text.strip(PADDING))
    if not text[-1:].isdigit():
        return text
    return str(int(float(text))) if re.match(POWER, text) else re.sub(WHOLE, r"\1", text)


def as_ids(values: pl.Series) -> pl.Series:
    """`as_id` for a whole column."""
    text = values.cast(pl.String)
    if values.dtype.is_integer():
        return text
    if values.dtype.is_float():
        whole = values.cast(pl.Int128, strict=False).cast(pl.String)
        return whole.zip_with((values == values.floor()) & whole.is_not_null(), text)
    return where_matched(text, rf"[^!-~]|{WHOLE}|{POWER}", as_id)


def checked_id(value: Any, what: str) -> str:
    """`as_id` for an id that is to be stored. It refuses what a file's reader would, such as 1.2E+10."""
    if not (text := as_id(value)):
        raise MatineeError(f"the {what} id is empty; give one")
    if re.match(ROUNDED, text):
        raise MatineeError(f"the {what} {shown(text)} {ROUNDED_FIX}")
    return text


def is_number(name: Any) -> bool:
    """Whether a name is a whole number, which is only ever an id: item 300 is not the film "300"."""
    return as_id(name).removeprefix("-").isdecimal()
