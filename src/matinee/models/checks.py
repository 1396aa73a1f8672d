"""Checking what the scorers of other packages return, before it reaches a kernel that checks no bounds."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from matinee.arrays import Floats
from matinee.errors import MatineeError
from matinee.stored import is_built_in

Shape = tuple[int, ...]

# For each method: its result's axes in words, and its shape given the arguments.
SHAPES: dict[str, tuple[str, Callable[..., Shape]]] = {
    "score": ("(histories, items)", lambda histories: (len(histories), histories.n_items)),
    "profile": ("(entries,)", lambda histories: (len(histories.items),)),
    "contributions": ("(items, entries)", lambda history, items: (len(items), len(history.items))),
}


def guard(cls: type) -> None:
    """Make the methods that were written outside Matinee, in place of its own, check their results."""
    for name in SHAPES:
        is_ours = any(name in vars(base) for base in cls.__mro__ if is_built_in(base))
        if is_ours and not (method := getattr(cls, name)).__module__.startswith("matinee."):
            setattr(cls, name, _checking(method, name))


def _checking(method: Callable[..., Any], name: str) -> Callable[..., Floats]:
    @wraps(method, assigned=("__name__", "__qualname__", "__doc__"))  # Its module says that it is checked already.
    def checked(self: Any, *arguments: Any, **named: Any) -> Floats:
        axes, shape = SHAPES[name][0], SHAPES[name][1](*arguments, *named.values())
        result, place = method(self, *arguments, **named), f"{type(self).__name__}.{name}"
        try:
            table = np.array(result.toarray() if hasattr(result, "toarray") else result, np.float32, order="C")
        except (TypeError, ValueError):
            raise MatineeError(f"{place} must return an array of numbers, not a {type(result).__name__}") from None
        if table.shape != shape:
            raise MatineeError(f"{place} returned the shape {table.shape}; it must be {axes}, here {shape}")
        if not table.max(initial=0) < np.inf:
            raise MatineeError(f"{place} returned NaN or infinity; give 0 where there is no evidence")
        return table

    return checked
