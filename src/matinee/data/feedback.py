"""One notion of liking for every kind of feedback.

Each pair gets a *strength*: 1 or more is a like, -1 or less a dislike, and between them is lukewarm.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from matinee.arrays import Floats, Mask
from matinee.errors import MatineeError
from matinee.stored import Stored

Kind = Literal["stars", "thumbs", "counts", "events", "pairs"]

EVENT_WEIGHTS = {
    "impression": -0.2,
    "skip": -1.0,
    "view": 1.0,
    "click": 2.0,
    "comment": 3.0,
    "share": 4.0,
    "rewatch": 4.0,
    "purchase": 8.0,
}
IMPRESSION = "impression"
UP = ["up", "like", "liked", "true", "t", "yes", "y", "thumbsup", "positive", "👍", "1", "+1"]
DOWN = ["down", "dislike", "disliked", "false", "f", "no", "n", "thumbsdown", "negative", "👎", "0", "-1"]
EARLY_STOP, MOST_OF_IT = 0.2, 0.7  # The shares of an item watched up to which it is a skip, and from which a like.
LEAST_SHARE = 1e-4  # To watch for no time at all is a skip too, and not a pair with no total.
UNRATED = 0.5  # The strength of a film that was watched but not rated.


class Event(NamedTuple):
    """One thing that a person did: gave a `rating` (or a count), or an `event` such as "click"; else a like."""

    item: str
    rating: float | None = None
    event: str | None = None
    timestamp: int | None = None  # Seconds since 1970. Without one, it follows the events before it.


class Entry(NamedTuple):
    """An `Event` in the terms of `Histories`, whose columns these are."""

    position: int
    rating: float
    amount: float
    seen: bool
    name: int = -1  # Where it has one, no number was given: a like stands in as a rating, but is none to quote.
    time: int | None = None


@dataclass(frozen=True)
class Feedback(Stored, tag="feedback"):
    """What a log's numbers mean. Stars run from `low` to `high`; thumbs are 0 and 1.

    The other kinds have a *verdict* where a rating would be: 1 for a like, -1 for a dislike, and 0 for a pair that
    stays on record whatever its total.
    """

    kind: Kind = "pairs"
    low: float = 0.0
    high: float = 1.0
    zero_is_unrated: bool = False
    weights: dict[str, float] = field(default_factory=lambda: dict(EVENT_WEIGHTS))
    # Where a log has watch time, amounts are shares of an item. These are a whole viewing, in the log's unit.
    watch_length: float | None = None  # The usual one.
    lengths: dict[str, float] = field(default_factory=dict, repr=False)  # By item id.

    def length(self, item: str) -> float:
        return self.lengths.get(item, self.watch_length or 1)

    @property
    def is_rated(self) -> bool:
        return self.kind in ("stars", "thumbs")

    @property
    def nets_returns(self) -> bool:
        return self.kind in ("counts", "pairs")

    @property
    def floor(self) -> float:
        """The origin of the scale, from which strengths are measured."""
        return min(self.low, 0)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The names that an event may have. Histories hold positions in this."""
        return tuple(dict.fromkeys([*self.weights, "like", "dislike"]))

    def codes(self, names: Iterable[str]) -> list[int]:
        """The position of each of some events in `names`."""
        codes = []
        for given in names:
            if (name := given.strip().lower()) not in self.names:
                raise MatineeError(f'the event "{given}" has no weight; use {", ".join(self.names)}')
            codes.append(self.names.index(name))
        return codes

    @property
    def scale(self) -> tuple[float, float] | None:
        """The `scale` under which another log's stars mean what these do."""
        return (self.low if self.zero_is_unrated else self.floor, self.high) if self.kind == "stars" else None

    def strength(self, size: int, ratings: Floats | None, amounts: Floats | None, seen: Mask | None) -> Floats:
        """A pair's rating or verdict decides; without one, its summed counts or event weights do."""
        if amounts is None:
            strength = np.full(size, UNRATED if self.is_rated else 1, np.float32)
        else:
            # Ten times the amount adds one, so a binge does not drown the rest.
            magnitude = np.abs(amounts)
            strength = np.sign(amounts) * (np.minimum(magnitude, 1) + np.log10(np.maximum(magnitude, 1)))
            if self.watch_length:
                ramp = 2 * (amounts - EARLY_STOP) / (MOST_OF_IT - EARLY_STOP) - 1
                strength = np.where(
                    (np.abs(amounts) < 1) & (True if seen is None else seen), ramp.clip(-1, 1), strength
                )
            if seen is not None:
                strength = np.where(seen, strength, np.tanh(strength) / 2)  # Impressions never reach a dislike.
            if self.is_rated:
                strength[(amounts == 0) & (True if seen is None else seen)] = UNRATED
        if ratings is not None and self.is_rated:
            np.copyto(strength, self._rating_strength(ratings), where=~np.isnan(ratings))
        elif ratings is not None:
            np.maximum(strength, 1, out=strength, where=ratings > 0)
            np.minimum(strength, -1, out=strength, where=ratings < 0)
        return strength

    def _rating_strength(self, ratings: Floats) -> Floats:
        if self.kind == "thumbs":
            return 2 * ratings - 1
        return (ratings - self.floor) * 5 / (self.high - self.floor) - 3  # 4 of 5 is 1, and 2 of 5 is -1.

    def entry(self, position: int, event: Event) -> Entry:
        """What `event` means, for the item at `position`."""
        meaning = self.interpret(event)
        name = -1 if event.rating is not None else self.names.index((event.event or "like").strip().lower())
        return Entry(position, *meaning, name, event.timestamp)

    def interpret(self, event: Event) -> tuple[float, float, bool]:
        """The rating or verdict (or NaN), the amount, and whether the item was seen, for one event."""
        if event.rating is not None:
            rating = event.rating
            if not self.is_rated:
                if not abs(rating) < 1e30:
                    raise MatineeError(f'the value {rating:g} for "{event.item}" is not a finite count')
                return np.nan, rating, True
            if rating == 0 and self.zero_is_unrated:
                return np.nan, 0, True
            if self.kind == "thumbs" and rating == -1:
                return 0, 0, True
            if not min(self.low, 0.5) <= rating <= self.high:  # Half a star is welcome on a scale from 1.
                scale = f"{self.low:g} to {self.high:g}"
                raise MatineeError(f'the rating {rating:g} for "{event.item}" is outside the scale, {scale}')
            return rating, 0, True
        name = "like" if event.event is None else event.event.strip().lower()
        if name in self.weights:
            # A skip lowers a total as a return does, but its pair must stay, or it would be recommended again.
            is_skip = self.nets_returns and self.weights[name] < 0 and name != IMPRESSION
            return 0 if is_skip else np.nan, self.weights[name], name != IMPRESSION
        if name in ("like", "dislike"):
            if self.is_rated:
                return (self.high if name == "like" else self.low), 0, True
            return (1, 1, True) if name == "like" else (-1, -1, True)
        raise MatineeError(f'the event "{event.event}" has no weight; use like, dislike, {", ".join(self.weights)}')
