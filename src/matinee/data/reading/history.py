"""One person's ratings, as Letterboxd, IMDb or their own spreadsheet gives them."""

import re

import polars as pl

from matinee import progress
from matinee.data.feedback import IMPRESSION, Feedback
from matinee.data.reading import names
from matinee.data.reading.columns import likely_ratings, sample
from matinee.data.reading.ids import as_text, encode
from matinee.data.reading.numbers import checked_numbers, tidy_text, trimmed
from matinee.data.reading.options import Options
from matinee.data.reading.sources import Source, gather, opened
from matinee.data.reading.tables import Table, blanked
from matinee.data.reading.times import parse_times
from matinee.data.reading.values import thumbs
from matinee.errors import MatineeError
from matinee.words import listed

LETTERBOXD_FILES = re.compile(r"(ratings|watched)\.csv")
NAMES = {"item": pl.String, "imdb": pl.String, "title": pl.String, "year": pl.Int64}
SCHEMA = NAMES | {"rating": pl.Float64, "event": pl.String}
TITLES = (*names.TITLE, {"movie", "film", "book"})


def read_history(source: Source, feedback: Feedback) -> pl.DataFrame:
    """Rows of `SCHEMA`, oldest first, with ratings on the model's scale. Any cell may be null."""
    tables = [opened(one, ["name", "film"], spaces=False) for one in gather([source], LETTERBOXD_FILES).main]
    if not tables:
        return pl.DataFrame(schema=SCHEMA)
    rows = pl.concat(_read(table, feedback) for table in tables)
    # Letterboxd lists a rated film among the watched ones as well.
    is_bare = pl.col("rating").is_null() & pl.col("event").is_null()
    is_superseded = is_bare & ~is_bare.all().over(list(NAMES))
    # An export dates by the day, and a bulk import has one date. Lists follow the latest entries, so let favorites be.
    liking = pl.coalesce("rating", pl.when(event="like").then(float("inf"))).last().over("time", *NAMES)
    ties = [pl.when(pl.col("time").is_not_null()).then(key) for key in (liking, pl.struct(*NAMES).rank("dense"))]
    return rows.filter(~is_superseded).sort("time", *ties, maintain_order=True).drop("time")


def _columns(table: Table) -> dict[str, str | None]:
    columns = table.columns
    if not table.headed:
        years = [name for name in columns[1:] if sample(table, name).str.contains(r"^(18|19|20)\d\d(\.0)?$").all()]
        rest = [name for name in columns[1:] if name not in years]
        is_ids = sample(table, "1").str.contains(r"^\S*\d\S*$").all()
        first = "imdb" if sample(table, "1").str.contains(r"^tt\d+$").all() else "item" if is_ids else "title"
        return {
            first: "1",
            **dict(zip(["year"], years, strict=False)),
            **dict(zip(["rating", "time"], rest, strict=False)),
        }
    found = {
        "item": names.first(columns, *names.ITEM[:3]),
        "imdb": names.first(columns, names.IMDB),
        "title": names.first(columns, *TITLES),
        "year": names.first(columns, *names.YEAR),
        "rating": names.first(columns, {"yourrating", "myrating", "rating10"}, *names.VALUE),
        "event": names.first(columns, names.EVENT),
        "time": names.first(columns, {"watcheddate"}, *names.TIME),
    }
    if not (found["item"] or found["imdb"] or found["title"]):
        found["item"] = names.first(columns, {"id"})
        if not found["item"]:
            raise MatineeError(f"{table.name}: no title or id among {listed(columns)}; call that column title")
    if (user := names.first(columns, *names.USER[:2])) and sample(table, user).n_unique() > 1:
        raise MatineeError(f"{table.name} holds the ratings of several users; give one person's rows")
    if not found["rating"] and (column := likely_ratings(table, [one for one in columns if one not in found.values()])):
        raise MatineeError(f'{table.name}: the column "{column}" may hold ratings; call it rating, or remove it')
    return found


