"""Which column of a log holds what."""

from dataclasses import dataclass, replace

import polars as pl

from matinee.data.reading import names
from matinee.data.reading.options import Options
from matinee.data.reading.tables import Table
from matinee.errors import MatineeError
from matinee.words import listed

WIDEST_UNNAMED = 5
PIVOT_ADVICE = "pass --pivot if there is one column for each item"


@dataclass(frozen=True)
class Columns:
    user: str
    item: str
    value: str | None = None
    event: str | None = None
    time: str | None = None
    clock: str | None = None  # The time of day, where it stands apart from the date.
    title: str | None = None


def named(table: Table, given: str | int, option: str) -> str:
    """The column that an option names, in any spelling, or numbers from 1."""
    columns, name = table.columns, str(given)
    if name in columns:
        return name
    if len(found := names.matching(columns, {names.plain(name)})) == 1:
        return found[0]
    if name.isdecimal() and 1 <= int(name) <= len(columns):
        return columns[int(name) - 1]
    choice = f"one of {listed(columns)}" if table.headed else f"a number from 1 to {len(columns)}, as it has no header"
    raise MatineeError(f'{table.name} has no column "{given}"; give {option} {choice}')


def sample(table: Table, column: str) -> pl.Series:
    """The first values of a column, as text."""
    values = table.head[column]
    if values.dtype.is_nested() or values.dtype in (pl.Object, pl.Binary):
        return pl.Series(dtype=pl.String)
    values = values.dt.total_seconds() if values.dtype == pl.Duration else values
    return values.cast(pl.String).str.strip_chars().replace("", None).drop_nulls()


def find_columns(table: Table, options: Options, *, values: bool = True) -> Columns:
    """Columns go by their names, and by their order only where they have none. Without `values`, ratings are left."""
    asked = {"user": options.user_column, "item": options.item_column}
    asked |= {"rating": options.rating_column, "time": options.time_column}
    is_timeless = options.time_column == "none" and "none" not in table.columns
    asked |= {"time": None} if is_timeless else {}
    found = {role: named(table, name, f"--{role}-column") for role, name in asked.items() if name is not None}
    if len(set(found.values())) < len(found):
        raise MatineeError(f"{table.name}: one column is named for two purposes; check the --...-column options")
    if len(table.columns) < 2:
        raise MatineeError(f"{table.name} has one column; give a user and an item on each line, with a comma between")
    wants_values = values and options.feedback != "pairs"
    columns = _by_name(table, found, options, wants_values) if table.headed else _by_order(table, found)
    columns = replace(columns, time=None, clock=None) if is_timeless else columns
    return columns if wants_values else replace(columns, value=None, event=None)


def _by_name(table: Table, found: dict[str, str], options: Options, wants_values: bool) -> Columns:
    def rest() -> list[str]:
        return [column for column in table.columns if column not in found.values()]

    def take(role: str, tiers: names.Tiers) -> None:
        if role not in found and (candidates := names.matching(rest(), *tiers)):
            if len(candidates) > 1:
                choice = f"{listed(candidates)} could each be the {role} column"
                raise MatineeError(f"{table.name}: {choice}; name one with --{role}-column")
            found[role] = candidates[0]

    for role, tiers in (("user", names.USER), ("item", names.ITEM)):
        take(role, tiers)
        if role not in found:
            advice = f", or {PIVOT_ADVICE}" if len(table.columns) > 2 else ""
            among = listed(table.columns)
            raise MatineeError(f"{table.name}: no {role} column among {among}; name it with --{role}-column{advice}")
    if "time" not in found and (time := names.first(rest(), *names.TIME)):
        found["time"] = time
    clock = names.first(rest(), {"time"}) if "time" in found else None
    if clock and sample(table, clock).str.contains(r"^\d\d?:\d\d").all():
        found["clock"] = clock
    if wants_values:
        if event := _event_column(table, rest(), options):
            found["event"] = event
        # Beside events, a quantity or a value is a detail of some of them; only a rating or a count of them matters.
        wanted = {"counts": (names.COUNTS, names.AMOUNTS), "thumbs": (names.THUMBS,)}.get(options.feedback or "", ())
        take("rating", (names.STARS, names.THUMBS, {"count"}) if event else (*wanted, *names.VALUE))
        if "rating" not in found and not event and (column := likely_ratings(table, rest())):
            fix = "name it with --rating-column, or pass --feedback pairs to leave it out"
            raise MatineeError(f'{table.name}: the column "{column}" may hold ratings; {fix}')
    title = names.first(rest(), *names.TITLE[:2])
    return Columns(value=found.pop("rating", None), title=title, **found)


def _event_column(table: Table, columns: list[str], options: Options) -> str | None:
    if options.feedback in ("counts", "thumbs") and names.first(columns, *names.VALUE):
        return None
    if options.rating_column is not None and not names.first([str(options.rating_column)], names.STARS):
        return None
    words = {column: sample(table, column).str.to_lowercase() for column in columns}
    if names.first(table.columns, names.STARS):  # Then "Action" with 0 and 1 is a genre.
        words = {column: values for column, values in words.items() if not values.str.contains(r"^\d").any()}
    known = list(options.weights)
    by_values = (column for column, values in words.items() if 2 * values.is_in(known).sum() > len(values))
    return names.first(list(words), names.EVENT) or next(by_values, None)


def likely_ratings(table: Table, columns: list[str]) -> str | None:
    """A column that looks like ratings, whatever its name. To pass over one would make a like of every dislike."""
    for column in columns:
        numbers = sample(table, column).str.replace(",", ".").cast(pl.Float64, strict=False)
        is_scale = not numbers.has_nulls() and (numbers.abs() <= 10).all() and (numbers * 2 % 1 == 0).all()
        is_index = column == table.columns[0] and (numbers.diff() == 1).all()
        if is_scale and numbers.n_unique() > 1 and not is_index:
            return column
    return None


def _by_order(table: Table, found: dict[str, str]) -> Columns:
    """User, item, then a value and a time in either order."""
    rest = [column for column in table.columns if column not in found.values()]
    is_named = bool(found)
    for role in ("user", "item"):
        if role not in found:
            if not rest:
                raise MatineeError(f"{table.name} has no column left for the {role}; check the --...-column options")
            found[role] = rest.pop(0)
    rest = [column for column in rest if len(sample(table, column))]
    if len(rest) + 2 > WIDEST_UNNAMED and not is_named:
        advice = f"give their numbers, as in --user-column 1 --item-column 2 --rating-column 3, or {PIVOT_ADVICE}"
        raise MatineeError(f"{table.name} has {len(table.columns)} columns and no header that names them; {advice}")
    times = [column for column in rest if _looks_like_times(sample(table, column))]
    values = [column for column in rest if column not in times]
    if "rating" not in found and values:
        found["rating"] = values.pop(0)
    if "time" not in found and (times or values) and (times or rest[-1] == "4" == table.columns[-1]):
        found["time"] = (times or values)[0]
    return Columns(found["user"], found["item"], found.get("rating"), time=found.get("time"))


def _looks_like_times(values: pl.Series) -> bool:
    pattern = r"^\d{9,}|^(19|20)\d{6}$|\d[-/.]\w+[-/.]\d|\d:\d\d|[A-Za-z]{3}.* \d{4}"
    return 2 * values.str.contains(pattern).sum() > len(values)
