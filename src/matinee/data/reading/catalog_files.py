"""A catalog file as its ids, and its other columns under the names that they will keep."""

from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from matinee.data.reading import names
from matinee.data.reading.columns import find
from matinee.data.reading.ids import encode
from matinee.data.reading.sniffing import sample, short_description
from matinee.data.reading.tables import Table, blanked
from matinee.errors import MatineeError
from matinee.words import listed

Role = Literal["item", "user"]
# What the 19 flags of MovieLens 100K's u.item stand for.
FLAGGED_GENRES = (
    "unknown", "Action", "Adventure", "Animation", "Children's", "Comedy", "Crime", "Documentary", "Drama", "Fantasy",
    "Film-Noir", "Horror", "Musical", "Mystery", "Romance", "Sci-Fi", "Thriller", "War", "Western",
)  # fmt: skip


@dataclass(frozen=True)
class Logged:
    """What the log itself tells of its items or users."""

    role: Role
    column: str
    ids: pl.Series
    erased: list[str] = field(default_factory=list)  # Users whose rows are to be left out.
    titles: list[pl.DataFrame] = field(default_factory=list)

    def has(self, ids: pl.Series) -> pl.Series:
        return ids.is_in(self.ids.implode())


@dataclass(frozen=True, eq=False)
class CatalogFile:
    table: Table
    key: str  # The column that the ids came from.
    ids: pl.Series
    frame: pl.DataFrame
    through: str | None = None  # The key of another file by which the ids were put in the log's scheme.


def load_catalog_file(table: Table, logged: Logged, title_column: str | int | None = None) -> CatalogFile:
    frame = table.load_all()
    title = find(table, title_column) if logged.role == "item" else None
    if table.headed:
        key = _id_column(table, logged)
    else:
        frame, key, title = _name_columns(table, frame, logged.role, title), "id", None
    ids = encode(table, frame[key], logged.role).text()
    ids = blanked(ids, ids.str.contains("(?i)^((grand )?total|```)$") & ~logged.has(ids))  # What stands below a table.
    if not ids.count():
        raise MatineeError(f"{table.name} has no rows; export it again")
    columns = [name for name in frame.columns if name != key or names.first([name], *names.TITLE)]
    columns = [name for name in columns if name not in ("column 1", "Unnamed: 0")]  # The row numbers of pandas.
    if logged.role == "item" and table.headed and not (title or names.first(columns, *names.TITLE)):
        title = short_description(table, columns)
    frame = frame.select(pl.selectors.by_name([*dict.fromkeys([*columns, *filter(None, [title])])]))
    return CatalogFile(table, key, ids, frame.rename(_usual_names(frame.columns, logged.role, title)))


def _id_column(table: Table, logged: Logged) -> str:
    """Of the columns named like ids, the one with most of the log's ids; so a title "300" does not decide."""
    tiers = names.ITEM if logged.role == "item" else names.USER
    tiers = ({names.plain(logged.column)}, *tiers[:2], {"id"}, *tiers[2:])
    found = [column for tier in tiers for column in names.matching(table.columns, tier)]
    if found and names.first(found[:1], *tiers[:3]):
        return found[0]
    matches = {column: logged.has(sample(table, column).unique()).sum() for column in [*found, table.columns[0]]}
    if not found and not any(matches.values()):
        raise MatineeError(f"{table.name}: no {logged.role} id among {listed(table.columns)}; call that column id")
    if "id" in map(names.plain, found) or any(matches[column] for column in found):
        matches = {column: matches[column] for column in found}  # The first column may be mere row numbers.
    return max(matches, key=matches.__getitem__)


def _name_columns(table: Table, frame: pl.DataFrame, role: Role, title: str | None) -> pl.DataFrame:
    """Names for the columns of a file without a header, which MovieLens's older layouts are."""

    def holds(column: str, pattern: str) -> bool:
        if column not in table.columns:
            return False
        values = sample(table, column)
        return 2 * values.str.contains(pattern).sum() > len(values)

    found = {"1": "id"}
    if role == "user":
        if frame.width == 5 and (holds("2", "^[MF]$") or holds("3", "^[MF]$")):
            order = ["gender", "age"] if holds("2", "^[MF]$") else ["age", "gender"]
            found |= dict(zip("2345", [*order, "occupation", "zip"], strict=True))
    elif frame.width == 5 + len(FLAGGED_GENRES) and all(holds(column, "^[01]$") for column in frame.columns[5:]):
        flags = list(zip(frame.columns[5:], FLAGGED_GENRES, strict=True))[1:]
        genres = pl.concat_list(
            pl.when(pl.col(flag).cast(pl.String) == "1").then(pl.lit(genre)) for flag, genre in flags
        )
        frame = frame.select(*frame.columns[:5], genres=genres)
        found |= {"2": "title", "3": "release_date", "4": "video_release_date", "5": "url", "genres": "genres"}
    elif frame.width == 4 and holds("2", r"^\d+$") and holds("4", r"^\d{9,10}$"):
        found = {"1": "user", "2": "id", "3": "tag", "4": "timestamp"}
    else:
        words = [column for column in frame.columns[1:] if not holds(column, r"^[\d.,]+$")]
        words = [title] if title else words
        years = [column for column in frame.columns[1:] if holds(column, r"^(18|19|20)\d\d$")]
        found |= dict(zip(words, ["title", "genres"][: 1 + (len(words) == 2)], strict=False))
        found |= dict(zip(years, ["year"], strict=False))
    return frame.rename(lambda column: found.get(column, f"column_{column}"))


def _usual_names(columns: list[str], role: Role, title: str | None) -> dict[str, str]:
    """The columns that Matinee itself looks for go by one name, however the file spells it."""
    usual = {"title": names.TITLE, "year": names.YEAR, "genres": ({"genres"},), "imdbId": (names.IMDB,)}
    found = {
        names.first(columns, *tiers): name for name, tiers in usual.items() if role == "item" and name not in columns
    }
    if title and title != "title":
        found = {column: name for column, name in found.items() if name != "title"}
        found |= {"title": "other_title", title: "title"}
    return {column: name for column, name in (found | {"id": "other_id"}).items() if column in columns and column}


def joining_columns(tables: list[Table]) -> list[str]:
    """The names by which catalog files know their items, to tell which of a log's id columns is meant."""
    return [key for table in tables if (key := names.first(table.columns, *names.ITEM[:2], {"id"}, *names.ITEM[2:5]))]
