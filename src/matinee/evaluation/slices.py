"""Cutting a table of answers by history length, item popularity, a catalog column or a condition."""

from itertools import pairwise

import numpy as np
import polars as pl

from matinee.arrays import Ints, Mask
from matinee.data.catalog import Catalog
from matinee.data.conditions import FORM, Condition
from matinee.errors import MatineeError
from matinee.evaluation.metrics import Metric

MOST = 12  # Slices for a column with many values.
LENGTHS = (0, 1, 3, 10, 30, 100, 300)


def slices_of(rows: pl.DataFrame, by: str, items: Catalog) -> dict[str, Mask]:
    """The rows of each slice, by its name. A list column makes slices overlap."""
    if by == "history":
        return _by_length(rows["history"].to_numpy())
    if by == "popularity":  # Head, middle and tail each hold about a third of the training ratings.
        third = np.floor(3 * rows["more_popular"].to_numpy())
        return {"head": third == 0, "middle": third == 1, "tail": third == 2, "unrated": np.isnan(third)}
    positions = items.positions(rows["item"])
    found = {name: np.append(has, False)[positions] for name, has in item_groups(by, items).items()}
    largest = sorted(found, key=lambda name: -found[name].sum())[:MOST]
    return {name: kept for name, kept in found.items() if name in largest}


def check(by: str, items: Catalog, metric: Metric) -> None:
    """Refuse a way of slicing that the catalog or the metric does not allow."""
    if metric.table == ("neighbors" if by == "history" else "lists"):
        way = "an item's popularity or a catalog column" if by == "history" else "history"
        raise MatineeError(f'{metric.name} cannot be sliced by "{by}", only by {way}')
    if by not in ("history", "popularity"):
        item_groups(by, items)


def _by_length(lengths: Ints) -> dict[str, Mask]:
    names = [f"{low}–{high - 1}" if high - low > 1 else str(low) for low, high in pairwise(LENGTHS)]
    bins = np.searchsorted(LENGTHS, lengths, side="right") - 1
    return {name: bins == at for at, name in enumerate([*names, f"{LENGTHS[-1]}+"])}


def item_groups(by: str, items: Catalog) -> dict[str, Mask]:
    """The catalog's items by a condition, by decade, by the quarters of a number, or by a column's common values."""
    if FORM.fullmatch(by):
        holds = Condition.parse(by, items).holds(items)
        return {by: holds, "the rest": ~holds}
    usable = [name for name, kind in items.kinds.items() if kind in ("list", "category", "number")]
    usable += ["decade"] * ("year" in usable and "decade" not in usable)
    if by not in usable:
        choices = ", ".join(["history", "popularity", *usable])
        raise MatineeError(f'cannot slice by "{by}"; choose from {choices}, or give a condition such as "year<1960"')
    if by not in items.kinds:
        decades = items.table["year"].to_numpy() // 10 * 10
        return {f"{decade:.0f}s": decades == decade for decade in np.unique(decades[~np.isnan(decades)])}
    if items.kinds[by] == "number":
        values = items.table[by].to_numpy()
        known = np.sort(values[~np.isnan(values)])
        edges = np.unique(known[len(known) * np.arange(4) // 4]) if len(known) else known
        groups = [(values >= low) & (values < high) for low, high in pairwise([*edges, np.inf])]
        return {f"{values[has].min():g}–{values[has].max():g}": has for has in groups}
    pairs = items.table.select(value=by).with_row_index("item")
    pairs = (pairs.explode("value") if items.kinds[by] == "list" else pairs).drop_nulls()
    holders = (
        pairs.group_by("value").agg("item").sort(-pl.col("item").list.len().cast(pl.Int64), "value").head(4 * MOST)
    )
    return {value: np.isin(np.arange(len(items)), held) for value, held in holders.iter_rows()}
