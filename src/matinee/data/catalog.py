"""Ids and what is known about each: the items of a catalog, or the users of a log."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import count, repeat
from operator import or_
from typing import Any, Literal

import numpy as np
import polars as pl
from xxhash import xxh3_64_intdigest

from matinee.arrays import Ints
from matinee.data.ids import WHOLE, as_id, as_ids
from matinee.data.title_index import Titles
from matinee.data.titles import spoken
from matinee.stored import Stored

# Text and categories are String columns, lists List(String), numbers Float64 and vectors Array(Float32 or Int8).
# A key is a String that names a thing without describing it, such as an IMDb id or a URL.
ColumnKind = Literal["text", "category", "list", "number", "vector", "key"]

FLAGS = (("false", "true"), ("no", "yes"))


@dataclass(frozen=True, eq=False)
class Catalog(Stored, tag="catalog"):
    """A table whose row number is the *position* that models use. Its `id` column holds distinct strings.

    `kinds` describes the other columns. Where they exist, `title` is text and `year` is a number. `dated` holds the
    list values that were added at a known time (`id`, `column`, `value`, `time`), so that a split can forget them.
    """

    table: pl.DataFrame
    kinds: dict[str, ColumnKind] = field(default_factory=dict)
    dated: pl.DataFrame | None = None
    embedded_by: str | None = None  # The sentence model that made the `embedding` column.

    @classmethod
    def of(cls, ids: pl.Series | list[str]) -> "Catalog":
        return cls(pl.DataFrame({"id": pl.Series(ids, dtype=pl.String)}))

    def __len__(self) -> int:
        return self.table.height

    @cached_property
    def ids(self) -> pl.Series:
        return self.table["id"]

    @cached_property
    def titles(self) -> pl.Series | None:
        return self.table["title"] if "title" in self.kinds else None

    @cached_property
    def hashes(self) -> Ints:
        """A number for each id that follows neither row order nor id order, and is the same on every machine."""
        return np.fromiter(map(xxh3_64_intdigest, self.ids.cast(pl.Binary)), np.uint64, len(self))

    @cached_property
    def index(self) -> dict[str, int]:
        """The position of each id, both as it is written and as `as_id` spells it.

        The two differ only for an id such as 1.0, which a file keeps as written where it stands beside 1.1.
        """
        ids = self.ids.to_list()
        index = dict(zip(ids, range(len(ids)), strict=True))
        for at, one in enumerate(ids):
            if one[-2:] in (".0", "00", ",0"):
                index.setdefault(as_id(one), at)
        return index

    def position(self, given: Any) -> int | None:
        """Where an id stands, however it is given: `42`, `42.0` or `"42.0"`."""
        if "index" not in vars(self) and next(self._scans_left, False):  # A command asks for one of a million users.
            with suppress(ValueError):
                return self.labels["item"].index(given if type(given) is str else as_id(given))
        if type(given) is str and (found := self.index.get(given)) is not None:
            return found
        return self.index.get(as_id(given))

    @cached_property
    def _scans_left(self) -> Iterator[bool]:
        """A few scans of the ids cost less than to build `index`."""
        return repeat(True, 3)

    @cached_property
    def labels(self) -> dict[str, list[str | None]]:
        """The `item` and any `title` of an answer. Picking ten from a list is quicker than a Polars gather."""
        columns = {"item": self.ids, "title": self.titles}
        return {name: column.to_list() for name, column in columns.items() if column is not None}

    def name_of(self, position: int) -> str:
        """An item as one would say it."""
        title = self.labels["title"][position] if "title" in self.labels else None
        return spoken(title) if title else str(self.labels["item"][position])

    def label(self, position: int) -> dict[str, str | None]:
        return {name: texts[position] for name, texts in self.labels.items()}

    @cached_property
    def title_index(self) -> Titles:
        """Of the ids, where there are no titles."""
        return Titles(*self._titles_and_years())

    def _titles_and_years(self) -> tuple[list[str], list[float | None]]:
        years = self.table["year"].to_list() if self.kinds.get("year") == "number" else [None] * len(self)
        return [title or "" for title in self.labels.get("title", self.labels["item"])], years

    @cached_property
    def flags(self) -> dict[str, tuple[str, str]]:
        """The columns that only say no or yes, with their words for that."""
        categories = [name for name, kind in self.kinds.items() if kind == "category"]
        words = {name: {word.lower() for word in self.table[name].unique().drop_nulls().head(7)} for name in categories}
        return {name: pair for name, some in words.items() for pair in FLAGS if some and some <= set(pair)}

    def changed(self, **changes: Any) -> "Catalog":
        """A copy with other fields, and perhaps more items at the end. It keeps what it can of the indexes."""
        copy, names, built = replace(self, **changes), pl.col("^(id|title|year)$"), vars(self)
        before, after = self.table.select(names), copy.table.select(names)
        if after.equals(before):
            vars(copy).update({name: built[name] for name in built.keys() & {"index", "labels", "title_index"}})
        elif after.schema == before.schema and after["id"][: len(self)].equals(self.ids):
            if "index" in built:
                vars(copy)["index"] = self.index | dict(zip(copy.ids[len(self) :], count(len(self)), strict=False))
            if "title_index" in built:
                differs = reduce(or_, (column.ne_missing(after[column.name][: len(self)]) for column in before))
                changed = [*differs.arg_true(), *range(len(self), len(copy))]
                vars(copy)["title_index"] = self.title_index.revised(*copy._titles_and_years(), changed)
        return copy

    def positions(self, ids: pl.Series) -> Ints:
        """The positions of many ids at once, with -1 for the unknown."""
        if ids.dtype == pl.String and ids.equals(self.ids[: len(ids)]):  # As when reading a log.
            return np.arange(len(ids), dtype=np.int32)
        found = self._find(as_ids(ids), self.ids)
        if (is_decimal := self.ids.str.contains(WHOLE)).any():  # As in `index`: the id as written wins.
            aliases = self._find(as_ids(ids), as_ids(self.ids).set(~is_decimal, None))
            written = self._find(ids.cast(pl.String), self.ids) if ids.dtype == pl.String else found
            found = np.where(written >= 0, written, np.where(found >= 0, found, aliases))
        return found

    @staticmethod
    def _find(asked: pl.Series, known: pl.Series) -> Ints:
        both = asked.to_frame("id").with_row_index("row").join(known.to_frame("id").with_row_index("at"), on="id")
        found = np.full(len(asked), -1, np.int32)
        found[both["row"].to_numpy()] = both["at"].to_numpy()
        return found

    def take(self, positions: Ints) -> "Catalog":
        table = self.table[positions]
        dated = None if self.dated is None else self.dated.join(table.select("id"), on="id", how="semi")
        return replace(self, table=table, dated=dated)

    def before(self, time: int) -> "Catalog":
        """The catalog without the list values that were added at `time` or later."""
        if self.dated is None:
            return self
        table, dated = self.table, self.dated.filter(pl.col("time") < time)
        for column in self.dated["column"].unique():
            lists = dated.filter(column=column).group_by("id").agg(pl.col("value").unique().sort().alias(column))
            table = table.drop(column).join(lists, on="id", how="left", maintain_order="left").select(table.columns)
        return replace(self, table=table, dated=dated)
