"""An answer, and its two presentations: plain rows for JSON, and a frame."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from matinee.data.catalog import Catalog
from matinee.ranking.lists import SOURCES, Lists

TYPES: dict[str, Any] = {"suits": pl.List(pl.String)} | dict.fromkeys(
    ("item", "title", "source", "reason", "row", "kind"), pl.String
)  # All other columns hold numbers.


class Answer(NamedTuple):
    catalog: Catalog
    items: list[int]  # Positions, best first.
    columns: dict[str, list[Any]]  # One value an item.

    @classmethod
    def of(cls, catalog: Catalog, lists: Lists) -> "Answer":
        """The first of `lists`."""
        items = [item for item in lists.items[0].tolist() if item >= 0]
        columns: dict[str, list[Any]] = {
            "score": lists.scores[0].tolist()[: len(items)],
            "source": [SOURCES[source] for source in lists.sources[0].tolist()[: len(items)]],
        }
        if lists.reasons is not None:
            columns["reason"] = lists.reasons[0]
        return cls(catalog, items, columns)

    def table(self) -> dict[str, list[Any]]:
        """`item`, any `title`, and the columns."""
        return {name: [texts[at] for at in self.items] for name, texts in self.catalog.labels.items()} | self.columns

    def rows(self) -> list[dict[str, Any]]:
        table = self.table()
        return [dict(zip(table, values, strict=True)) for values in zip(*table.values(), strict=True)]

    def frame(self) -> pl.DataFrame:
        first, *others = (_column(name, values) for name, values in self.table().items())
        return first.to_frame().hstack(others, in_place=True)  # A quarter of the cost of the constructor.


def _column(name: str, values: list[Any]) -> pl.Series:
    if name == "source" and values.count("personal") == len(values):
        return _all_personal(len(values))
    return pl.Series(name, values, TYPES.get(name, pl.Float64))


@lru_cache(16)
def _all_personal(n: int) -> pl.Series:
    """Making a column costs a tenth of a factor model's list."""
    return pl.Series("source", ["personal"] * n, pl.String)


def long_frame(ids: pl.Series, lists: Any, items: Catalog, offset: int = 0) -> pl.DataFrame:
    """One row for each entry of the list of each of `ids`, where `lists` is a `Top` or `Lists`."""
    rows, places = np.nonzero(listed := lists.items >= 0)
    columns = {
        ids.name: ids.gather(rows),
        "rank": places + (offset + 1),
        "item": items.ids.gather(lists.items[listed]),
        "score": lists.scores[listed].astype(np.float64),
    }
    if (reasons := getattr(lists, "reasons", None)) is not None:
        columns["reason"] = pl.Series([reason for said in reasons for reason in said], dtype=pl.String)
    return pl.DataFrame(columns)
