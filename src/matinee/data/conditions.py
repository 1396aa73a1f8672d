"""Conditions on catalog columns, such as `genres=Comedy|Drama` or `year>=1990`."""

import math
import operator
import re
from dataclasses import dataclass

import polars as pl

from matinee.arrays import Mask
from matinee.data.catalog import Catalog
from matinee.data.feedback import DOWN, UP
from matinee.data.ids import as_ids
from matinee.data.text import fold_all
from matinee.errors import MatineeError
from matinee.kernels.forks import uses_polars_threads

ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
FORM = re.compile(r"([^<>=!]+)(!=|<=|>=|==?|<|>)(.+)", re.DOTALL)


def _are_flags(words: pl.Series) -> bool:
    return 0 < len(words) <= 6 and words.str.to_lowercase().is_in([*UP, *DOWN]).all()


def _spelled(words: pl.Series, written: pl.Series) -> pl.Series:
    """Words as they are compared. Where a column has only words for yes and no, `false`, `f`, `no` and 0 are one."""
    folded = fold_all(words)
    return folded.replace(dict.fromkeys(UP, "true") | dict.fromkeys(DOWN, "false")) if _are_flags(written) else folded


@dataclass(frozen=True)
class Condition:
    column: str
    relation: str
    values: tuple[str, ...]

    @classmethod
    def parse(cls, text: str, catalog: Catalog) -> "Condition":
        if not (parts := FORM.fullmatch(text.strip())):
            raise MatineeError(f'"{text}" is not a condition; write COLUMN=VALUE, or use !=, <, <=, > or >=')
        columns = {name.lower(): name for name in catalog.kinds} | {"item": "id"}
        asked = parts[1].strip()
        bare = asked.lower().partition(":")[0]  # RecBole's class:token_seq is the column class.
        if not (column := asked if asked in catalog.kinds else columns.get(asked.lower(), columns.get(bare))):
            known = ", ".join(catalog.kinds)
            fix = f"the catalog has {known}" if known else "the model has no catalog; fit it with --items"
            raise MatineeError(f'"{text}": there is no column "{asked}"; {fix}')
        return cls(column, parts[2].replace("==", "="), tuple(value.strip() for value in parts[3].split("|")))

    def __str__(self) -> str:
        return f"{self.column}{self.relation}{'|'.join(self.values)}"

    @property
    def wording(self) -> str:
        return " or ".join(self.values) if self.relation == "=" else str(self)

    def holds(self, catalog: Catalog) -> Mask:
        """Which items pass. Text is compared without case or accents, and a missing value passes only `!=`."""
        uses_polars_threads("a condition")
        column, kind = catalog.table[self.column], catalog.kinds.get(self.column, "key")
        if kind == "vector" or (kind == "list" and self.relation in ORDERINGS):
            raise MatineeError(f'"{self}": {self.column} holds {kind}s, which {self.relation} cannot compare')
        if self.relation in ORDERINGS:
            passes = self._ordered(column, kind == "number")
        elif kind == "number":
            passes = column.is_in([self._number(value) for value in self.values])
        elif kind == "key":
            passes = as_ids(column).is_in(as_ids(pl.Series(self.values)).implode())
        else:
            written = self._written(catalog)
            wanted = written.filter(
                _spelled(written, written).is_in(_spelled(pl.Series(self.values), written).implode())
            )
            is_wanted = pl.element().is_in(wanted.implode())
            passes = column.list.eval(is_wanted).list.any() if kind == "list" else column.is_in(wanted.implode())
        mask = passes.fill_null(False).to_numpy(writable=True)
        return ~mask if self.relation == "!=" else mask

    def doubts(self, catalog: Catalog, passes: Mask) -> list[str]:
        """A warning where nothing passes, and for each word that no item has: `genres!=Horrror` keeps nothing out."""
        if not passes.any():
            return [f'no item has "{self}"']
        if self.relation in ORDERINGS or catalog.kinds.get(self.column) == "number":
            return []
        written, asked = self._written(catalog), pl.Series(self.values)
        if _are_flags(written) and _are_flags(asked):  # It is no typo that nothing is out of stock.
            return []
        spell = as_ids if catalog.kinds.get(self.column, "key") == "key" else fold_all
        effect = f', so "{self}" keeps nothing out for it' * (self.relation == "!=")
        absent = asked.filter(~spell(asked).is_in(spell(written).implode()))
        return [f'no item has "{self.column}={value}"{effect}' for value in absent]

    def _written(self, catalog: Catalog) -> pl.Series:
        column = catalog.table[self.column]
        return (column.explode() if column.dtype == pl.List else column).unique().drop_nulls()

    def _ordered(self, column: pl.Series, is_numeric: bool) -> pl.Series:
        if len(self.values) > 1:
            raise MatineeError(f'"{self}": {self.relation} takes one value')
        compare, value = ORDERINGS[self.relation], self.values[0]
        if is_numeric or re.fullmatch(r"-?\d+(\.\d+)?", value):
            numbers = column.cast(pl.Float64, strict=False)
            if numbers.null_count() == len(numbers) > column.null_count():
                raise MatineeError(f'"{self}": {self.column} does not hold numbers')
            passes: pl.Series = compare(numbers.fill_nan(None), self._number(value))
        else:
            passes = compare(column.str.to_lowercase(), value.lower())
        return passes

    def _number(self, value: str) -> float:
        number = pl.Series([value]).cast(pl.Float64, strict=False).item()
        if number is None or math.isnan(number):
            raise MatineeError(f'"{self}": {self.column} holds numbers, and "{value}" is not one')
        return float(number)