def _read(table: Table, feedback: Feedback) -> pl.DataFrame:
    if "watchlist" in table.short_name.lower():
        raise MatineeError(f"{table.name} lists films still to be seen; give the export's ratings.csv")
    columns = {role: name for role, name in _columns(table).items() if name}
    frame = table.load(dict.fromkeys(columns.values())).fill_nan(None)  # An empty cell, as pandas has it.
    text = {role: trimmed(as_text(table, frame[name], role)) for role, name in columns.items()}
    read: dict[str, pl.Series | None] = {"title": tidy_text(text["title"])} if "title" in text else {}
    if "item" in columns:
        read["item"] = encode(table, frame[columns["item"]], "item").text()
    if "imdb" in columns:
        read["imdb"] = text["imdb"].str.extract(r"0*(\d+)")
    is_nameless = pl.DataFrame(read).select(pl.all_horizontal(pl.all().is_null())).to_series()
    if "year" in columns:
        read["year"] = text["year"].str.extract(r"\b(\d{4})\b").cast(pl.Int64)
    if "rating" in columns:
        if nameless := (is_nameless & text["rating"].is_not_null()).sum():
            progress.warn(f"skipped {nameless:,} rows of {table.name} that name no film")
        said = _ratings(table, blanked(text["rating"], is_nameless), feedback, "item" in columns)
        read["event" if said.dtype == pl.String else "rating"] = said
    if "event" in columns:
        is_rated = text["rating"].is_not_null() if "rating" in columns else is_nameless
        events = _events(table, blanked(text["event"].str.to_lowercase(), is_nameless | is_rated), feedback)
        read["event"] = events.fill_null(pl.lit(read.get("event"), pl.String))
        is_nameless |= events.eq_missing(IMPRESSION)  # What was only shown is no part of a history.
    if "time" in columns:
        read["time"] = _times(table, blanked(frame[columns["time"]], is_nameless))
    typed = [pl.lit(read.get(role)).cast(dtype).alias(role) for role, dtype in (SCHEMA | {"time": pl.Int64}).items()]
    return pl.select(typed).filter(~is_nameless)


def _times(table: Table, values: pl.Series) -> pl.Series | None:
    try:
        return parse_times(table, values, Options())
    except MatineeError as error:  # Dates only order a history, so it is worth reading without them.
        progress.warn(f"{str(error).partition('; ')[0]}, so the rows are taken in their order, oldest first")
        return None


def _events(table: Table, events: pl.Series, feedback: Feedback) -> pl.Series:
    """For a model with ratings, a skip is a dislike."""
    known = ["like", "dislike", *feedback.weights]
    table.refuse(~events.is_in(known), events, "the event", f"has no weight; use {listed(known)}")
    skips = [name for name, weight in feedback.weights.items() if weight <= -1 and feedback.is_rated]
    return events.replace(dict.fromkeys(skips, "dislike"))


def _verdicts(is_like: pl.Series, is_dislike: pl.Series) -> pl.Series:
    return pl.select(pl.when(is_like).then(pl.lit("like")).when(is_dislike).then(pl.lit("dislike"))).to_series()


def _ratings(table: Table, text: pl.Series, feedback: Feedback, has_ids: bool) -> pl.Series:
    """Ratings as the same share of the model's scale as they were of their own; or else "like" and "dislike"."""
    name, top = names.plain(text.name), None
    if text.str.contains("[★½]").any():
        halves = 2 * text.str.count_matches("★") + text.str.count_matches("½")
        text, top = (halves / 2).cast(pl.String).zip_with(halves > 0, text), 5.0
    elif (tops := text.str.extract(r"/\s*(\d+)$").drop_nulls().unique()).len() == 1 and int(tops[0]):
        text, top = text.str.replace(r"\s*/\s*\d+$", ""), float(tops[0])
    elif text.str.contains(r"^\D+$").any() and thumbs(text).count() == text.count():
        text, name = thumbs(text), "liked"
    ratings = checked_numbers(table, text, "rating", None).cast(pl.Float64)
    if not ratings.count():
        return ratings
    low, high = ratings.drop_nulls().sort()[[0, -1]]

    is_thumbs = ratings.is_in([-1.0, 0.0, 1.0]).all() and (
        name in names.THUMBS or low < 1 == high or feedback.kind == "thumbs"
    )
    if is_thumbs:
        return _verdicts(ratings > 0, ratings <= 0)
    if name in names.COUNTS | names.AMOUNTS:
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
