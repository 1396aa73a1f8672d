"""One event of a given history, with its item found and its value interpreted."""

from typing import NamedTuple


class Entry(NamedTuple):
    position: int
    rating: float
    amount: float
    seen: bool
    is_event: bool = False  # No number was given. A like stands in as a rating, which a reason must not quote as one.
    time: int | None = None  # Seconds since 1970. None is after everything else.
