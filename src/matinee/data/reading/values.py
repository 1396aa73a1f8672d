"""The columns that say what a user did: numbers, thumbs in words, or the names of events."""

from collections.abc import Container
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from matinee.data.feedback import DOWN, IMPRESSION, UP, Kind
from matinee.data.reading import names
from matinee.data.reading.coded import per_distinct
from matinee.data.reading.event_names import PLAYS, RATINGS, SYNONYMS, with_usual
from matinee.data.reading.ids import as_text
from matinee.data.reading.numbers import checked_numbers, trimmed
from matinee.data.reading.options import Options
from matinee.data.reading.sniffing import sample
from matinee.data.reading.tables import Table, blanked, contiguous
from matinee.errors import MatineeError
from matinee.words import shown

NAMED: dict[Kind, tuple[Container[str], ...]] = {
    "stars": (names.STARS,),
    "thumbs": (names.THUMBS, names.CLICKED),
    "counts": (names.COUNTS, names.AMOUNTS, names.WATCHED, names.BARE_TIMES, names.SHARES),
}
PHRASE = r"^(?:i )?(?:really |very )?(?:{})(?: it| this| a lot)?$"
PHRASES = {
    "like": "loved?|liked?|enjoyed|good|great|excellent|amazing|fantastic|brilliant|favou?rite|masterpiece|superb"
    "|(?:two )?thumbs? up",
    "dislike": "hated?|disliked?|did ?n[o']?t (?:like|enjoy)|bad|awful|terrible|horrible|boring|not for me|rubbish"
    "|thumbs? down",
    "": "(?:it was )?(?:ok|okay|fine)|meh|average|so.so|neutral|mixed",
}


class Values(NamedTuple):
    values: pl.Series | None = None  # Float32.
    named_as: Kind | None = None
    events: pl.Series | None = None
    watched: pl.Series | None = None  # Float32.


def thumbs(words: pl.Series) -> pl.Series:
    """1 for each word that means up, 0 for down, and null for any other."""
    meant = dict.fromkeys(UP, 1) | dict.fromkeys(DOWN, 0)

    def read(written: pl.Series) -> pl.Series:
        bare = written.str.to_lowercase().str.replace_all("[_ ]", "")
        return bare.replace_strict(meant, default=None, return_dtype=pl.Float32)

    return per_distinct(words, read).rechunk()


def phrases(text: pl.Series) -> pl.Series:
    """For each opinion in words, "like", "dislike" or the "" of a lukewarm one; null for any other text."""
    words = text.cast(pl.String).str.to_lowercase().str.replace_all("’", "'").str.strip_chars(" .!")
    said = (pl.when(words.str.contains(PHRASE.format(some))).then(pl.lit(verdict)) for verdict, some in PHRASES.items())
    return pl.select(pl.coalesce(said)).to_series()


def three_thumbs(name: str, numbers: pl.Series) -> pl.Series | None:
    """As `thumbs`, where they are Netflix's: 1 is down, 2 up, 3 two thumbs up, and 0 none."""
    if (
        name.startswith("thumb")
        and numbers.is_in([0.0, 1.0, 2.0, 3.0]).all()
        and (name == "thumbsvalue" or (numbers > 1).any())
    ):
        return blanked((numbers > 1).cast(pl.Float32), numbers == 0)
    return None


def durations(table: Table, column: pl.Series, options: Options) -> pl.Series:
    """Lengths of time or percentages as numbers; 1:30:00 is in seconds."""
    if column.dtype.is_float():
        column = column.fill_nan(None)
    elif not column.dtype.is_numeric() and column.dtype != pl.Duration:
        column = trimmed(as_text(table, column, "time")).str.strip_suffix("%")
        clock = column.str.extract_groups(r"^(?:(\d+):)?(\d+):(\d\d(?:\.\d+)?)$").struct.unnest().cast(pl.Float64)
        seconds = 3600 * clock["1"].fill_null(0) + 60 * clock["2"] + clock["3"]
        column = seconds.cast(pl.String).fill_null(column).rename(column.name)
    return checked_numbers(table, column, column.name, options.decimal).cast(pl.Float32).rename(column.name).rechunk()


