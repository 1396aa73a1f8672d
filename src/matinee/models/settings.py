"""A setting is declared once; validation, `--set`, tuning and the reference all read that declaration."""

import math
import numbers
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any, Literal, get_args, get_origin, get_type_hints

from matinee.errors import MatineeError


@dataclass(frozen=True)
class Range:
    """The numbers that tuning tries."""

    low: float
    high: float
    log: bool = False


def log_range(low: float, high: float) -> Range:
    return Range(low, high, log=True)


Search = Range | tuple[Any, ...] | None


def setting(default: Any, *, help: str, search: Search = None, low: float = 0, high: float = 1e12) -> Any:
    """Declare a dataclass field. Its annotation gives the type and any named choices; numbers lie in [low, high]."""
    return field(default=default, metadata={"help": help, "search": search, "low": low, "high": high})


@dataclass(frozen=True)
class Setting:
    name: str
    default: Any
    number: type[int] | type[float] | None
    words: dict[str, Any]  # The values that go by a name: choices, "true" and "false", or "none".
    help: str
    search: Search
    low: float
    high: float

    @property
    def allowed(self) -> str:
        options = list(self.words)
        if self.number:
            span = f"from {self.low:g} to {self.high:g}" if self.high < 1e12 else f"from {self.low:g} up"
            kind = "a whole number" if self.number is int else "a number"
            options.insert(0, kind if self.low <= -1e12 else f"{kind} {span}")
        return " or ".join(filter(None, [", ".join(options[:-1]), options[-1]]))

    def accept(self, value: Any) -> Any:
        """The value in its declared type, given as such or as text."""
        if (word := str(value).strip().lower().replace("_", "-")) in self.words:
            return self.words[word]
        if self.number and isinstance(value, str | numbers.Real) and not isinstance(value, bool):
            try:
                number = float(value)
            except ValueError:
                number = math.nan
            if self.low <= number <= self.high and number == self.number(number):
                return self.number(number)
        raise MatineeError(f"{self.name} must be {self.allowed}, not {value!r}")


@cache
def settings_of(model: type[Any]) -> dict[str, Setting]:
    hints, declared = get_type_hints(model), {}
    for entry in fields(model):
        hint = hints[entry.name]
        options = (hint,) if get_origin(hint) in (None, Literal) else get_args(hint)
        values = [value for option in options if get_origin(option) is Literal for value in get_args(option)]
        values += [True, False] * (bool in options) + [None] * (type(None) in options)
        number = next((kind for kind in (float, int) if kind in options), None)
        words = {str(value).lower().replace("_", "-"): value for value in values}
        declared[entry.name] = Setting(entry.name, entry.default, number, words, **entry.metadata)
    return declared
