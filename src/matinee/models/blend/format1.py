"""Converting the parts of a Blend that was saved in format 1."""

from collections.abc import Callable
from typing import Any

UPGRADES: dict[str, Callable[..., Any]] = {}  # By the name of the old class; called with its fields as keywords.
