"""Which stored events are clicks, and which of those are conversions."""

import polars as pl

from matinee.data.feedback import IMPRESSION, Feedback
from matinee.events.records import SECOND
from matinee.events.scales import COUNT, convert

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
    """The clicks among a store's events, each with its `time` in seconds and whether it `converts`."""
    said = activity.select("rating", "event", "scale").unique()
    said = said.with_columns(outcome=pl.Series([outcome(*one) for one in said.rows()], dtype=pl.Int8))
    events = activity.join(said, on=["rating", "event", "scale"], nulls_equal=True, maintain_order="left")
    # A timestamp has whole seconds. Within its second, the time of storing tells which lists came before the event.
    time = pl.min_horizontal(pl.col("timestamp") + 1, pl.col("seq") / SECOND)
    return events.filter(pl.col("outcome") > IGNORED).select(
        "seq", "user", "item", "list_id", time=time, converts=pl.col("outcome") == CONVERSION
    )
