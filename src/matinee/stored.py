"""The mark of what a model file may hold."""

from dataclasses import fields
from typing import Any, ClassVar


class Stored:
    """A frozen dataclass that is saved field by field, under its tag: `class Links(Stored, tag="links")`.

    Fields may hold NumPy arrays, SciPy CSR arrays, Polars frames, JSON scalars, other `Stored` values, and tuples
    or string-keyed dicts of these. An array, frame or `Stored` value that several fields share is written once.

    The tag defaults to the class's name. Outside Matinee it follows the name of the class's module, so it can never
    be taken for a built-in one.
    """

    classes: ClassVar[dict[str, type[Any]]] = {}  # By tag.

    tag: ClassVar[str]

    def __init_subclass__(cls, tag: str | None = None) -> None:
        own = tag or cls.__qualname__
        cls.tag = own if is_built_in(cls) else f"{cls.__module__}.{own}"
        Stored.classes[cls.tag] = cls

    def __getstate__(self) -> dict[str, Any]:
        """A copy sent to another process leaves the caches behind."""
        return Stored.to_store(self)

    def to_store(self) -> dict[str, Any]:
        """The fields as a model file holds them, and as the class gets them back."""
        return {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]

    def is_sound(self) -> bool:
        """Whether a loaded value's positions and shapes fit together. Kernels check no bounds."""
        return True


def is_built_in(cls: type) -> bool:
    return cls.__module__.startswith("matinee.")
