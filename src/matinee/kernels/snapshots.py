"""Running a kernel that Numba compiled earlier, without importing Numba.

A snapshot is the object code for one kernel and one set of argument types. Linking it takes only LLVM and Numba's three
C modules. It is kept only if that gives each of its symbols the address that Numba gave it, so whatever this module
does not foresee runs through Numba as usual.
"""

import builtins
import ctypes
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import NoneType
from typing import Any, NamedTuple

import numpy as np
from llvmlite import binding
from xxhash import xxh3_64_hexdigest

from matinee.errors import MatineeError
from matinee.files import replacing

UNPICKLE = "numba_unpickle"  # Compiled code calls it for constants, such as the class of the array that it returns.


class MachineCode(NamedTuple):
    code: bytes
    entry: str  # The function that takes and returns Python objects.
    symbols: dict[str, int | None]  # Those that it needs, with their addresses in the process that made it.
    environment: str  # The global through which it reaches `constants`.
    constants: list[Any]


def snapshot_of(function: Any, arguments: tuple[Any, ...]) -> "Snapshot":
    return _snapshot(function, _type_name(arguments))


def _type_name(value: Any) -> str:
    """Equal only for values to which Numba gives one type, and "?" where that is not certain."""
    if type(value) is np.ndarray:
        layout = value.flags.c_contiguous, value.flags.f_contiguous, value.flags.writeable, value.flags.aligned
        return f"{value.dtype.descr}{value.ndim}{layout}"
    if isinstance(value, tuple):
        return f"{type(value).__qualname__}({','.join(map(_type_name, value))})"
    return str(type(value)) if isinstance(value, int | float | np.number | np.bool_ | NoneType) else "?"


class Snapshot:
    def __init__(self, function: Any, types: str) -> None:
        source = Path(function.__code__.co_filename)
        folder = Path(os.environ.get("NUMBA_CACHE_DIR") or source.with_name("__pycache__"))
        name = xxh3_64_hexdigest(f"{source}{function.__qualname__}{types}{sys.version}".encode())
        self.path = folder / f"{source.stem}.{function.__name__}-{name}.snapshot"
        self.stamp = f"{_changed(source)}{_platform()}".encode()
        self.is_tried = "?" in types or function.__closure__ is not None

    def _content(self) -> bytes | None:
        """None if the file is missing, damaged or out of date."""
        with suppress(OSError):
            seal, _, content = self.path.read_bytes().partition(b"\n")
            if seal == self._seal(content):
                return content
        return None

    def _seal(self, content: bytes) -> bytes:
        return xxh3_64_hexdigest(self.stamp + content).encode()

    @cached_property
    def code(self) -> Callable[..., Any] | None:
        return None if (content := self._content()) is None else _linked(pickle.loads(content))

    def keep(self, compiled: Callable[[], MachineCode]) -> None:
        was_tried, self.is_tried = self.is_tried, True
        if was_tried or self._content():
            return
        # The folder may be read-only, or Numba's cache missing, as with NUMBA_DISABLE_JIT.
        with suppress(MatineeError, AttributeError, LookupError, TypeError, ValueError):
            found = compiled()
            if all(at and _address(name) == at for name, at in found.symbols.items() if name != UNPICKLE):
                with replacing(self.path) as draft:
                    content = pickle.dumps(found)
                    draft.write_bytes(self._seal(content) + b"\n" + content)


_snapshot = cache(Snapshot)


def _changed(path: Path) -> tuple[int, int]:
    return path.stat().st_mtime_ns, path.stat().st_size


@cache
def _numba_folder() -> Path:
    spec: Any = find_spec("numba")
    return Path(spec.origin).parent


@cache
def _platform() -> str:
    """All else that the code depends on."""
    settings = sorted(pair for pair in os.environ.items() if pair[0].startswith("NUMBA_"))
    processor = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    return f"{_changed(_numba_folder() / '__init__.py'), _changed(Path(__file__)), np.__version__, settings, processor}"


@cache
def _c_module(name: str) -> Any:
    """One of Numba's, without the packages around it."""
    if name not in sys.modules:
        spec: Any = PathFinder.find_spec(name, [str(_numba_folder().joinpath(*name.split(".")[1:-1]))])
        spec.loader.exec_module(module := module_from_spec(spec))
        sys.modules.pop(name, None)  # Or importing Numba later would not make it an attribute of its package.
        return module
    return sys.modules[name]


@ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)  # type: ignore[untyped-decorator]
def _unpickle(start: int, size: int, _: int) -> Any:
    return pickle.loads(ctypes.string_at(start, size))


@cache
def _runtime() -> Any:
    """The addresses, by symbol, that Numba gives to LLVM when it starts."""
    memory = _c_module("numba.core.runtime._nrt_python")
    memory.memsys_use_cpython_allocator()
    helpers = _c_module("numba._helperlib").c_helpers | _c_module("numba._dynfunc").c_helpers
    return (
        helpers  # Mathematical functions go by their plain names too.
        | {f"PyExc_{name}": id(value) for name, value in vars(builtins).items()}
        | {name if name.startswith("_") else f"NRT_{name}": at for name, at in memory.c_helpers.items()}
        | {f"numba_{name}": at for name, at in helpers.items()}
        | {"_Py_NoneStruct": id(None), UNPICKLE: ctypes.cast(_unpickle, ctypes.c_void_p).value}
    )


def _address(name: str) -> int | None:
    return _runtime().get(name) or ctypes.cast(getattr(ctypes.pythonapi, name, 0), ctypes.c_void_p).value


_engines: list[Any] = []  # Each owns code, which must outlive all that it returned.


def _linked(found: MachineCode) -> Any:
    for name in found.symbols:
        binding.add_symbol(name, _address(name))
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(jit=True)
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), machine)
    engine.add_object_file(binding.ObjectFileRef.from_data(found.code))
    engine.finalize_object()
    _engines.append(engine)
    functions = _c_module("numba._dynfunc")
    environment = functions.Environment({})
    environment.consts[:] = found.constants
    ctypes.c_void_p.from_address(engine.get_global_value_address(found.environment)).value = id(environment)
    entry = engine.get_function_address(found.entry)
    return functions.make_function(sys.modules[__name__], "kernel", "", entry, environment, None)
