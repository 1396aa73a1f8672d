"""The choices that a user may make about how a log is read."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, get_args

from matinee.data.feedback import EVENT_WEIGHTS, Kind
from matinee.errors import MatineeError


@dataclass(frozen=True)
class Options:
    """The options of `read`, checked. None means that the file is to settle it."""

    user_column: str | int | None = None
    item_column: str | int | None = None
    rating_column: str | int | None = None
    time_column: str | int | None = None
    time_format: str | None = None
    feedback: Kind | None = None
    scale: tuple[float, float] | None = None
    weights: dict[str, float] = field(default_factory=lambda: dict(EVENT_WEIGHTS))
    decimal: str | None = None
    pivot: bool = False
    basket_column: str | int | None = None
    title_column: str | int | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.feedback not in (None, *get_args(Kind)):
            raise MatineeError(f'--feedback takes {", ".join(get_args(Kind))}, not "{self.feedback}"')
        if self.decimal not in (None, ".", ","):
            raise MatineeError(f'--decimal takes "." or ",", not "{self.decimal}"')
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise MatineeError(f'--encoding takes a name such as windows-1251, not "{self.encoding}"') from None
        if self.scale and self.feedback not in (None, "stars"):
            raise MatineeError(f"--scale is for stars, not {self.feedback}; leave out one of --scale and --feedback")

    @property
    def names(self) -> list[str]:
        """The column names that were given, by which a header can be recognized."""
        given = (
            self.user_column,
            self.item_column,
            self.rating_column,
            self.time_column,
            self.basket_column,
            self.title_column,
        )
        return [name for name in given if isinstance(name, str) and not name.isdecimal() and name != "none"]


def _finite(value: Any) -> float | None:
    try:
        return number if abs(number := float(value)) < 1e30 else None
    except (TypeError, ValueError):
        return None


def parse_weights(given: Mapping[str, float] | Iterable[str] | None) -> dict[str, float]:
    """The usual event weights, with those given as a mapping or as "share=5" texts."""
    if not isinstance(given, Mapping):
        given = dict(text.partition("=")[::2] for text in ([given] if isinstance(given, str) else given or []))
    weights = dict(EVENT_WEIGHTS)
    for name, text in given.items():
        if (weight := _finite(text)) is None or not name.strip():
            raise MatineeError(f'--weight takes an event and a number, such as share=5, not "{name}={text}"')
        weights[name.strip().lower()] = weight
    return weights


def parse_scale(given: str | tuple[float, float] | None) -> tuple[float, float] | None:
    """The lowest and highest rating, from a pair or a text such as "1..7"."""
    if given is None:
        return None
    ends = [_finite(end) for end in (re.split(r"\.\.|to|(?<=\d)-|[,:]", given) if isinstance(given, str) else given)]
    low, high = (math.nan if end is None else end for end in (ends if len(ends) == 2 else (None, None)))
    if not (low < high and high > 0):
        raise MatineeError(f'--scale takes the lowest and the highest rating, such as 1..7, not "{given}"')
    return low, high
