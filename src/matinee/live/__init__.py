"""A model with its event store applied, as the server and every command use it."""

from matinee.live.commands import applied
from matinee.live.finding import find_store
from matinee.live.model import Erased, LiveModel, Person, Receipt

__all__ = ["Erased", "LiveModel", "Person", "Receipt", "applied", "find_store"]
