"""What goes into an event store, and what comes out."""

from typing import Any, NamedTuple

SECOND = 1_000_000  # In the microseconds that a `seq` counts.
FOREVER = 2**63 - 1
PRESENCE = ""  # The column of an `ItemChange` whose value says whether the item is on offer at all.


class Record(NamedTuple):
    """An event to store: a `rating` (or a count), or an `event` such as "click"."""

    user: str
    item: str
    rating: float | None = None
    event: str | None = None
    timestamp: Any = None  # The store takes whole seconds since 1970, and None for now.
    id: str | None = None
    scale: str | None = None  # Of the rating; see `scales`.
    basket: str | None = None
    list_id: str | None = None


class StoredEvent(NamedTuple):
    """With neither `rating` nor `event` it is a retraction, which takes back all that came before on its item."""

    seq: int
    item: str
    rating: float | None
    event: str | None
    timestamp: int
    scale: str | None
    basket: str | None


class Span(NamedTuple):
    """What was done under one user id after `since` and up to `until`. A merge or an erasure ends a span."""

    user: str
    since: int
    until: int


class ItemChange(NamedTuple):
    """The latest value given for one column of one item."""

    item: str
    column: str
    value: Any
    base: str | None = None  # A digest of the catalog file's value when this was given; None if that is not known.
    is_outdated: bool = False  # A newer catalog file has changed the value since.
    seq: int = 0


class LoggedList(NamedTuple):
    id: str
    time: float  # Seconds since 1970.
    user: str | None
    placement: str
    model: str
    split: str | None  # The A/B test in which the model was drawn.
    items: list[str]


class Versions(NamedTuple):
    """All that a request needs to read."""

    items: int  # The `seq` of the last change to items.
    users: dict[str, int]  # The `seq` of each user's last change, where there is one.
    shown: dict[str, str]  # What `add_lists` keeps of the lists that each user was shown.
