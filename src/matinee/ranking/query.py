"""Who asks and what is allowed, in positions. Every front end builds this and hands it to the one `Ranker`."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

from matinee.arrays import Floats, Ints, Mask
from matinee.data.histories import Histories
from matinee.errors import MatineeError, check_whole
from matinee.ranking.lists import Lists


class Interest(NamedTuple):
    items: Mask
    wording: str


class Topic(NamedTuple):
    """What a list is to be about."""

    match: Floats  # Shape (items,): how well each item fits. One at 0 or below is not listed.
    reasons: Callable[[Ints], list[str]]
    is_described: bool = False  # Whoever asks for "james bond" wants a list that one series fills.


@dataclass(frozen=True, eq=False)
class Query:
    """One list for each row of `histories`: the `n` places that follow the first `offset`."""

    histories: Histories
    n: int = 10
    allowed: Mask | None = None  # Shape (items,). None allows what the ranker offers.
    offset: int = 0
    include_seen: bool = False
    only_seen: bool = False
    hide: tuple[int, ...] = ()  # Only events of these names count as seen; see `Feedback.codes`.
    cart: tuple[int, ...] | None = None
    interests: tuple[Interest, ...] = ()
    about: Topic | None = None
    diversity: float = 0.0
    novelty: float = 0.0
    why: bool = False
    adjust: Callable[[Lists], Lists] | None = None  # Has the last word on one person's list, before it is paged.
    spare: int = 0  # How many places beyond the page `adjust` is given.

    def __post_init__(self) -> None:
        object.__setattr__(self, "n", checked_length(self.n, self.histories.n_items))
        if (self.offset, self.diversity, self.novelty) != (0, 0, 0):
            check_whole("offset", self.offset, 0)
            check_share("diversity", self.diversity)
            check_share("novelty", self.novelty)
        if self.only_seen and self.cart is not None:
            raise MatineeError("ask for either only_seen or a cart, not both")

    def of(self, histories: Histories) -> "Query":
        """The same question for other people."""
        return self.changed(histories=histories)

    def changed(self, **changes: Any) -> "Query":
        """As `dataclasses.replace`, but quicker, since nothing is checked again."""
        vars(copy := object.__new__(Query)).update(vars(self), **changes)
        return copy

    @property
    def depth(self) -> int:
        """How many places must be ranked."""
        return min(int(self.offset) + self.n + self.spare, self.histories.n_items)

    @property
    def is_reranked(self) -> bool:
        return bool(self.diversity or self.novelty or self.interests or self.about)


def checked_length(n: int, available: int) -> int:
    check_whole("n", n, 1)
    return max(1, min(int(n), available))


def check_share(name: str, value: float) -> None:
    if not isinstance(value, float | Real) or not 0 <= value <= 1:
        raise MatineeError(f"{name} must be a number from 0 to 1, not {value!r}")
