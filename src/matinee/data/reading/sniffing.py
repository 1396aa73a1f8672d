"""What a column looks like, by its first rows."""

import re
from collections.abc import Sequence

import polars as pl

from matinee.data.reading import names
from matinee.data.reading.ids import MISSING
from matinee.data.reading.layout import BLANK
from matinee.data.reading.tables import Table

DATES = (
    r"^(\w{3},? )?(\d{4}[-/.]\d\d?[-/.]\d|[A-Za-z]{3,9}\.? \d\d?\w*,? \d{4}"
    r"|\d\d?[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ]\d\d(\d\d)?($|[ T,]))"
)
TIME_WORD = re.compile(r"(?i:time|date|stamp|epoch|placed|created|(^|[_ ])(ts|dt|at|on)($|_))|[a-z](At|On|Ts)$")
TIME_NUMBERS = r"^[1-9]\d{8}(\d(\d{3}){0,3})?(\.\d+)?$|^(19|20)\d{6}(\d{4}|\d{6})?$|^[34]\d{4}(\.\d+)?$"
RECENT_EPOCHS = r"^1[2-9]\d{8}(\d{3})?$"  # From 2008 to 2033, for a column whose name says nothing.


def sample(table: Table, column: str) -> pl.Series:
    """The first values of a column, as text."""
    values = table.head[column]
    if values.dtype.is_nested() or values.dtype in (pl.Object, pl.Binary):
        return pl.Series(dtype=pl.String)
    values = values.dt.total_seconds() if values.dtype == pl.Duration else values
    return values.cast(pl.String).str.strip_chars().replace("", None).drop_nulls()


def present(table: Table, column: str) -> pl.Series:
    values = sample(table, column)
    return values.filter(~values.is_in(MISSING))


def numbers_in(table: Table, column: str) -> pl.Series:
    """The first values that are there, with null for each that is no number."""
    values = sample(table, column)
    return values.filter(~values.is_in(BLANK)).str.replace(",", ".").cast(pl.Float64, strict=False)


def holds_times(table: Table, column: str) -> bool:
    """Whether a column, whatever its name, may say when each row's event took place."""
    if names.is_id(column) or names.OTHER_DATES.search(names.plain(column)):
        return False
    if table.head[column].dtype in (pl.Date, pl.Datetime):
        return True
    values, numbers = present(table, column), TIME_NUMBERS if TIME_WORD.search(column) else RECENT_EPOCHS
    return len(values) > 0 and values.str.contains(f"{DATES}|{numbers}").sum() >= 0.9 * len(values)


def short_description(table: Table, columns: list[str]) -> str | None:
    """A description that is only a few words long is a title, as on an invoice."""
    column = names.first(columns, names.DESCRIPTIONS)
    lengths = sample(table, column).str.len_chars() if column else pl.Series(dtype=pl.UInt32)
    return column if len(lengths) and (lengths <= 50).sum() >= 0.9 * len(lengths) else None


def list_mark(values: pl.Series, marks: str) -> str | None:
    """The mark that makes lists of the values: their parts turn up both first and later, unlike in "Paris, France"."""
    for mark in (mark for mark in marks if values.str.contains(mark, literal=True).any()):
        lists = [[part.strip() for part in value.split(mark)] for value in values.unique()]
        first, later = {parts[0] for parts in lists}, {part for parts in lists for part in parts[1:]}
        if len(first & later) > 0.3 * len(first | later):
            return mark
    return None


def likely_ratings(table: Table, columns: list[str], ids: Sequence[str] = ()) -> str | None:
    """A column that looks like ratings, whatever its name. To pass over one would make a like of every dislike.

    Given a log's user and item columns as `ids`, so does one of scores up to 100 that describe neither of them.
    """
    for column in (one for one in columns if not (names.is_id(one) or names.NOT_RATINGS.fullmatch(names.plain(one)))):
        numbers = numbers_in(table, column)
        is_index = column == table.columns[0] and (numbers.diff() == 1).all()
        if is_index or numbers.has_nulls() or numbers.n_unique() < 2:
            continue
        if (numbers.abs() <= 10).all() and (numbers * 2 % 1 == 0).all():
            return column
        is_score = numbers.is_in([*map(float, range(101))]).all() and 2 * (numbers > 25).sum() > len(numbers)
        if is_score and ids and not any(_describes(table, column, key) for key in ids):
            return column
    return None


def _describes(table: Table, column: str, key: str) -> bool:
    """Whether the rows that share a key, of which there are some, agree in a column."""
    return table.head.n_unique([key, column]) == table.head.n_unique([key]) < len(table.head)


def likely_pivot(table: Table) -> bool:
    """Whether a table without a header has ratings where a log has its items and its times."""
    if len(table.columns) < 3 or len(table.head) < 5:
        return False
    first, *rest = (numbers_in(table, column) for column in table.columns)
    cells = pl.concat(rest)
    if not ((cells.abs() <= 10) | cells.abs().is_in([99.0, 999.0])).all(ignore_nulls=False):
        return False
    # A log that is sorted by item begins with each user once too.
    is_row_a_user = sample(table, table.columns[0]).is_unique().all() and not rest[0].is_sorted()
    # Small numbers throughout are a toy log where they are typed in Python, but hardly in a file.
    lacks_users = len(rest) > 2 and len(first) >= 10 and (first.abs() <= 10).all(ignore_nulls=False)
    return is_row_a_user or bool(lacks_users and table.separator) or (rest[0] % 1 != 0).any()
