"""What one person said of each film, in their own scale or words, put in the terms of a model's `Feedback`."""

import polars as pl

from matinee import progress
from matinee.data.feedback import Feedback
from matinee.data.reading import names
from matinee.data.reading.numbers import checked_numbers
from matinee.data.reading.sniffing import sample
from matinee.data.reading.tables import Table, blanked
from matinee.data.reading.values import phrases, three_thumbs, thumbs
from matinee.words import listed


def verdicts(text: pl.Series) -> pl.Series:
    """As `phrases`, where a bare yes or no is an opinion too."""
    return phrases(text).fill_null(_verdicts(thumbs(text) == 1, thumbs(text) == 0))


def known_events(table: Table, events: pl.Series, feedback: Feedback) -> pl.Series:
    """For a model with ratings, a skip is a dislike."""
    events, known = events.str.to_lowercase(), list(feedback.names)
    table.refuse(~events.is_in(known), events, "the event", f"has no weight; use {listed(known)}")
    skips = [name for name, weight in feedback.weights.items() if weight <= -1 and feedback.is_rated]
    return events.replace(dict.fromkeys(skips, "dislike"))


def _verdicts(is_like: pl.Series, is_dislike: pl.Series) -> pl.Series:
    return pl.select(pl.when(is_like).then(pl.lit("like")).when(is_dislike).then(pl.lit("dislike"))).to_series()


def read_opinions(table: Table, text: pl.Series, feedback: Feedback, has_ids: bool) -> pl.Series:
    """Ratings as the same share of the model's scale as they were of their own; or else "like" and "dislike"."""
    name, top = names.plain(text.name), None
    if (form := names.first(table.columns, {"ratingtype"})) and name == "rating":
        name = "thumbsvalue" if sample(table, form).str.contains("(?i)^thumb").all() else name
    if text.str.contains("[★½]").any():
        halves = 2 * text.str.count_matches("★") + text.str.count_matches("½")
        text, top = (halves / 2).cast(pl.String).zip_with(halves > 0, text), 5.0
    elif (tops := text.str.extract(r"/\s*(\d+)$").drop_nulls().unique()).len() == 1 and int(tops[0]):
        text, top = text.str.replace(r"\s*/\s*\d+$", ""), float(tops[0])
    elif text.str.contains(r"^\D+$").any() and (said := verdicts(text)).count() >= text.count() / 2:
        table.refuse(said.is_null() & text.is_not_null(), text, "rating", "is no opinion; write liked, ok or disliked")
        return said.replace("", None)
    ratings = checked_numbers(table, text, "rating", None).cast(pl.Float64)
    if name == "starvalue":
        ratings, top = blanked(ratings, ratings <= 0), 5.0
    if not ratings.count():
        return ratings
    if (ups := three_thumbs(name, ratings)) is not None:
        return _verdicts(ups == 1, ups == 0)
    low, high = ratings.drop_nulls().sort()[[0, -1]]

    is_thumbs = (
        top is None
        and ratings.is_in([-1.0, 0.0, 1.0]).all()
        and (name in names.THUMBS or low < 1 == high or feedback.kind == "thumbs")
    )
    if is_thumbs:
        if name.startswith("thumb") and low == 1:
            progress.warn(f"each 1 of {table.name} is taken as a thumb up; if it is Netflix's thumb down, write down")
        return _verdicts(ratings > 0, ratings <= 0)
    if names.first([name], names.COUNTS, names.AMOUNTS, names.WATCHED, names.BARE_TIMES):
        return ratings.clear(len(ratings)) if feedback.is_rated else ratings
    if any(names.plain(column) == "letterboxduri" for column in table.columns):
        top = 5
    elif name == "rating10" or (name == "yourrating" and names.first(table.columns, {"const"})):
        top = 10
    elif top is None and feedback.kind == "stars" and feedback.low < 0 and (low < 0 or has_ids):
        table.refuse(~ratings.is_between(feedback.low, feedback.high), ratings, "rating", "is off the model's scale")
        return ratings
    elif top is None and feedback.kind == "stars" and has_ids and high <= feedback.high:
        top = feedback.high  # Whoever knows the model's ids knows its scale.
    if low == 0 and (name == "myrating" or feedback.zero_is_unrated):  # Goodreads writes 0 for a book not rated.
        ratings = blanked(ratings, ratings == 0)
    top = top or _own_top(table, ratings, feedback)
    table.refuse(~ratings.is_between(0, top), ratings, "rating", f"is not from 0 to {top:g}; correct it")
    return _rescaled(ratings / top, feedback)


def _own_top(table: Table, ratings: pl.Series, feedback: Feedback) -> float:
    """The top of the scale of a table that does not state it. What fits the model's own scale snugly is on it."""
    own = [feedback.high] if feedback.kind == "stars" and feedback.low >= 0 and feedback.high >= 3 else []
    # Nine in ten ratings decide, so that one slip is refused and does not stretch the scale.
    high = ratings.quantile(0.9, "higher") or 0
    top = next((top for top in sorted([*own, 5, 10, 100]) if high <= top), 100)
    if feedback.kind == "stars" and top != feedback.high:
        progress.note(f"Taking the ratings of {table.name} as out of {top:g}; write them as 4/10 if they are not.")
    return top


def _rescaled(shares: pl.Series, feedback: Feedback) -> pl.Series:
    if feedback.kind == "stars":
        return (feedback.floor + shares * (feedback.high - feedback.floor)).round(6).clip(feedback.low, feedback.high)
    return _verdicts(shares >= 0.8 - 1e-9, shares <= 0.4 + 1e-9)  # A lukewarm film was merely seen.
