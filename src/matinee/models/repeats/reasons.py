"""Why a repeat or a companion is listed, in words that the log bears out."""

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.data.catalog import Catalog
from matinee.data.histories import Histories
from matinee.data.timelines import choices, steps_of
from matinee.kernels.evidence import SOURCES
from matinee.kernels.sequences import WITH
from matinee.models.repeats.tables import STATS, Tables

DAY = 86_400
UNITS = (("year", 365), ("month", 30.4), ("week", 7), ("day", 1))
NUMBERS = ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
LIFT = 2  # Two items go together if one makes the other at least this many times as likely.


def habits(history: Histories, items: Ints, *, are_orders: bool) -> list[str | None]:
    """For each item of the person's own, how they have used it. Where purchases are named, they speak first."""
    events, said = choices(history), list[str | None]()
    steps, names = steps_of(events).steps, history.feedback.names
    is_bought = np.full(len(steps), are_orders)
    if events.names is not None and "purchase" in names:
        is_bought = np.where(events.names < 0, is_bought, events.names == names.index("purchase"))
    for item in items.tolist():
        own = events.items == item
        bought = bool((own & is_bought).any())
        at = np.flatnonzero(own & is_bought if bought else own)
        at = at[np.unique(steps[at], return_index=True)[1]]
        said.append(_habit(len(at), None if events.times is None else events.times[at], bought) if len(at) else None)
    return said


def _habit(count: int, times: Ints | None, bought: bool) -> str:
    if times is not None and count > 2:
        days = np.diff(times) / DAY
        usual = float(np.median(days))
        # A rhythm is claimed only where two gaps in three lie within a factor of two of it.
        if usual >= 0.75 and 3 * np.count_nonzero((days >= usual / 2) & (days <= 2 * usual)) >= 2 * len(days):
            return f"you {'buy' if bought else 'come back to'} this about every {_span(usual)}"
    how_often = "before" if count == 1 else "twice" if count == 2 else f"{count:,} times"
    return f"you {'bought' if bought else 'chose'} this {how_often}"


def _span(days: float) -> str:
    """As in "week", "two weeks" or "ten days": the largest unit that is off by no more than a sixth."""
    for unit, length in UNITS:
        count = max(round(days / length), 1)
        if abs(count * length - days) <= days / 6 or unit == "day":
            break
    return unit if count == 1 else f"{NUMBERS[count - 2] if count - 2 < len(NUMBERS) else count} {unit}s"


def linked(tables: Tables, history: Histories, items: Ints) -> Floats:
    """Shape (items, entries): the strength of each of the latest entries' link to each item, fading with age."""
    causes, latest = np.zeros((len(items), len(history.items)), np.float32), history.items[-SOURCES:]
    causes[:, -len(latest) :] = tables.between(latest, items).sum(axis=2) / np.sqrt(np.arange(len(latest), 0, -1))
    return causes


def partners(tables: Tables, cart: Ints, items: Ints, catalog: Catalog, *, are_orders: bool) -> list[str | None]:
    """The item of the cart that each of `items` most often shares a basket with, where that is more than chance."""
    together = tables.between(cart, items)[:, :, WITH]
    by_chance = tables.stats[np.minimum(items, len(tables.stats) - 1), STATS.index("in_baskets")]
    verb = f"often {'bought' if are_orders else 'chosen'} with"
    return strongest(np.where(together >= LIFT * by_chance[:, None], together, 0), cart, catalog, verb)


def trends(tables: Tables, items: Ints) -> list[str | None]:
    return ["popular lately" if item in tables.index.trending else None for item in items]


def strongest(strengths: Floats, sources: Ints, catalog: Catalog, verb: str) -> list[str | None]:
    """For each row of `strengths`, of shape (items, sources), the name of its strongest source if that is positive."""
    return [f"{verb} {catalog.name_of(sources[row.argmax()])}" if row.max(initial=0) > 0 else None for row in strengths]
