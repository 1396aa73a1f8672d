"""Starting quickly, for a command that answers one question and ends."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import LazyLoader, find_spec, module_from_spec
from pathlib import Path
from typing import TYPE_CHECKING

from matinee.kernels.jit import from_snapshots

if TYPE_CHECKING:
    from matinee.recommender import Recommender


@contextmanager
def opened(model: Path, events: str | None) -> Iterator["Recommender"]:
    """The model with its event store applied, its file mapped, and neither Numba nor the garbage collector running."""
    gc.disable()
    try:
        _put_off_numpy_tools()
        from matinee.live import applied

        with from_snapshots(), applied(model, events, mapped=True) as rec:
            yield rec
    finally:
        gc.enable()


def _put_off_numpy_tools() -> None:
    """SciPy imports every name in NumPy, and so its subpackages. Have those that we never use load when asked for."""
    import numpy as np

    for name in ("f2py", "testing", "polynomial", "fft"):
        if f"numpy.{name}" not in sys.modules and (spec := find_spec(f"numpy.{name}")) and spec.loader:
            spec.loader = LazyLoader(spec.loader)
            module = sys.modules[spec.name] = module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(np, name, module)
