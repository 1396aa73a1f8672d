"""Conditions on catalog columns, such as `genres=Comedy|Drama` or `year>=1990`."""

import math
import operator
import re
from dataclasses import dataclass

import polars as pl

from matinee.arrays import Mask
from matinee.data.catalog import Catalog
from matinee.data.ids import as_ids
from matinee.data.text import fold_all
from matinee.errors import MatineeError

ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
FORM = re.compile(r"([^<>=!]+)(!=|<=|>=|==?|<|>)(.+)", re.DOTALL)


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
        if not (column := asked if asked in catalog.kinds else columns.get(asked.lower())):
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
            written = (column.explode() if kind == "list" else column).unique().drop_nulls()
            wanted = written.filter(fold_all(written).is_in(fold_all(pl.Series(self.values)).implode())).implode()
            passes = column.list.eval(pl.element().is_in(wanted)).list.any() if kind == "list" else column.is_in(wanted)
        mask = passes.fill_null(False).to_numpy(writable=True)
        return ~mask if self.relation == "!=" else mask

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
