"""Tables in text: CSV, TSV and their kin."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice

import polars as pl

from matinee.data.reading.layout import NUMBER, UNIT, Layout, find_layout, first_lines, records
from matinee.data.reading.tables import HEAD_ROWS, WHOLE_ID, Hints, Table, is_pattern, numbered
from matinee.data.reading.texts import Mapped, Text, line_at
from matinee.errors import MatineeError

MAX_LINE = 16 << 20
MAX_SEPARATORS = 1 << 20  # In the first lines.


def check_line_lengths(name: str, text: Text) -> None:
    start = 0
    while len(text) - start > MAX_LINE:
        if (end := text.rfind(b"\n", start, start + MAX_LINE + 1)) < 0:
            line = line_at(text, start)
            raise MatineeError(
                f"{name}, line {line} is longer than {MAX_LINE >> 20} MiB; give a table of one row a line"
            )
        start = end + 1


def open_delimited(name: str, text: Text, names: list[str], *, is_pivot: bool = False, is_log: bool = True) -> Table:
    """The table in a UTF-8 text whose lines end in a line feed."""
    check_line_lengths(name, text)
    csv.field_size_limit(max(MAX_LINE, csv.field_size_limit()))
    if not is_pivot and max(map(first_lines(text).count, b",;\t| ")) > MAX_SEPARATORS:
        raise MatineeError(f"{name} has far too many columns; give a table of one row a line, or pass --pivot")
    layout = find_layout(text, names, is_pivot=is_pivot, spaces=is_log)
    if layout.separator == UNIT:
        text = text[:].replace(b"::", UNIT.encode())
    table = Delimited(
        name,
        pl.LazyFrame(),
        layout.header is not None,
        layout.above,
        layout.separator,
        text=text,
        layout=layout,
        is_log=is_log,
    )
    table.check_last_line()
    return table


def _distinct(header: list[str]) -> list[str]:
    """Number the columns that have no name, that repeat one, or whose name Polars would take for a pattern."""
    names: list[str] = []
    taken: set[str] = set()
    for number, name in enumerate(header, 1):
        is_odd = name in taken or is_pattern(name)
        names.append(f"{name} (column {number})" if is_odd else name or f"column {number}")
        taken |= {names[-1]}
    return names


@dataclass(frozen=True, eq=False)
class Delimited(Table):
    """Polars reads a regular file. What it refuses goes to the `csv` module, to be read or pinned to a line."""

    text: Text = field(kw_only=True, repr=False)
    layout: Layout = field(kw_only=True)
    is_log: bool = field(kw_only=True)

    @cached_property
    def columns(self) -> list[str]:
        return _distinct(self.layout.header) if self.layout.header else numbered(self.layout.width)

    @cached_property
    def head(self) -> pl.DataFrame:
        return self._frame(list(islice(self._rows(), HEAD_ROWS)))

    def load(self, hints: Hints) -> pl.DataFrame:
        if not self.layout.padded:
            for types in (hints, {}):
                with suppress(pl.exceptions.PolarsError):
                    if (frame := self._parse(list(hints), types)) is not None:
                        return frame
        rows, wanted = self._rows(), pl.selectors.by_name(*hints)
        batches = iter(lambda: list(islice(rows, 1 << 16)), [])
        return pl.concat(self._frame(batch).select(wanted) for batch in chain([[]], batches))

    def n_rows_at_most(self) -> int:
        return line_at(self.text, len(self.text))

    def place(self, row: int) -> str:
        if self.layout.quoted:  # A row may span lines.
            reader = records(self.text, self.layout.separator, True, self.layout.start)
            deque(islice(reader, row), maxlen=0)
            row = reader.line_num
        return f"{self.name}, line {self.layout.start + row + 1}"

    def check_last_line(self) -> None:
        last = self.text[self.text.rfind(b"\n") + 1 :]
        is_short = last.count(self.layout.separator.encode()) < self.layout.width - 1
        if is_short and last.strip(b" \t`\x1a") and last.count(b'"') % 2 == 0:
            line = self.n_rows_at_most()
            raise MatineeError(f"{self.name}, line {line} is cut short; fetch the whole file, or remove that line")

    def _parse(self, wanted: list[str], types: Hints) -> pl.DataFrame | None:
        """None if an id that was hinted to be a whole number is not written as one: 007 and 7 are two ids."""
        whole = [name for name, dtype in types.items() if dtype == WHOLE_ID]
        scan = pl.scan_csv(
            self.text.file if isinstance(self.text, Mapped) else self.text,
            has_header=False,
            separator=self.layout.separator,
            quote_char='"' if self.layout.quoted else None,
            skip_lines=self.layout.start,
            schema={name: (name not in whole and types.get(name)) or pl.String() for name in self.columns},
        )
        is_padded = pl.any_horizontal(False, *((one < "1") & (one != "0") for one in map(pl.col, whole))).alias("")
        query = scan.select(
            *(pl.col(name).cast(WHOLE_ID) if name in whole else pl.col(name) for name in wanted), is_padded
        )
        # Asked for only some columns, Polars would not notice a row with too many fields.
        frame = query.collect(engine="streaming", optimizations=pl.QueryOptFlags(projection_pushdown=False))
        return None if frame.drop_in_place("").any() else frame

    def _rows(self) -> Iterator[list[str | None]]:
        layout, line = self.layout, self.layout.start
        reader = records(self.text, layout.separator, layout.quoted, layout.start, strict=True)
        try:
            for cells in reader:
                if any(map(str.strip, cells[layout.width :])):
                    cells = self._mended(line, len(cells))
                yield [cell or None for cell in cells[: layout.width]] + [None] * (layout.width - len(cells))
                line = layout.start + reader.line_num
        except csv.Error as error:
            fix = 'close it just before the separator, and write a quote within a value as ""'
            raise MatineeError(f"{self.name}, line {line + 1} has a stray quotation mark; {fix}") from error

    @cached_property
    def _lines(self) -> list[bytes]:
        return self.text[:].split(b"\n")

    @cached_property
    def _ends_in_title(self) -> bool:
        """Whether the last column is the only one of words, so that a bare comma can only be in it."""
        rows = islice(records(self.text, ",", self.layout.quoted, self.layout.start), HEAD_ROWS)
        columns = zip(*(cells for cells in rows if len(cells) == self.layout.width), strict=True)
        are_words = [2 * sum(not NUMBER.search(cell[-1:]) for cell in column) > len(column) for column in columns]
        return are_words == [False] * (self.layout.width - 1) + [True]

    def _mended(self, line: int, n_fields: int) -> list[str]:
        """The cells of a line with too many, if its title holds bare commas, as in `2,1999,Rain, Then Sun`."""
        width = self.layout.width
        if not self.is_log and self.layout.separator == "," and '"' not in (text := self._lines[line].decode()):
            if len(cells := re.split(r",(?! )", text)) == width:
                return cells
            if self._ends_in_title:
                return text.split(",", width - 1)
        raise MatineeError(
            f"{self.name}, line {line + 1} has {n_fields} fields where the table has {width}; "
            "remove the extra ones, or put quotes around a value that holds the separator"
        )

    def _frame(self, rows: list[list[str | None]]) -> pl.DataFrame:
        return pl.DataFrame(rows, dict.fromkeys(self.columns, pl.String), orient="row")
