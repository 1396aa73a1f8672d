"""A stored rating keeps its scale, so that it means the same to a model with another."""

from collections.abc import Callable
from functools import cache, partial

import polars as pl

from matinee.data.feedback import UNRATED, Feedback

COUNT, WATCH_TIME, THUMB = "count", "watch time", "thumb"  # A scale of stars is written as "0..5".
NO_RATING = "unrated"  # The scale of a 0 where that stands for watched but not rated.
SEEN = "view"  # The event that stands for a use without an opinion.
Said = tuple[float | None, str | None]  # A rating or an event.


def scale_of(feedback: Feedback) -> str:
    if feedback.kind == "stars":
        return f"{feedback.floor:g}..{feedback.high:g}"
    return THUMB if feedback.is_rated else WATCH_TIME if feedback.watch_length else COUNT


def feedback_of(scale: str) -> Feedback:
    """`scale_of` in reverse."""
    if ".." not in scale:
        return Feedback("thumbs" if scale == THUMB else "counts")
    floor, high = map(float, scale.split(".."))
    return Feedback("stars", floor, high)


def convert(rating: float | None, event: str | None, scale: str | None, feedback: Feedback) -> Said | None:
    """What a stored event says in the terms of `feedback`, or None if it cannot be said in them."""
    if rating is None:
        return (None, event) if event in feedback.names else None
    if scale is None:  # From format 1, and not served since.
        if feedback.kind == "stars" and not feedback.floor <= rating <= feedback.high:
            return None
        scale = NO_RATING if rating == 0 and feedback.zero_is_unrated else scale_of(feedback)
    if scale in (COUNT, WATCH_TIME) and scale == scale_of(feedback):
        return rating, None
    if scale in (COUNT, WATCH_TIME, NO_RATING):
        if scale != NO_RATING and rating <= 0:
            return None
        return (0, None) if feedback.zero_is_unrated else (None, SEEN)
    if scale == THUMB:
        is_thumb = feedback.kind == "thumbs" and (0 <= rating <= 1 or rating == -1)
        return (rating, None) if is_thumb else (None, "like" if rating > 0 else "dislike")
    given = feedback_of(scale)
    share = (rating - given.low) / (given.high - given.low)
    if feedback.kind == "stars":
        if scale != scale_of(feedback):
            rating = round(feedback.floor + share * (feedback.high - feedback.floor), 6)
        # On a scale from 1, a 0 is no rating at all, and half a star is the least that there is.
        return max(rating, min(feedback.low, 0.5) if share else feedback.low), None
    if abs(round(5 * share - 3, 6)) >= 1:  # As `Feedback.strength` has it: 4 of 5 is a like, and 2 of 5 a dislike.
        return None, "like" if share > 0.6 else "dislike"
    return UNRATED * (feedback.watch_length or 1), None  # Half a thumb, half a play, or half the usual length.


def converter(feedback: Feedback) -> Callable[[float | None, str | None, str | None], Said | None]:
    """`convert` for many events, of which few differ."""
    return cache(partial(convert, feedback=feedback))


def converted(rows: pl.DataFrame, feedback: Feedback) -> pl.DataFrame:
    """`convert` for a frame with `rating`, `event` and `scale`, without the rows that it cannot convert."""
    said = {"rating": pl.Float64, "event": pl.String, "scale": pl.String}
    meanings = [(*one, *meant) for one in rows.select(*said).unique().rows() if (meant := convert(*one, feedback))]  # type: ignore[call-arg]
    table = pl.DataFrame(meanings, said | {"new_rating": pl.Float64, "new_event": pl.String}, orient="row")
    joined = rows.join(table, on=list(said), nulls_equal=True, maintain_order="left")
    renamed = joined.with_columns(rating="new_rating", event="new_event", scale=pl.lit(scale_of(feedback)))
    return renamed.select(rows.columns)
