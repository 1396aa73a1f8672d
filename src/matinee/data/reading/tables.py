"""A source of any format as one kind of thing: named columns that can be loaded, and rows that can be pointed at."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import NoReturn

import numpy as np
import polars as pl

from matinee.errors import MatineeError
from matinee.kernels import parallel
from matinee.words import first_line, shown

HEAD_ROWS = 200
WHOLE_ID = pl.UInt32()  # The hint for ids that are plain whole numbers.
Hints = Mapping[str, pl.DataType | None]


def blanked(values: pl.Series, where: pl.Series) -> pl.Series:
    return pl.select(pl.when(~where.fill_null(False)).then(values)).to_series().rename(values.name)


def contiguous(numbers: pl.Series) -> pl.Series:
    """As `rechunk`, but on all cores and into NumPy's huge pages, which makes it several times quicker."""
    if numbers.has_nulls() or numbers.n_chunks() == 1:
        return numbers.rechunk()
    whole = np.empty(len(numbers), numbers[:1].to_numpy().dtype)
    parallel.run(lambda block: np.copyto(whole[block], numbers[block].to_numpy()), parallel.blocks(len(whole), 1 << 17))
    return pl.Series(numbers.name, whole)


def is_pattern(name: str) -> bool:
    """Whether Polars would take a column's name for a pattern."""
    return name == "*" or (name.startswith("^") and name.endswith("$"))


def numbered(width: int) -> list[str]:
    """The names of columns that have none: "1", "2" and so on."""
    return [str(number) for number in range(1, width + 1)]


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    scan: pl.LazyFrame
    headed: bool = True
    above: int = 0  # Lines that were passed over, such as a title.
    separator: str | None = None
    shape: str | None = None  # What each line was, if not a row: a "basket", or a "user" with their items.

    @cached_property
    def head(self) -> pl.DataFrame:
        """The first rows, to tell columns by their looks."""
        return self._collect(self.scan.head(HEAD_ROWS))

    @property
    def columns(self) -> list[str]:
        return self.head.columns

    @property
    def short_name(self) -> str:
        """Without its folders, which a model file has no business to know."""
        return PurePath(self.name).name

    def load(self, hints: Hints) -> pl.DataFrame:
        """Some columns in full. Text is parsed straight to a column's hinted type if every cell allows it."""
        return self._collect(self.scan.select(pl.selectors.by_name(*hints)))

    def load_all(self) -> pl.DataFrame:
        return self.load(dict.fromkeys(self.columns))

    def n_rows_at_most(self) -> int:
        return int(self._collect(self.scan.select(pl.len())).item())

    def place(self, row: int) -> str:
        return f"{self.name}, row {row + 1:,}"

    def refuse(self, wrong: pl.Series, values: pl.Series, what: str, complaint: str) -> None:
        """Raise an error that points at the first wrong value, if there is one."""
        if wrong.any():
            self.refuse_row(row := int(wrong.arg_true()[0]), values[row], what, complaint)

    def refuse_row(self, row: int, value: object, what: str, complaint: str) -> NoReturn:
        raise MatineeError(f"{self.place(row)}: {what} {shown(value)} {complaint}")

    def _collect(self, query: pl.LazyFrame) -> pl.DataFrame:
        try:
            return query.collect()
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise MatineeError(f"cannot read {self.name}: {first_line(error)}; export it again") from error
