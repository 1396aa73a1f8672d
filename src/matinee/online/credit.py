"""Crediting feedback to the list that led to it."""

import polars as pl

from matinee.data.feedback import IMPRESSION, Feedback
from matinee.events.records import SECOND
from matinee.events.scales import COUNT, convert

WINDOW_SECONDS = 24 * 3600  # How long after a list an event without a `list_id` may be credited to it.
REFUSALS = (IMPRESSION, "skip", "dislike")
CONVERSIONS = ("purchase", "like")
IGNORED, CLICK, CONVERSION = range(3)


def outcome(rating: float | None, event: str | None, scale: str | None) -> int:
    """A purchase, a like, a good rating or a count is a conversion. Any other event but a refusal is a click."""
    if rating is not None and scale in (COUNT, None):
        return CONVERSION if rating > 0 else IGNORED
    if rating is not None:
        _, event = convert(rating, None, scale, Feedback()) or (None, None)  # A like, a dislike, or neither.
    elif event is None:
        return CONVERSION
    name = (event or "").lower()
    return IGNORED if name in REFUSALS else CONVERSION if name in CONVERSIONS else CLICK


def successes(activity: pl.DataFrame) -> pl.DataFrame:
    """The clicks among a store's events, as `credited` takes them, and whether each `converts`."""
    said = activity.select("rating", "event", "scale").unique()
    said = said.with_columns(outcome=pl.Series([outcome(*one) for one in said.rows()], dtype=pl.Int8))
    events = activity.join(said, on=["rating", "event", "scale"], nulls_equal=True, maintain_order="left")
    # A timestamp has whole seconds. Within its second, the time of storing tells which lists came before the event.
    time = pl.min_horizontal(pl.col("timestamp") + 1, pl.col("seq") / SECOND)
    return events.filter(pl.col("outcome") > IGNORED).select(
        "user", "item", "list_id", time=time, converts=pl.col("outcome") == CONVERSION
    )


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
