"""Columns in fewer bytes, with nothing lost, as a model file holds them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from matinee.arrays import Floats, Ints
from matinee.kernels import parallel
from matinee.stored import Stored

BLOCK = 1 << 18


@dataclass(frozen=True, eq=False)
class Packed(Stored, tag="packed"):
    """Entry i is `values[codes[i]]` for floats (dictionary encoding), and `base + codes[i]` for int64.

    Indexing unpacks only the entries asked for, so the rest stay in the mapped file.
    """

    codes: Ints
    values: Floats | None = None
    base: int = 0

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, which: Any) -> NDArray[Any]:
        codes: Ints = self.codes[which]
        return np.add(codes, self.base, dtype=np.int64) if self.values is None else self.values.take(codes)


def packed(column: NDArray[Any] | Packed) -> NDArray[Any] | Packed:
    """A float32 or int64 column packed, if that makes it narrower; any other as it is."""
    if isinstance(column, Packed) or not len(column):
        return column
    if column.dtype == np.int64:
        base = int(column.min())
        if (narrow := np.min_scalar_type(int(column.max()) - base)).itemsize < 8:
            return Packed(np.subtract(column, base, out=np.empty(len(column), narrow), casting="unsafe"), base=base)
    elif column.dtype == np.float32:
        bits = column.view(np.uint32)  # So that NaN is a value like any other.
        blocks = parallel.blocks(len(bits), BLOCK)
        distinct = _distinct(np.concatenate(parallel.run(lambda block: _distinct(bits[block]), blocks)))
        if (narrow := np.min_scalar_type(len(distinct) - 1)).itemsize < 4:
            codes = parallel.run(lambda block: distinct.searchsorted(bits[block]).astype(narrow), blocks)
            return Packed(np.concatenate(codes), distinct.view(np.float32))
    return column


def _distinct(bits: Ints) -> Ints:
    """As `np.unique`, whose hash table is many times slower than this sort."""
    ordered = np.sort(bits)
    return ordered.compress(np.append(True, ordered[1:] != ordered[:-1]))


class Unpacking:
    """A dataclass field, None by default, that may be given a `Packed`. The first read of it unpacks it for good."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __set__(self, holder: object, column: Any) -> None:
        holder.__dict__[self.name] = column

    def __get__(self, holder: object, owner: type) -> Any:
        column = None if holder is None else holder.__dict__[self.name]
        if type(column) is Packed:
            column = holder.__dict__[self.name] = column[:]
        return column


def packable() -> Any:
    return Unpacking()
