"""The library reports here, and a front end that wants to show it listens."""

import logging
import warnings
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TypeVar

from matinee.errors import MatineeWarning

T = TypeVar("T")


class Listener:
    """What happens when no front end listens: no bars, notes to `logging`, and Python warnings."""

    def track(self, steps: Iterable[T], label: str, total: int | None) -> Iterable[T]:
        return steps

    def note(self, text: str) -> None:
        logging.getLogger("matinee").info(text)

    def warn(self, text: str) -> None:
        warnings.warn(text, MatineeWarning, stacklevel=_first_frame_outside())


class Collector(Listener):
    """Keeps the warnings, for a caller that passes them on in its own way."""

    def __init__(self) -> None:
        self.warnings: list[str] = []

    def warn(self, text: str) -> None:
        self.warnings.append(text)


def _first_frame_outside() -> int:
    import inspect

    package, level, frame = str(Path(__file__).parent), 0, inspect.currentframe()
    while frame and frame.f_code.co_filename.startswith(package):
        level, frame = level + 1, frame.f_back
    return level


_listener = ContextVar("listener", default=Listener())  # noqa: B039  It holds no state.


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def track(steps: Iterable[T], label: str | None, total: int | None = None) -> Iterable[T]:
    """Pass `steps` through, counting them as they finish if they have a label."""
    if label is None:
        return steps
    return _listener.get().track(steps, label, len(steps) if isinstance(steps, Sized) else total)


def note(text: str) -> None:
    """Say what was done, such as which film a title was taken for."""
    _listener.get().note(text)


def warn(text: str) -> None:
    """Say what was left out."""
    _listener.get().warn(text)
