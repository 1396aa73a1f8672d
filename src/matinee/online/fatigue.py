"""Impression discounting (Lee et al. 2014): what a user is shown and ignores sinks, and comes back as that fades."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from pydantic_core import from_json, to_json

from matinee.arrays import Ints

HALF_LIFE_HOURS = 72
FREE_IMPRESSIONS = 3  # An item may be overlooked this often before it sinks.
DROP = 1.5  # Places, for the first impression beyond those.
NOTICED = 25  # Only so many of a list's first items count as shown.
REMEMBERED = 100  # Items a user, the most recently shown.


def faded(then: float, now: float) -> float:
    """What is left of one impression. It fades by the hour, not continuously, so that the pages of a list agree."""
    return float(2 ** (min(then // 3600 - now // 3600, 0) / HALF_LIFE_HOURS))


@dataclass
class Impressions:
    """How often one user was shown each item in logged lists.

    The list that they are looking at, with its later pages, is `open`. It counts as ignored only once they ask for a
    first page again, so that paging through it does not reorder it.
    """

    time: float = 0  # That of the latest list. `counts` have faded up to then.
    counts: dict[str, float] = field(default_factory=dict)  # The least recently shown first.
    open: list[str] = field(default_factory=list)

    @classmethod
    def loads(cls, text: str | None) -> Self:
        return cls(*from_json(text)) if text else cls()

    def dumps(self) -> str:
        return to_json([self.time, self.counts, self.open]).decode()

    def close(self) -> None:
        """Count the open list as ignored."""
        counts = self.counts
        for item in self.open:
            counts[item] = counts.pop(item, 0) + 1
        while len(counts) > REMEMBERED:
            del counts[next(iter(counts))]
        self.open = []

    def fade(self, now: float) -> None:
        if (left := faded(self.time, now)) < 1:
            self.counts = {item: round(count * left, 2) for item, count in self.counts.items()}
        self.time = max(self.time, now)

    def add(self, items: Sequence[str], now: float, *, is_first_page: bool) -> None:
        if is_first_page:
            self.close()
        self.fade(now)
        if items:
            self.open = list(dict.fromkeys([*self.open, *items[:NOTICED]]))[:REMEMBERED]


def sunk(items: Ints, ignored: Mapping[int, float]) -> Ints:
    """The order of a ranked list once each `ignored` item has dropped by the square of its excess impressions.

    Places mean the same for every model, which scores do not. The first n of the result are exact if the list is
    longer than n by the number of `ignored` items.
    """
    excess = np.array([ignored.get(item, FREE_IMPRESSIONS) for item in items.tolist()], float) - FREE_IMPRESSIONS
    order: Ints = (np.arange(len(items)) + DROP * excess * excess).argsort(kind="stable")
    return order
