"""Ids in a request, spelled as a fit spells those in a file, so that both mean the same user or item."""

import re
from unicodedata import normalize

import polars as pl

from matinee.data.catalog import Catalog
from matinee.data.reading.ids import encode
from matinee.data.reading.tables import Table

PADDING = " \t\n\xa0\ufeff\0"
WHOLE = re.compile(r"(-?\d+)(?:[.,]0{1,2})?")


def tidy_id(given: str, keep_decimals: bool = False) -> str:
    """`17850.0` is the id 17850, and an accent is the same however it was typed."""
    if given.isascii() and given.isalnum():
        return given
    text = normalize("NFC", given.strip(PADDING)) or given
    return whole[1] if not keep_decimals and (whole := WHOLE.fullmatch(text)) else text


def check_ids(ids: list[str], what: str) -> None:
    """Refuse an id that would be refused in a file, such as 1.2E+10, which a spreadsheet has rounded."""
    if not all(map(str.isalnum, ids)):
        column = pl.Series(what, ids)
        encode(Table("the request", column.to_frame().lazy()), column, what)


class Spelling:
    """`tidy_id` for one catalog. Where that has ids such as 1.1, the id 1.0 is a version, and stays."""

    def __init__(self, catalog: Catalog) -> None:
        self._has_decimals = bool(catalog.ids.str.contains(r"^\d+[.,]\d").any())

    def __call__(self, given: str) -> str:
        return tidy_id(given, self._has_decimals)
