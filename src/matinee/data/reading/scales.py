"""What a log's numbers are: stars on which scale, thumbs or counts. The column's name speaks first, then its values."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn

import numpy as np
import polars as pl

from matinee import progress
from matinee.arrays import Floats, Ints, Mask
from matinee.data.feedback import Feedback, Kind
from matinee.kernels import parallel

BLOCK = 1 << 18
USUAL_TOPS = (1, 5, 10, 20, 100)
MISSING_MARKS = (99, 999, 9999, -99, -999, -9999, 9, -9)
Refuse = Callable[[float, str], NoReturn]  # Raises an error at the first row that holds the value.


@dataclass(frozen=True)
class Tally:
    """The distinct values in rising order, and how many rows hold each."""

    values: Floats
    counts: Ints

    @classmethod
    def of(cls, columns: list[pl.Series]) -> "Tally":
        """Nulls are left out."""
        column = pl.concat(columns).drop_nulls().to_numpy()
        blocks = parallel.blocks(len(column), BLOCK) or [slice(0)]
        parts = parallel.run(lambda block: np.unique(column[block], return_counts=True), blocks)
        found, counts = map(np.concatenate, zip(*parts, strict=True))
        values, places = np.unique(found, return_inverse=True)
        return cls(values, np.bincount(places, counts).astype(np.int64))

    @property
    def size(self) -> int:
        return int(self.counts.sum())

    @property
    def low(self) -> float:
        return float(self.values[0])

    @property
    def high(self) -> float:
        return float(self.values[-1])

    def share(self, marked: Mask) -> float:
        return float(self.counts[marked].sum() / self.size)

    def within(self, *allowed: float) -> bool:
        return bool(np.isin(self.values, allowed).all())

    def without(self, value: float | None) -> "Tally":
        return Tally(self.values[kept := self.values != value], self.counts[kept])

    def missing_mark(self) -> float | None:
        """A value such as 99 that many rows hold, far beyond all the others."""
        for mark in MISSING_MARKS:
            others = self.without(mark)
            if self.size - others.size >= max(3, self.size / 50) and others.size:
                # A 9 could be a rating out of 10, unless many others keep to a shorter scale, with no 8 and no 10.
                top = 7 if others.size >= 200 else 5 if others.size >= 20 else 0
                if abs(mark) > 9 and abs(mark) > 3 * max(others.high, -others.low):
                    return mark
                is_unbroken = np.isin(np.arange(1, min(others.high, top)), others.values).all()  # Not 1, 3, 5, 7, 9.
                if abs(mark) == 9 and 0 <= others.low < others.high <= top and is_unbroken:
                    return mark
        return None

    def unrated_mark(self) -> float | None:
        """The value that stands for "seen but not rated": 0 or -1 beside a scale that starts at 1, or one far off."""
        if (mark := self.missing_mark()) is not None:
            return mark
        if len(self.values) < 2 or self.values[1] < 1 or self.high == 1:
            return None
        if self.low == 0 and self.share(self.values == 0) > 0.5:
            return 0
        return -1 if self.low == -1 and self.high >= 5 else None


def kind_of(tally: Tally, named_as: Kind | None, refuse: Refuse) -> Kind:
    if named_as == "counts":
        return "counts"
    if tally.missing_mark() not in (None, 9):  # A 9 may as well be a count or a weight.
        return "stars"
    if tally.within(1):
        return "thumbs" if named_as == "thumbs" else "pairs"
    if tally.within(0, 1) or tally.within(-1, 1):
        return "thumbs"
    if named_as == "thumbs":
        refuse(tally.high if tally.high > 1 else tally.low, "is no thumb; pass --scale LOW..HIGH or --feedback counts")
    return named_as or _kind_by_values(tally, refuse)


def _kind_by_values(tally: Tally, refuse: Refuse) -> Kind:
    """Stars are few, small and lean high. Counts start at 1, its commonest value, and trail off."""
    values, reach = tally.values, max(tally.high, -tally.low)
    if tally.low < 0 and reach <= 10 and tally.share(values == 1) < 0.4:
        return "stars"
    on_grid = tally.share(values * 2 % 1 == 0) > 0.99
    ones, twos, threes = (tally.share(values == count) for count in (1, 2, 3))
    trails_off = tally.size >= 20 and ones >= 0.3 and ones > twos > threes and tally.share(values > 3) < ones
    if on_grid and not trails_off and tally.share(np.abs(values) <= 10) >= 0.9:
        return "stars"  # A stray value among them is refused when the scale is found.
    if reach <= 10:
        looks = "are mostly 1 and trail off" if on_grid else "follow no scale of stars"
        progress.warn(f"the values {looks}, so they are read as counts; if they are ratings, pass --feedback stars")
    elif reach <= 100 and tally.share(values <= reach / 4) <= 0.5:
        refuse(tally.high, "may be a score or a count; pass --feedback stars or --feedback counts")
    return "counts"


def usual_top(tally: Tally) -> float:
    """The top of the scale that the values suggest, or infinity."""
    reach = max(tally.high, -tally.low)
    # A large log in which many chose the highest value has shown its whole scale, though it be 4 or 7.
    if tally.size >= 1000 and reach % 1 == 0 and 1 < reach < 9 and tally.share(tally.values == reach) >= 0.05:
        return reach
    return next((top for top in USUAL_TOPS if reach <= top), np.inf)


def stars(tally: Tally, scale: tuple[float, float] | None, refuse: Refuse) -> tuple[Feedback, float | None]:
    """The scale, and the value that marks an unrated row."""
    if scale is not None:
        low, high = scale
        mark = tally.low if tally.low in (0, -1) and tally.low < low else tally.missing_mark()
        mark = None if mark is not None and low <= mark <= high else mark
        for value in tally.without(mark).values[[0, -1]] if tally.without(mark).size else ():
            if not np.float32(low) <= value <= np.float32(high):
                refuse(value, f"is outside the scale, {low:g} to {high:g}; correct it, or change --scale")
        return Feedback("stars", low, high, zero_is_unrated=mark == 0), mark

    tally = tally.without(mark := tally.unrated_mark())
    high, values = usual_top(tally), tally.values
    if high == np.inf:
        fix = "is beyond every usual scale; correct it, or pass --feedback counts, or --scale LOW..HIGH"
        refuse(tally.high if tally.high > -tally.low else tally.low, fix)
    # One slip such as 55 must not stretch the scale, and so turn every other rating into a dislike.
    for top in (5, 10, 20):
        if top < high and tally.share(np.abs(values) <= top) >= 0.9:
            fix = f"is beyond the {top} that the others keep to; correct it, or pass --scale or --feedback counts"
            refuse(values[np.abs(values) > top][-1], fix)
    if tally.low < 0:
        if tally.share(values < 0) < 0.04 or (tally.low > -high / 4 and tally.size >= 20):
            refuse(tally.low, "is below the scale that the others keep to; correct it, or pass --scale LOW..HIGH")
        low = -high
    elif tally.low < 0.5 or high == 1 or high > 10:
        low = 0
    else:
        low = 0.5 if tally.low < 1 or (high <= 5 and (values % 1).any()) else 1
    return Feedback("stars", float(low), float(high), zero_is_unrated=mark == 0), mark
