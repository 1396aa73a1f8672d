"""The mark of what a model file may hold."""

from dataclasses import fields
from typing import Any, ClassVar


class Stored:
    """A frozen dataclass that is saved field by field, under its class name.

    Fields may hold NumPy arrays, SciPy CSR arrays, Polars frames, JSON scalars, other `Stored` values, and tuples
    or string-keyed dicts of these. An array that several fields share is written once.
    """

    classes: ClassVar[dict[str, type[Any]]] = {}

    tag: ClassVar[str]

    def __init_subclass__(cls, tag: str | None = None) -> None:
        cls.tag = tag or f"{cls.__module__}.{cls.__qualname__}"
        Stored.classes[cls.__name__] = cls

    def __getstate__(self) -> dict[str, Any]:
        """A copy sent to another process leaves the caches behind."""
        return {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]

    def is_sound(self) -> bool:
        """Whether a loaded value's positions and shapes fit together. Kernels check no bounds."""
        return True
