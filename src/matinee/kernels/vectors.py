"""Sixteen floats as one value inside a kernel.

Left to itself, LLVM vectorizes a loop over a short row of factors with set-up and clean-up code that costs more than
the row. So a table's rows are padded with zeros to a multiple of `LANES`, and kernels walk them a vector at a time:

    for at in range(0, table.shape[1], LANES):
        store(table, row, at, load(table, row, at) * scale)

Vectors take `+`, `-`, `*` and `/`, with each other or with a float32 on the right. All of this is generic LLVM, which
makes one AVX-512 register, two AVX2 or four NEON registers of a vector. Tables must be C-contiguous float32, and
nothing checks bounds.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from matinee.arrays import Floats
from matinee.kernels.jit import Deferred

LANES = 16  # 64 bytes: one cache line.


def padded(rows: int, columns: int) -> Floats:
    """A table of zeros whose rows start on cache lines and hold whole vectors."""
    width = (columns + LANES - 1) // LANES * LANES
    buffer = np.zeros(rows * width + LANES, np.float32)
    skip = (64 - np.int64(buffer.ctypes.data) % 64) // 4
    return buffer[skip : skip + rows * width].reshape(rows, width)


if TYPE_CHECKING:
    from matinee.kernels.intrinsics import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        """`load`, `store` and the rest of `intrinsics.py`, which imports Numba."""
        if name.startswith("_"):
            raise AttributeError(name)
        return Deferred(lambda: getattr(import_module("matinee.kernels.intrinsics"), name))
