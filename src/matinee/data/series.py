"""Which items are parts of one series, and in what order."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from matinee.arrays import Ints
from matinee.data.catalog import Catalog
from matinee.data.dataset import Dataset
from matinee.stored import Stored

SERIES_COLUMN = re.compile(r"(belongsto)?(series|franchise|saga|collection)(name|title|id)?")
ORDER_COLUMN = re.compile(
    r"(series)?(season|volume|part|episode|position|order|index|installment)(number|no|inseries)?"
)


@dataclass(frozen=True, eq=False)
class Series(Stored, tag="series"):
    """CSR layout: series s is `parts[indptr[s] : indptr[s + 1]]`, first part first. An item is in one at most."""

    indptr: Ints
    parts: Ints
    n_items: int

    @classmethod
    def find(cls, data: Dataset) -> "Series | None":
        """From a column such as `series` or `franchise`, or else from titles and audiences. None if there are none."""
        catalog = data.items
        facts = pl.DataFrame({"item": np.arange(len(catalog), dtype=np.uint32)})
        facts = facts.with_columns(year=catalog.table["year"] if catalog.kinds.get("year") == "number" else None)
        facts = facts.cast({"year": pl.Float64})
        if catalog.titles is None:
            return cls._from_column(catalog, facts.with_columns(number=None))

        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        from matinee.data import sequels

        names = sequels.names_in(catalog.titles).join(facts, on="item")
        facts = facts.join(names.group_by("item").agg(pl.col("number").min()), on="item", how="left").sort("item")
        if listed := cls._from_column(catalog, facts):
            return listed
        links = sequels.find_links(names, data)
        graph = coo_array((np.ones(len(links)), tuple(links.T)), (len(catalog), len(catalog)))
        return cls._ordered(facts.with_columns(series=connected_components(graph, directed=False)[1]), [])

    @classmethod
    def _from_column(cls, catalog: Catalog, facts: pl.DataFrame) -> "Series | None":
        plain = {name: re.sub("[^a-z]", "", name.lower()) for name in catalog.kinds if name not in catalog.flags}
        order = [name for name in plain if ORDER_COLUMN.fullmatch(plain[name]) and catalog.kinds[name] == "number"]
        order.sort(key=lambda name: "episode" in plain[name])  # Seasons before their episodes.
        places = [catalog.table[name].alias(f"place {at}") for at, name in enumerate(order)]
        for name in (name for name in plain if SERIES_COLUMN.fullmatch(plain[name])):
            column = catalog.table[name].list.first() if catalog.kinds[name] == "list" else catalog.table[name]
            if found := cls._ordered(facts.with_columns(*places, series=column), [place.name for place in places]):
                return found
        return None

    @classmethod
    def _ordered(cls, facts: pl.DataFrame, places: list[str]) -> "Series | None":
        """Parts go by their places, year and number. A group that these mostly leave tied, as a shop's summer
        collection, is no series.
        """
        keys = [*places, "year", "number"]
        shared = facts.filter(pl.col("series").is_not_null(), pl.len().over("series") > 1)
        shared = shared.with_columns(pl.col("number").cast(pl.Int32).fill_null(1), first=pl.min("item").over("series"))
        ordered = shared.filter((2 * pl.struct(keys).n_unique() > pl.len()).over("series"))
        if ordered.is_empty():
            return None
        ordered = ordered.sort("first", *keys, "item", nulls_last=True)
        indptr = np.append(ordered["first"].is_first_distinct().arg_true().to_numpy(), len(ordered)).astype(np.int64)
        return cls(indptr, ordered["item"].to_numpy().astype(np.int32), len(facts))

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @cached_property
    def series_of(self) -> Ints:
        """Shape (items,): each item's series, or -1."""
        return self._by_item(np.repeat(np.arange(len(self)), np.diff(self.indptr)))

    @cached_property
    def place_of(self) -> Ints:
        """Shape (items,): each item's index in `parts`, or -1."""
        return self._by_item(np.arange(len(self.parts)))

    def with_catalog(self, items: Catalog) -> "Series":
        """A new item joins its series at the next fit."""
        return self if len(items) == self.n_items else replace(self, n_items=len(items))

    def is_sound(self) -> bool:
        is_csr = self.indptr[0] == 0 and self.indptr[-1] == len(self.parts) and (np.diff(self.indptr) > 0).all()
        return bool(is_csr and self.parts.min() >= 0 and self.parts.max() < self.n_items)

    def _by_item(self, values: Ints) -> Ints:
        spread = np.full(self.n_items, -1, np.int32)
        spread[self.parts] = values
        return spread
