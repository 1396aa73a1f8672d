"""How every kernel is compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

F = TypeVar("F", bound=Callable[..., Any])

# Full fastmath would assume away the NaN of a missing rating and the -inf of a barred item.
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy"}


def kernel(function: F) -> F:
    """Compile on first call and keep the machine code on disk. The GIL is released while it runs."""
    try:
        return cast(F, njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # No cache folder is writable.
        return cast(F, njit(**_OPTIONS)(function))


def inline(function: F) -> F:
    """Compile a helper into the kernels that call it."""
    return cast(F, njit(inline="always", **_OPTIONS)(function))
