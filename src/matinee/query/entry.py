"""Goes once its importers take `Entry` from `data.feedback`."""

from matinee.data.feedback import Entry

__all__ = ["Entry"]
