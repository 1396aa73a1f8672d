"""One person's ratings, as Letterboxd, IMDb, Netflix or their own spreadsheet gives them."""

import re
from collections.abc import Callable
from dataclasses import replace

import polars as pl

from matinee import progress
from matinee.data.feedback import IMPRESSION, Feedback
from matinee.data.reading import names
from matinee.data.reading.archives import File
from matinee.data.reading.ids import as_text, encode
from matinee.data.reading.numbers import tidy_text, trimmed
from matinee.data.reading.opinions import known_events, read_opinions
from matinee.data.reading.options import Options
from matinee.data.reading.sniffing import likely_ratings, sample
from matinee.data.reading.sources import Source, gather, opened
from matinee.data.reading.tables import Table, blanked
from matinee.data.reading.times import parse_times
from matinee.data.reading.values import phrases
from matinee.errors import MatineeError
from matinee.words import listed

MAX_BYTES, MAX_ROWS, MAX_COLUMNS, MAX_FILES = 32 << 20, 200_000, 200, 20
LETTERBOXD_FILES = re.compile(r"(ratings|watched|watchlist)\.csv")
NAMES = {"item": pl.String, "imdb": pl.String, "title": pl.String, "original_title": pl.String, "year": pl.Int64}
# `form` is "series", "miniseries" or "book" where the export says so. `unseen` marks a row of a watchlist, and is
# null where that cannot be told.
SCHEMA = NAMES | {"form": pl.String, "rating": pl.Float64, "event": pl.String, "time": pl.Int64, "unseen": pl.Boolean}
TITLES = (*names.TITLE, {"movie", "film", "book"})
UNSEEN = (
    r"(?i)^(watch ?list|wish ?list|(want|plan|planning)?[ _-]?to[ _-]?(watch|read|see)|planned"
    r"|(un|not )(watched|seen|read|yet)|no|false)$"
)
FORMS = {"series": r"(?i)^(tv ?)?(series|episode|show)|game|podcast", "miniseries": r"(?i)mini.?series"}
IdCheck = Callable[[pl.DataFrame, str | None], bool]


def read_history(
    source: Source, feedback: Feedback, name: str | None = None, ids_are_ours: IdCheck = lambda *_: True
) -> pl.DataFrame:
    """Rows of `SCHEMA`, oldest first, with ratings on the model's scale. Any cell may be null.

    `name` is the file name of uploaded bytes. `ids_are_ours` judges a table's item ids, given its `NAMES` and the
    name of their column, if it has a header.
    """
    files = gather([source], LETTERBOXD_FILES, MAX_BYTES).main
    if name and len(files) == 1 and isinstance(files[0], File) and "/" not in files[0].name:
        files = [replace(files[0], name=name)]
    if len(files) > MAX_FILES:
        raise MatineeError(f"the history has more than {MAX_FILES} files; give one person's ratings as one table")
    parts = [_read(opened(one, Options(), ["name", "film"], is_log=False), feedback, ids_are_ours) for one in files]
    rows = pl.concat([pl.DataFrame(schema=SCHEMA), *parts])
    if rows.is_empty() and any(isinstance(one, File) for one in files):
        progress.warn("the history has no rows, so the list is not personal")
    # An export dates by the day, and a bulk import has one date. Lists follow the latest entries, so let favorites be.
    liking = pl.coalesce("rating", pl.when(event="like").then(float("inf"))).last().over("time", *NAMES)
    ties = [pl.when(pl.col("time").is_not_null()).then(key) for key in (liking, pl.struct(*NAMES).rank("dense"))]
    return rows.sort("time", *ties, maintain_order=True)


def _unnamed_columns(table: Table) -> dict[str, str | None]:
    """A title or an id, then a year, a rating and a time, of which any may be absent."""
    later = table.columns[1:]
    years = [name for name in later if sample(table, name).str.contains(r"^(18|19|20)\d\d(\.0)?$").all()]
    rest = [name for name in later if name not in years]
    is_ids = not years and sample(table, "1").str.contains(r"^\S*\d\S*$").all()
    first = "imdb" if sample(table, "1").str.contains(r"^tt\d+$").all() else "item" if is_ids else "title"
    return dict([(first, "1"), *zip(["year"], years, strict=False), *zip(["rating", "time"], rest, strict=False)])


def _named_columns(table: Table) -> dict[str, str | None]:
    columns = table.columns
    found = {
        "item": names.first(columns, *names.ITEM[:3]),
        "imdb": names.first(columns, names.IMDB, {"imdburl", "imdblink"}),
        "title": names.first(columns, *TITLES),
        "original_title": names.first(columns, {"originaltitle"}),
        "year": names.first(columns, *names.YEAR),
        "form": names.first(columns, {"titletype"}, {"type", "mediatype"}),
        "rating": names.first(
            columns, {"yourrating", "myrating", "rating10", "thumbsvalue"}, *names.VALUE, names.OPINION
        ),
        "stars": names.first(columns, {"starvalue"}),  # Netflix had stars before thumbs, and exports both.
        "event": names.first(columns, names.EVENT),
        "time": names.first(columns, {"watcheddate", "dateread", "eventutcts"}, *names.TIME),
        "shelf": names.first(
            columns, {"exclusiveshelf"}, {"status", "mystatus", "shelf", "list", "kind"}, {"watched", "seen"}
        ),
    }
    if not (found["item"] or found["imdb"] or found["title"]):
        found["item"] = names.first(columns, {"id"})
        if not found["item"]:
            raise MatineeError(f"{table.name}: no title or id among {listed(columns)}; call that column title")
    user = names.first(columns, *names.USER[:2], {"profilename"})
    if user and len(encode(table, table.load({user: None})[user], "user").ids) > 1:
        raise MatineeError(f"{table.name} holds the ratings of several users; give one person's rows")
    if not (found["rating"] or found["stars"] or found["event"]):
        rest = [one for one in columns if one not in found.values()]
        found["rating"] = next((one for one in rest if phrases(sample(table, one)).count()), None)
        if not found["rating"] and (column := likely_ratings(table, rest)):
            raise MatineeError(f'{table.name}: the column "{column}" may hold ratings; call it rating, or remove it')
        if not found["rating"] and len(rest) == 1 and not names.first(rest, names.HEADER_WORDS, {"letterboxduri"}):
            progress.warn(f'each row of {table.name} counts as watched; if "{rest[0]}" holds opinions, call it rating')
    return found


