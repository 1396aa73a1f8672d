"""The event store: what servers were told after a fit, in SQLite or PostgreSQL."""

from matinee.events.opening import Location, open_store
from matinee.events.store import EventStore
from matinee.events.urls import is_url, shown_location, shown_url, without_password

__all__ = ["EventStore", "Location", "is_url", "open_store", "shown_location", "shown_url", "without_password"]
