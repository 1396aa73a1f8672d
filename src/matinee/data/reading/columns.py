"""Which column of a log holds what."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace

import polars as pl

from matinee.data.reading import names
from matinee.data.reading.event_names import RATINGS, with_usual
from matinee.data.reading.options import Options
from matinee.data.reading.sniffing import (
    holds_times,
    likely_pivot,
    likely_ratings,
    list_mark,
    numbers_in,
    present,
    sample,
    short_description,
)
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
    basket: str | None = None
    watched: str | None = None  # How long, or what share of the item.
    length: str | None = None  # Of the item, beside `watched`.
    status: tuple[str, ...] = ()  # Each may say that an order came to nothing.

    @property
    def roles(self) -> dict[str, str]:
        """The columns that have a role to themselves, by that role."""
        return {role: name for role, name in vars(self).items() if isinstance(name, str)}


def find(table: Table, given: str | int | None) -> str | None:
    """The column that an option names, in any spelling, or numbers from 1."""
    columns, name = table.columns, str(given)
    if given is None or name in columns:
        return None if given is None else name
    if len(found := names.matching(columns, {names.plain(name)})) == 1:
        return found[0]
    return columns[int(name) - 1] if name.isdecimal() and 1 <= int(name) <= len(columns) else None


def named(table: Table, given: str | int, option: str) -> str:
    """As `find`, for a column that must be there."""
    if (column := find(table, given)) is not None:
        return column
    columns = table.columns
    choice = f"one of {listed(columns)}" if table.headed else f"a number from 1 to {len(columns)}, as it has no header"
    raise MatineeError(f'{table.name} has no column "{given}"; give {option} {choice}')


def find_columns(table: Table, options: Options, *, values: bool = True, keys: Sequence[str] = ()) -> Columns:
    """Columns go by their names, and by their order only where they have none. Without `values`, ratings are left.

    `keys` are the names by which the catalogs know their items.
    """
    asked = {"user": options.user_column, "item": options.item_column, "rating": options.rating_column}
    asked |= {"time": options.time_column, "basket": options.basket_column}
    unwanted = [role for role in ("time", "basket") if asked[role] == "none" and "none" not in table.columns]
    given = {role: name for role, name in asked.items() if name is not None and role not in unwanted}
    found = {role: named(table, name, f"--{role}-column") for role, name in given.items()}
    basket = found.pop("basket", None)  # It may be the user column too, as a session is.
    if len(set(found.values())) < len(found):
        raise MatineeError(f"{table.name}: one column is named for two purposes; check the --...-column options")
    if len(table.columns) < 2:
        raise MatineeError(f"{table.name} has one column; give a user and an item on each line, with a comma between")
    wants_values = values and options.feedback != "pairs"
    if table.headed:
        finder = _Finder(table, options, found, basket)
        columns = finder.columns(keys, wants_values, "time" not in unwanted, values)
    else:
        columns = replace(_by_order(table, options, found, basket), basket=basket)
    items = sample(table, columns.item)
    if (mark := list_mark(items, ",;|")) and items.str.count_matches(mark, literal=True).n_unique() > 2:
        fix = "give one row for each item, or one basket a line without a header"
        raise MatineeError(f'{table.name}: the column "{columns.item}" holds several items in a cell; {fix}')
    columns = replace(columns, time=None, clock=None) if "time" in unwanted else columns
    columns = replace(columns, basket=None) if "basket" in unwanted or not values else columns
    return columns if wants_values else replace(columns, value=None, event=None)


@dataclass(frozen=True)
class _Finder:
    """Gives the columns of a header their roles, one by one."""

    table: Table
    options: Options
    found: dict[str, str]
    basket: str | None

    @property
    def rest(self) -> list[str]:
        return [column for column in self.table.columns if column not in (*self.found.values(), self.basket)]

    def take(self, role: str, *tiers: Container[str], among: list[str] | None = None) -> None:
        """The one column of the best tier that has any; two are an error."""
        if role not in self.found:
            self.take_only(role, names.matching(among or self.rest, *tiers))

    def take_only(self, role: str, candidates: list[str]) -> None:
        if len(candidates) > 1:
            choice = f"{listed(candidates)} could each be the {role} column"
            raise MatineeError(f"{self.table.name}: {choice}; name one with --{role}-column")
        if candidates:
            self.found[role] = candidates[0]

    def take_first(self, role: str, *tiers: Container[str]) -> None:
        if role not in self.found and (column := names.first(self.rest, *tiers)):
            self.found[role] = column

    def columns(self, keys: Sequence[str], wants_values: bool, wants_times: bool, is_log: bool) -> Columns:
        table, found = self.table, self.found
        self._ids(keys)
        if wants_times:
            self._times()
        basket = self.basket or names.first(self.rest, *names.BASKET)
        if basket is None and names.first(table.columns, {"lineitemname", "lineitemsku"}):
            basket = names.first(self.rest, {"name"})  # Shopify's word for the order's number.
        if basket is not None:
            found["basket"] = basket
        status = names.matching(self.rest, names.STATUS) + names.matching(self.rest, names.VOID_FLAGS)
        if wants_values:
            self._values(status)
        status += names.matching(self.rest, names.OUTCOME)  # Unless it holds the events or the ratings.
        title = find(table, self.options.title_column) or names.first(self.rest, *names.TITLE[:2])
        title = title or short_description(table, self.rest)
        status = [one for one in status if is_log and one in self.rest]
        return Columns(value=found.pop("rating", None), title=title, status=tuple(status), **found)

    def _ids(self, keys: Sequence[str]) -> None:
        table = self.table
        # Of `asin` and `parent_asin`, the one that the catalog has is meant.
        ids = [one for one in self.rest if names.first([one], *names.ITEM[:5])]
        joining = {names.plain(key) for key in keys}
        if "id" not in joining and len(shared := [one for one in ids if names.plain(one) in joining]) == 1:
            self.found.setdefault("item", shared[0])
        for role, tiers in (("user", names.USER), ("item", names.ITEM)):
            # GA4 has an empty `user_id` beside its own id for each visitor, and Shopify an empty SKU beside the name.
            candidates = [one for one in [*self.rest, self.basket] if one and names.first([one], *tiers)]
            filled = [one for one in candidates if 10 * len(present(table, one)) >= len(table.head)]
            self.take(role, *tiers, among=filled or candidates)
            if role not in self.found:
                advice = f", or {PIVOT_ADVICE}" if len(table.columns) > 2 else ""
                among = listed(table.columns)
                raise MatineeError(
                    f"{table.name}: no {role} column among {among}; name it with --{role}-column{advice}"
                )

    def _times(self) -> None:
        """By a usual name, or else the only column that holds dates and is not about the item or the user."""
        dated = [one for one in self.rest if holds_times(self.table, one)]
        # Beside a column of dates, one called `time` or `day` that holds none is a duration or a weekday.
        vague = [one for one in self.rest if dated and one not in dated and names.plain(one) in ("time", "day")]
        if "time" not in self.found:
            usual = names.first([one for one in self.rest if one not in vague], *names.TIME)
            self.take_only("time", [usual] if usual else dated)
        clock = names.first(self.rest, names.CLOCK) if "time" in self.found else None
        if clock and sample(self.table, clock).str.contains(r"^\d\d?:\d\d").all():
            self.found["clock"] = clock

    def _values(self, status: list[str]) -> None:
        table, found, kind = self.table, self.found, self.options.feedback
        if event := _event_column(table, [one for one in self.rest if one not in status], self.options):
            found["event"] = event
        is_given = "rating" in found
        wanted = {"counts": (names.COUNTS, names.AMOUNTS), "thumbs": (names.THUMBS,)}.get(kind or "", ())
        self.take("rating", *wanted, names.STARS, names.THUMBS)
        if kind in (None, "events"):
            self._watch_time(is_given)
        if event:  # Then a quantity is a detail of some events; only a rating, a count or their own value matters.
            self.take("rating", {"count"}, {"eventvalue"}, names.EVENT_VALUES)
        elif "watched" not in found:
            self.take("rating", *names.VALUE, names.OPINION)
        may_be_rated = not event or any(names.plain(one) in RATINGS for one in sample(table, event).unique())
        if may_be_rated and not found.keys() & {"rating", "watched"}:
            rest = [one for one in self.rest if one not in status]
            acts = [one for one in self._acts(rest) if sample(table, one).n_unique() > 1]
            if column := likely_ratings(table, rest, [found["user"], found["item"]]) or next(iter(acts), None):
                fix = "name it with --rating-column, or pass --feedback pairs to leave it out"
                raise MatineeError(f'{table.name}: the column "{column}" may hold ratings; {fix}')

    def _watch_time(self, is_rating_given: bool) -> None:
        found, told = self.found, (names.SHARES, names.WATCHED)
        acts = {names.plain(one) for one in self._acts(self.table.columns) if self._is_long(one)}
        acts -= {"played", "listened"}  # People play a song hundreds of times, so these may be counts.
        if is_rating_given:
            if names.first([found["rating"]], *told, names.BARE_TIMES, acts, {"duration"}):
                found["watched"] = found.pop("rating")
        elif found.keys() & {"rating", "event"} or names.first(self.rest, names.COUNTS, names.VALUES):
            self.take_first("watched", *told)
        else:  # With no other value, a bare name such as `minutes` will do.
            self.take_first("watched", *told, names.BARE_TIMES, names.LENGTH[1] - {"runtime", "length"}, acts)
        if "watched" in found:
            self.take_first("length", *names.LENGTH)

    def _acts(self, columns: list[str]) -> list[str]:
        """Those with a name such as `watched` that say whether or for how long, and not when."""
        return [one for one in names.matching(columns, names.BARE_ACTS) if not holds_times(self.table, one)]

    def _is_long(self, column: str) -> bool:
        """Whether its numbers are too large to be flags, ratings or how often someone watched."""
        numbers = numbers_in(self.table, column)
        return not numbers.has_nulls() and 2 * (numbers > 10).sum() > len(numbers)


def _event_column(table: Table, columns: list[str], options: Options) -> str | None:
    if options.feedback in ("counts", "thumbs") and names.first(columns, *names.VALUE):
        return None
    if options.rating_column is not None and names.first(
        [str(options.rating_column)], names.COUNTS, names.AMOUNTS, names.EVENT
    ):
        return None
    words = {column: sample(table, column).str.to_lowercase() for column in columns}
    if names.first(table.columns, names.STARS):  # Then "Action" with 0 and 1 is a genre.
        words = {column: values for column, values in words.items() if not values.str.contains(r"^\d").any()}
    by_values = (column for column in words if _holds_events(table, column, options))
    return names.first(list(words), names.EVENT) or next(by_values, None)


def _holds_events(table: Table, column: str, options: Options) -> bool:
    words = sample(table, column).str.to_lowercase()
    return 2 * words.is_in(list(with_usual(options.weights, words.unique()))).sum() > len(words)


def _by_order(table: Table, options: Options, found: dict[str, str], basket: str | None) -> Columns:
    """User, item, then a value and a time in either order."""
    rest = [column for column in table.columns if column not in (*found.values(), basket)]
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
    if not is_named and likely_pivot(table):
        advice = f"{PIVOT_ADVICE}, or else --user-column 1 --item-column 2"
        raise MatineeError(f"{table.name} has no header, and its second column looks like ratings too; {advice}")
    times = [column for column in rest if _looks_like_times(sample(table, column))]
    values = [column for column in rest if column not in times]
    if "rating" not in found and values:
        # Beside a column of events, a large number is more likely a category's id.
        found["rating"] = next((one for one in values if _holds_events(table, one, options)), values[0])
        if sample(table, values[0]).cast(pl.Float64, strict=False).abs().le(10).fill_null(False).all():
            found["rating"] = values[0]
        values.remove(found["rating"])
    if not times and len(table.columns) == 4 and "4" in rest:  # The last of four is a time, if only a step count.
        times = values
    if times:
        found.setdefault("time", times[0])
    return Columns(found["user"], found["item"], found.get("rating"), time=found.get("time"))


def _looks_like_times(values: pl.Series) -> bool:
    pattern = r"^\d{9,}|^(19|20)\d{6}$|\d[-/.]\w+[-/.]\d|\d:\d\d|[A-Za-z]{3}.* \d{4}"
    return 2 * values.str.contains(pattern).sum() > len(values)
