"""The decorators that make kernels. Numba takes a third of a second to start, so it is imported when first needed."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, update_wrapper
from importlib import import_module
from typing import Any, ClassVar, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


def _compiling() -> Any:
    return import_module("matinee.kernels.compiling")


class Deferred:
    """Stands for one of Numba's functions, in Python and in other kernels, and makes it on first use."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make = make

    @cached_property
    def made(self) -> Any:
        return self._make()

    @cached_property
    def _numba_type_(self) -> Any:
        return _compiling().type_of(self.made)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.made, name)


class Kernel(Deferred):
    uses_snapshots: ClassVar[bool] = False

    def __init__(self, function: Callable[..., Any], inline: bool = False) -> None:
        super().__init__(lambda: _compiling().dispatcher(function, inline))
        update_wrapper(self, function)
        self.function = function

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if not self.uses_snapshots or keywords:
            return self.made(*arguments, **keywords)
        from matinee.kernels.snapshots import snapshot_of

        snapshot = snapshot_of(self.function, arguments)
        if "numba" not in sys.modules and snapshot.code:
            return snapshot.code(*arguments)
        result = self.made(*arguments)
        snapshot.keep(lambda: _compiling().machine_code(self.made, arguments))
        return result

    def __reduce__(self) -> str:
        return self.function.__qualname__


def kernel(function: F) -> F:
    """Compile on first call and keep the machine code on disk. The GIL is released while it runs."""
    return cast(F, Kernel(function))


def inline(function: F) -> F:
    """Compile a helper into the kernels that call it."""
    return cast(F, Kernel(function, inline=True))


@contextmanager
def from_snapshots() -> Iterator[None]:
    """For a short command: run kernels without Numba where an earlier run left their snapshots. Calls cost more."""
    Kernel.uses_snapshots = True
    try:
        yield
    finally:
        Kernel.uses_snapshots = False