def _read(table: Table, feedback: Feedback, ids_are_ours: IdCheck) -> pl.DataFrame:
    if len(table.columns) > MAX_COLUMNS or table.n_rows_at_most() > MAX_ROWS:
        raise MatineeError(
            f"{table.name} is too large for one person's history, at {MAX_ROWS:,} rows or {MAX_COLUMNS} columns"
        )
    found = _named_columns(table) if table.headed else _unnamed_columns(table)
    columns = {role: name for role, name in found.items() if name}
    frame = table.load(dict.fromkeys(columns.values())).fill_nan(None)  # An empty cell, as pandas has it.
    text = {role: trimmed(as_text(table, frame[name], role)) for role, name in columns.items()}
    read = _names(table, frame, columns, text)
    if "item" in columns and not ids_are_ours(_typed(read, NAMES), columns["item"] if table.headed else None):
        del read["item"]
    is_nameless = _typed(read, NAMES).select(pl.all_horizontal(pl.exclude("year").is_null())).to_series()

    read["unseen"] = unseen = _unseen(table, text, len(frame))
    unseen = unseen.fill_null(False)
    for role in (role for role in ("rating", "stars") if role in columns):
        if nameless := (is_nameless & text[role].is_not_null()).sum():
            progress.warn(f"skipped {nameless:,} rows of {table.name} that name no film")
        said = read_opinions(table, blanked(text[role], is_nameless | unseen), feedback, "item" in read)
        kind = "event" if said.dtype == pl.String else "rating"
        read[kind] = said.fill_null(pl.lit(read.get(kind), said.dtype))
    if "event" in columns:
        is_rated = text["rating"].is_not_null() if "rating" in columns else is_nameless
        events = known_events(table, blanked(text["event"], is_nameless | is_rated | unseen), feedback)
        read["event"] = events.fill_null(pl.lit(read.get("event"), pl.String))
        is_nameless |= events.eq_missing(IMPRESSION)  # What was only shown is no part of a history.
    if "form" in columns:
        forms = (pl.when(text["form"].str.contains(pattern)).then(pl.lit(form)) for form, pattern in FORMS.items())
        read["form"] = pl.select(pl.coalesce(forms)).to_series()
    elif names.first(table.columns, names.OF_BOOKS):
        read["form"] = pl.repeat("book", len(frame), eager=True)
    if "time" in columns:
        read["time"] = _times(table, blanked(frame[columns["time"]], is_nameless))
    return _typed(read, SCHEMA).filter(~is_nameless)


def _names(
    table: Table, frame: pl.DataFrame, columns: dict[str, str], text: dict[str, pl.Series]
) -> dict[str, pl.Series | None]:
    """Those of `NAMES` that the table has. `columns` and `text` are by role."""
    read: dict[str, pl.Series | None] = {role: tidy_text(text[role]) for role in text if role.endswith("title")}
    if "item" in text:
        read["item"] = encode(table, frame[columns["item"]], "item").text()
        read["imdb"] = text["item"].str.extract(r"^tt0*(\d+)$")
    if "imdb" in text:
        read["imdb"] = text["imdb"].str.extract(r"0*(\d+)")
    if "year" in text:
        read["year"] = text["year"].str.extract(r"\b(\d{4})\b").cast(pl.Int64)
    return read


def _typed(read: dict[str, pl.Series | None], schema: dict[str, type[pl.DataType]]) -> pl.DataFrame:
    return pl.select(pl.lit(read.get(role)).cast(dtype).alias(role) for role, dtype in schema.items())


def _unseen(table: Table, text: dict[str, pl.Series], size: int) -> pl.Series:
    """Which rows are of a watchlist: by the file's name, by the layout of a site's lists, or by a row's own word."""
    name, columns = table.short_name.lower(), set(map(names.plain, table.columns))
    is_list = bool(re.search(r"(watch|wish).?list|to.?watch", name)) or {"position", "const", "created"} <= columns
    if columns == {"date", "name", "year", "letterboxduri"} and not (is_list or re.search("watched|films|seen", name)):
        return pl.repeat(None, size, dtype=pl.Boolean, eager=True)  # It may be watched.csv or watchlist.csv.
    unseen = pl.repeat(is_list, size, eager=True)
    if "rating" in text:  # An IMDb list carries the rating of what was seen meanwhile.
        unseen &= text["rating"].is_null()
    for role in text.keys() & {"shelf", "event"}:
        unseen |= text[role].str.contains(UNSEEN).fill_null(False)
    return unseen


def _times(table: Table, values: pl.Series) -> pl.Series | None:
    try:
        return parse_times(table, values, Options())
    except MatineeError as error:  # Dates only order a history, so it is worth reading without them.
        progress.warn(f"{str(error).partition('; ')[0]}, so the rows are taken in their order, oldest first")
        return None
