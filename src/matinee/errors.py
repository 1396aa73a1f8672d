"""The failures that users are meant to see."""

from numbers import Integral
from typing import Any


class MatineeError(Exception):
    """Bad input or an impossible request. The message is one line that names the place and the fix."""


class NotFoundError(MatineeError):
    """No item or user goes by the given name."""


class StorageError(MatineeError):
    """Storage refused, as on a full disk. The request itself was fine and may be tried again."""


class MatineeWarning(UserWarning):
    """Part of a request was left out, such as a title in a history that matches no film."""


def check_whole(name: str, value: Any, low: int, high: int | None = None) -> None:
    is_whole = isinstance(value, int | Integral) and not isinstance(value, bool)
    if not is_whole or value < low or (high is not None and value > high):
        span = f"from {low} up" if high is None else f"from {low} to {high:,}"
        raise MatineeError(f"{name} must be a whole number {span}, not {value!r}")
