"""How every kernel is compiled, and where its machine code is kept."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import caching
from numba.core.runtime import rtsys

F = TypeVar("F", bound=Callable[..., Any])

# Full fastmath would assume away the NaN of a missing rating and the -inf of a barred item.
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy"}


def _only_if_read_only(locator: Any) -> None:
    if not os.path.isdir(folder := locator.get_cache_path()) or os.access(folder, os.W_OK):  # noqa: PTH112
        raise OSError(folder)


class _ReadOnlyPlaces(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = tuple(
        type(place.__name__, (place,), {"ensure_cache_path": _only_if_read_only})
        for place in (caching.UserProvidedCacheLocator, caching.InTreeCacheLocator, caching.UserWideCacheLocator)
    )


class _ReadOnlyCache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _ReadOnlyPlaces

    def save_overload(self, signature: Any, code: Any) -> None:
        pass


class _Caches(caching.NullCache):  # type: ignore[misc]
    """Numba's `cache=True` passes over a folder that it cannot write, such as one filled when an image was built."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @cached_property
    def _found(self) -> list[Any]:
        found = []
        for kind in (caching.FunctionCache, _ReadOnlyCache):
            with suppress(RuntimeError):  # There is no such folder.
                found.append(kind(self._function))
        return found

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's own `load_overload` first imports all that compiling needs, where loading needs only the runtime.
        rtsys.initialize(context)
        for cache in self._found:
            with cache._guard_against_spurious_io_errors():
                if (code := cache._load_overload(signature, context)) is not None:
                    return code
        return None

    def save_overload(self, signature: Any, code: Any) -> None:
        for cache in self._found:
            cache.save_overload(signature, code)


def kernel(function: F) -> F:
    """Compile on first call and keep the machine code on disk. The GIL is released while it runs."""
    compiled = njit(**_OPTIONS)(function)
    compiled._cache = _Caches(function)
    return cast(F, compiled)


def inline(function: F) -> F:
    """Compile a helper into the kernels that call it."""
    return cast(F, njit(inline="always", **_OPTIONS)(function))