def read_values(table: Table, column: pl.Series | None, event: pl.Series | None, options: Options) -> Values:
    events = None if event is None else _lower(table, event)
    if column is None:
        if events is not None and _are_thumbs(events, options, 1):
            return Values(thumbs(events), "thumbs")
        return Values(events=events)
    if events is not None and not names.first([column.name], names.STARS, names.THUMBS, {"count"}):
        return _of_events(table, column, events, options)
    if column.dtype.is_nested() or column.dtype in (pl.Date, pl.Datetime, pl.Time, pl.Object):
        raise MatineeError(f'{table.name}: "{column.name}" holds no ratings; name another column with --rating-column')

    name, first = names.plain(column.name), sample(table, column.name)
    named_as = next((kind for kind, tiers in NAMED.items() if names.first([name], *tiers)), None)
    may_be_events = events is None and name not in names.CLICKED
    if may_be_events and options.feedback == "events":
        return Values(events=_lower(table, column))
    if 2 * first.str.contains(r"\d").sum() < len(first):  # Words, then.
        words = _lower(table, column)
        if name in names.OPINION and (said := phrases(words)).count() == words.count():
            return Values(thumbs(said), "thumbs")
        if name in names.CLICKED or _are_thumbs(words, options, 0.5):
            column, named_as = thumbs(words).rename(column.name), "thumbs"
            table.refuse(column.is_null() & words.is_not_null(), words, "rating", "is no thumb; use up or down")
        elif may_be_events and (named_as is None or _has_known_event(words, options)):
            return Values(events=words)

    if events is not None and column.dtype.is_float():
        column = column.fill_nan(None)  # How pandas marks the rows that have an event instead.
    what = "count" if named_as == "counts" else "rating"
    numbers = contiguous(checked_numbers(table, column, what, options.decimal).cast(pl.Float32))
    if name in names.CLICKED and options.feedback in (None, "events") and numbers.is_in([0.0, 1.0]).all():
        clicks = numbers.replace_strict({1.0: "click"}, default=IMPRESSION, return_dtype=pl.String)
        return Values(events=_lower(table, clicks))
    if (ups := three_thumbs(name, numbers)) is not None and options.feedback in (None, "thumbs") and not options.scale:
        return Values(ups, "thumbs", events)
    return Values(numbers, named_as, events if events is None else blanked(events, _among(events, RATINGS)))


def _among(events: pl.Series, some: Container[str]) -> pl.Series:
    return events.is_in([name for name in events.unique().drop_nulls() if names.plain(name) in some]).fill_null(False)


def _of_events(table: Table, column: pl.Series, events: pl.Series, options: Options) -> Values:
    """A value belongs to its event: that of a rating is the rating, and that of a play how much was played.

    The value of any other event, such as the price of a purchase, says nothing of taste.
    """
    if column.dtype.is_nested():
        return Values(events=events)
    column = column.fill_nan(None) if column.dtype.is_float() else column
    varied = pl.DataFrame({"event": events, "value": column}).drop_nulls().unique()["event"].value_counts()
    valued = varied.filter(pl.col("count") > 1)["event"].cast(pl.String).sort().to_list()
    is_rating = _among(events, RATINGS) & column.is_not_null()
    odd = [
        name for name in valued if name not in with_usual(options.weights, valued) and names.plain(name) not in RATINGS
    ]
    if options.rating_column is not None:
        is_rating |= events.is_in(odd).fill_null(False)
        is_rating = is_rating if is_rating.any() else column.is_not_null()
    elif odd:
        fix = f"pass --rating-column {shown(column.name)} if they are ratings, or else --weight {shown(odd[0] + '=2')}"
        raise MatineeError(f'{table.name}: the event "{odd[0]}" has values in "{column.name}"; {fix}')
    is_play = _among(events, PLAYS & set(map(names.plain, valued))) & ~is_rating
    watched = durations(table, blanked(column, ~is_play), options) if is_play.any() else None
    if not is_rating.any():
        return Values(events=events, watched=watched)
    rated = read_values(table, blanked(column, ~is_rating), None, replace(options, feedback=None))
    named_as = rated.named_as or ("stars" if options.rating_column is None else None)
    return Values(rated.values, named_as, blanked(events, is_rating | _among(events, RATINGS)), watched)


def _lower(table: Table, words: pl.Series) -> pl.Series:
    """Words in lower case and under their usual names, as a categorical with a dictionary of its own."""

    def tidy(written: pl.Series) -> pl.Series:
        lower = [word and SYNONYMS.get(names.plain(word), word) for word in trimmed(written).str.to_lowercase()]
        return pl.Series(words.name, lower, pl.String).cast(pl.Categorical(pl.Categories.random()))

    return per_distinct(as_text(table, words, "event"), tidy)


def _has_known_event(words: pl.Series, options: Options) -> bool:
    written = words.unique().drop_nulls().to_list()
    return not with_usual(options.weights, written).keys().isdisjoint(written)


def _are_thumbs(words: pl.Series, options: Options, share: float) -> bool:
    """Whether this share of the distinct words are thumbs. Beside a view, a like is one more event."""
    written = words.unique().drop_nulls().cast(pl.String)
    if options.feedback == "events" or not len(written) or _has_known_event(written, options):
        return False
    return thumbs(written).count() >= share * len(written)
