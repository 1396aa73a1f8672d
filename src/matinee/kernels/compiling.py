"""How every kernel is compiled, and where its machine code is kept."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

from llvmlite import binding
from numba import njit
from numba.core import caching
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from matinee.kernels import intrinsics  # noqa: F401  It adds to what Numba can compile.
from matinee.kernels.snapshots import MachineCode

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


def dispatcher(function: Callable[..., Any], inline: bool) -> Any:
    if inline:
        return njit(inline="always", **_OPTIONS)(function)
    compiled = njit(**_OPTIONS)(function)
    compiled._cache = _Caches(function)
    return compiled


def type_of(value: Any) -> Any:
    cpu_target.typing_context.refresh()
    return cpu_target.typing_context.resolve_value_type(value)


def machine_code(compiled: Any, arguments: tuple[Any, ...]) -> MachineCode:
    """What a dispatcher has just run for these arguments, from its cache."""
    signature, cache = tuple(map(compiled.typeof_pyval, arguments)), compiled._cache._found[0]
    result = compiled.overloads[signature]
    (_, _, (code, bitcode)), *_ = cache._cache_file.load(cache._index_key(signature, result.codegen))
    module = binding.parse_bitcode(bitcode)
    names = [one.name for one in (*module.functions, *module.global_variables) if one.is_declaration]
    symbols = {name: binding.address_of_symbol(name) for name in names if not name.startswith("llvm.")}
    entry, environment = result.fndesc.llvm_cpython_wrapper_name, result.environment
    return MachineCode(code, entry, symbols, environment.env_name, environment.consts)
