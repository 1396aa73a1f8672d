"""A model with its event store applied, as the server and every command use it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from matinee.live.commands import applied
from matinee.live.finding import find_store

if TYPE_CHECKING:
    from matinee.live.model import Erased, LiveModel, Person, Receipt

__all__ = ["Erased", "LiveModel", "Person", "Receipt", "applied", "find_store"]


def __getattr__(name: str) -> Any:
    """A command that finds no store starts sooner without its code."""
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module("matinee.live.model"), name)
