"""Crediting feedback to the list that led to it."""

import polars as pl

WINDOW_SECONDS = 24 * 3600  # How long after a list an event without a `list_id` may be credited to it.


def credited(lists: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """The events that a list gets credit for, with that list's id as `list_id`.

    `lists` has `id`, `time`, `user` and `items`; `events` has `user`, `item`, `time` and `list_id`. An event that
    names a list goes to it. Any other goes to the user's latest list within the window. The list must hold the item.
    """
    named, unnamed = events.filter(pl.col("list_id").is_not_null()), events.filter(pl.col("list_id").is_null())
    shown = (
        lists.lazy()
        .filter(pl.col("id").is_in(named["list_id"].implode()) | pl.col("user").is_in(unnamed["user"].implode()))
        .select("user", "time", list_id="id", item="items")
        .explode("item")
        .filter(pl.col("item").is_in(events["item"].unique().implode()))
        .collect()
    )
    by_id = named.join(shown, on=["list_id", "item"], how="semi")
    by_time = (
        unnamed.drop("list_id")
        .sort("time")
        .join_asof(shown.sort("time"), on="time", by=["user", "item"], tolerance=WINDOW_SECONDS, check_sortedness=False)
    )
    return pl.concat([by_id, by_time.drop_nulls("list_id").select(by_id.columns)])
