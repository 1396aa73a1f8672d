"""Where the table is within a text: its separator, its first line, and whether that line is a header."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from matinee.data.reading.names import HEADER_WORDS, plain
from matinee.data.reading.texts import Text, lines

UNIT = "\x1f"  # Stands in for "::", since parsers take a single character.
SEPARATORS = (UNIT, "\t", ";", "|", ",")
SAMPLE_LINES, SAMPLE_BYTES = 100, 1 << 20
BLANK = ["", "-", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null"]  # In a pivot.
NUMBER = re.compile(r"[+-]?[\d.,]*\d(e[+-]?\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    separator: str
    quoted: bool
    header: list[str] | None
    width: int
    above: int  # The lines before the table.
    start: int  # The lines before its first row of data.
    padded: bool  # Whether spaces stand before an opening quote, or align the columns.


class Score(NamedTuple):
    """How well a separator fits, with the weightiest evidence first."""

    n_known: int = 0  # Usual names in the header.
    evenness: float = 0  # The share of lines that have the table's width.
    width: int = 0  # Up to 3: beyond that, the cuts may be those of a list of genres.
    earliness: int = 0  # The first field is mostly an id, which holds no separator.


def records(text: Text, separator: str, quoted: bool, skip: int = 0, *, strict: bool = False) -> Any:
    """The standard library's reader, which is slow but counts lines."""
    rest = islice(lines(text), skip, None)
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    return csv.reader(rest, delimiter=separator, quoting=quoting, skipinitialspace=True, strict=strict)


def first_lines(text: Text) -> bytes:
    """Enough whole lines to tell a layout by."""
    end = text.find(b"\n", SAMPLE_BYTES) + 1 or len(text)
    return b"".join(islice(io.BytesIO(text[:end]), SAMPLE_LINES))


def find_layout(text: Text, names: list[str], *, is_pivot: bool = False, spaces: bool = True) -> Layout:
    """Take the separator that reveals a header of known `names`, or else that cuts most lines to one width."""
    known, sample = HEADER_WORDS | {plain(name) for name in names}, first_lines(text)
    tried = [
        (_try(sample, separator, _is_quoted(sample, separator), known, is_pivot)[0], separator)
        for separator in SEPARATORS
    ]
    score, separator = max(tried, key=lambda one: one[0])
    if not (score.n_known or score.evenness >= 0.5):
        separator = " " if spaces else UNIT
    quoted = _is_quoted(text if separator.encode() in sample else b"", separator)
    return _try(sample, separator, quoted, known, is_pivot)[1]


def _is_quoted(text: Text, separator: str) -> bool:
    """Tab and pipe files often quote nothing, and then a title may well begin with a quotation mark.

    Such a file is quoted only if every field that opens with the mark closes with it, without swallowing rows.
    """
    if separator == UNIT or text.find(b'"') < 0:
        return False
    if separator in ",;":
        return True
    mark = re.escape(separator).encode()
    opening = rb'"(?:(?<![^\n%s]")|(?<=%s "))' % (mark, mark)
    rest = rb'(?:(?:[^"\n]++|"")*+|(?:[^"%s]++|"")*+)"(?= *?(?:%s|\n|$))' % (mark, mark)
    whole = rb'(?:[^"]++|%s%s|(?!%s)")*+' % (opening, rest, opening)
    return bool(re.search(opening, text) and re.fullmatch(whole, text))


def _try(sample: bytes, separator: str, quoted: bool, known: set[str], is_pivot: bool) -> tuple[Score, Layout]:
    sample = sample.replace(b"::", UNIT.encode()) if separator == UNIT else sample
    reader = records(sample, separator, quoted)
    rows, spans, line = [], [], 0
    for record in reader:
        if any(cells := [cell.strip() for cell in record]):
            rows.append(cells[:-1] if separator == " " and not cells[-1] else cells)
            spans.append((line, reader.line_num))
        line = reader.line_num
    if not rows:
        return Score(), Layout(separator, quoted, None, 1, line, line, False)

    widths = Counter(map(len, rows))
    width = max(widths, key=lambda one: (widths[one] * (one > 1), one))
    filled = [sum(map(bool, cells)) for cells in rows]
    enough = min(2, max(filled))
    # A line of export details, such as "Created,2024-01-31", fills two cells and no more.
    first = next(at for at, count in enumerate(filled) if count >= enough and (count > 2 or _like(at, rows, filled)))
    scores = [len({plain(cell) for cell in cells} & known) for cells in rows[:30]]
    best = max(range(len(scores)), key=scores.__getitem__)
    if scores[best] >= 2:
        first = best
    n_known = len({plain(cell) for cell in rows[first]} & known)
    headed = _names_items(rows[first]) if is_pivot else n_known > 0 or _lacks_digits(rows[first], rows[first + 1 :])
    width = len(rows[first]) if headed else width
    evenness = sum(len(cells) == width for cells in rows[first:]) / len(rows)
    padded = (quoted and f'{separator} "'.encode() in sample) or (separator == " " and b"  " in sample)
    above, below = spans[first]
    layout = Layout(
        separator, quoted, rows[first] if headed else None, width, above, below if headed else above, padded
    )
    return Score(n_known, evenness, min(width, 3), -len(rows[first][0])) if width > 1 else Score(), layout


def _like(at: int, rows: list[list[str]], filled: list[int]) -> bool:
    """Whether a row of two filled cells belongs to the table, as do sparse rows and the header of a pivot."""
    lead = rows[at][0]
    looks_it = 2 in filled[len(rows) // 2 :] or bool(NUMBER.fullmatch(lead)) or (not lead and all(rows[at][1:]))
    return max(filled) <= 2 or (len(rows[at]) == len(rows[-1]) and looks_it)


def _lacks_digits(first: list[str], rest: list[list[str]]) -> bool:
    """Whether the first row has words where some column below has only numbers, and has no number of its own."""
    if not rest or any(NUMBER.fullmatch(cell) for cell in first):
        return False
    for at, name in enumerate(first):
        cells = [row[at] for row in rest if at < len(row) and row[at]]
        if name and cells and all(NUMBER.fullmatch(cell) for cell in cells):
            return True
    return False


def _names_items(first: list[str]) -> bool:
    """Whether the first row of a pivot is a header. Item numbers are whole and distinct, as ratings are not."""
    corner, cells = first[0], first[1 : len(first) - (not first[-1])]
    if not corner or not all(NUMBER.fullmatch(cell) or cell in BLANK for cell in cells):
        return True
    are_ids = len(set(cells)) == len(cells) and all(re.fullmatch(r"\d+(\.0)?", cell) for cell in cells)
    return are_ids and (not re.search(r"\d", corner) or sorted(first, key=lambda cell: (len(cell), cell)) == first)
