"""Watch time as a share of the item: five seconds of a film is a skip, and of a clip perhaps all of it."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from matinee.arrays import Floats
from matinee.data.catalog import Catalog
from matinee.data.feedback import LEAST_SHARE, Feedback
from matinee.data.reading import names
from matinee.data.reading.rows import Rows

FULL = 0.9  # Where no length is known, the quantile of an item's viewings that counts as all of it.
OPEN_ENDED = re.compile("forever|hours|dwell|spent")  # Time in a game or on a page has no end, so the median counts.
PRIOR_VIEWINGS = 2  # The usual length counts as much as this many viewings by others.
SHORTEST = 1 / 50  # Of the usual length. An item that everyone leaves at once is not that short, but disliked.
UNITS = np.array([1 / 3600, 1 / 1000, 1 / 60, 1, 60, 1000, 3600, 60_000])  # Between hours and milliseconds.


def usual_length(parts: list[Rows]) -> float | None:
    """What a whole viewing is in the log's unit, whatever the item; None where the log has no watch time."""
    if not (watched := [part.watched for part in parts if part.watched is not None and part.watched.count()]):
        return None
    values = pl.concat(watched)
    full = values.filter(values > 0).quantile(_full(parts), "higher") or 1
    return (1 if full <= 3 else 100) if _are_shares(parts) and full <= 150 else float(full)


def _full(parts: list[Rows]) -> float:
    return 0.5 if any(OPEN_ENDED.search(names.plain(part.columns.watched or "")) for part in parts) else FULL


def _are_shares(parts: list[Rows]) -> bool:
    return all(names.plain(part.watched.name) in names.SHARES for part in parts if part.watched is not None)


def with_lengths(feedback: Feedback, parts: list[Rows], items: Catalog) -> Feedback:
    """Each item's length: as the log or the catalog gives it, in whatever unit, or else as its viewers show it."""
    if feedback.watch_length is None or (_are_shares(parts) and feedback.watch_length in (1, 100)):
        return feedback
    rows = pl.concat(_viewings(part, items) for part in parts if part.watched is not None).filter(pl.col("time") > 0)
    if rows.is_empty():
        return feedback
    totals = (
        rows.group_by("item", "user")
        .agg(pl.col("time").sum())
        .group_by("item")
        .agg(total=pl.col("time").quantile(_full(parts)))
    )
    known = rows.group_by("item").agg(
        pl.col("length").max(), full=pl.col("time").quantile(_full(parts)), others=pl.len() - 1
    )
    table = pl.DataFrame({"item": pl.int_range(len(items), dtype=pl.Int32, eager=True), "id": items.ids})
    table = table.join(known.join(totals, on="item"), on="item", how="left", maintain_order="left")
    if (column := names.first(list(items.kinds), *names.LENGTH)) and items.kinds[column] == "number":
        table = table.with_columns(pl.col("length").fill_null(items.table[column]))
    table = table.with_columns(length=pl.when(pl.col("length") > 0).then("length"))

    ratio = table.select((pl.col("total") / pl.col("length")).median()).item()
    unit = 1 if ratio is None else UNITS[np.abs(np.log(UNITS / ratio)).argmin()]
    usual = table.select(
        pl.coalesce(pl.col("length") * unit, pl.when(pl.col("others") > 1).then("full")).median()
    ).item()
    usual = usual or feedback.watch_length
    trust = pl.col("others") / (pl.col("others") + PRIOR_VIEWINGS)
    # A few short viewings do not prove that an item is short, so its length is drawn up toward the usual one.
    shown = pl.max_horizontal("full", pl.col("full") ** trust * usual ** (1 - trust), usual * SHORTEST)
    lengths = table.select(
        "id", pl.coalesce(pl.col("length") * unit, pl.when(pl.col("full") > 0).then(shown))
    ).drop_nulls()
    return replace(feedback, watch_length=float(usual), lengths=dict(sorted(lengths.iter_rows())))


def _viewings(part: Rows, items: Catalog) -> pl.DataFrame:
    item = part.item.positions(items.positions(part.item.ids))
    frame = pl.DataFrame({"user": part.user.codes.astype(np.int64), "item": item, "time": part.watched})
    return frame.with_columns(pl.col("time").cast(pl.Float64), length=pl.lit(part.lengths, pl.Float64)).filter(
        item >= 0
    )


def shares(part: Rows, watched: Floats, feedback: Feedback) -> Floats:
    """Shape (rows,): how much of its item each row's watch time is."""
    lengths = np.array([*map(feedback.length, part.item.ids.to_list()), 1], np.float32)
    found: Floats = np.maximum(watched / lengths[part.item.codes], np.float32(LEAST_SHARE))
    return found
