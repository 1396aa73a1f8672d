"""A column as small whole numbers, so that each distinct value is cleaned once, however many rows hold it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np
import polars as pl

from matinee.arrays import Ints, Mask
from matinee.data.ids import as_ids
from matinee.kernels import parallel
from matinee.kernels.factorizing import factorize
from matinee.kernels.sparse import count_columns

BLOCK = 1 << 16


@dataclass(frozen=True, eq=False)
class Coded:
    """Row r holds `ids[codes[r]]`, or nothing for a code of -1. The ids are distinct strings."""

    codes: Ints
    ids: pl.Series

    @classmethod
    def of(cls, values: pl.Series) -> "Coded":
        """The values as text, unchanged, in the order of their first rows."""
        is_numbered = values.dtype.is_integer() or values.dtype in (pl.Categorical, pl.Enum)
        values = values if is_numbered else values.cast(pl.String)
        codes, firsts = _factorized(values.to_physical())
        coded = cls(codes, values.gather(firsts).cast(pl.String))
        return coded._with_only(coded.ids.is_not_null().to_numpy())

    @cached_property
    def is_complete(self) -> bool:
        return bool(self.codes.min(initial=0) >= 0)

    def absent(self) -> Mask:
        return self.codes < 0

    def among(self, ids: list[str]) -> Mask:
        is_among = as_ids(self.ids).is_in(as_ids(pl.Series(ids, dtype=pl.String)).implode())
        return np.append(is_among.to_numpy(), False)[self.codes]

    def select(self, rows: Mask) -> "Coded":
        """Some of the rows, and only their ids."""
        some = Coded(self.codes[rows], self.ids)
        return some._with_only(count_columns(some.codes + 1, len(self.ids) + 1)[1:] > 0)

    def renamed(self, ids: pl.Series) -> "Coded":
        """With another spelling of each id, or null for none. Ids that come to be spelled alike are one."""
        if ids.equals(self.ids):
            return self
        merged = Coded.of(ids)
        return Coded(self.positions(merged.codes), merged.ids)

    def _with_only(self, kept: Mask) -> "Coded":
        if kept.all():
            return self
        return Coded(self.positions(np.where(kept, kept.cumsum() - 1, -1)), self.ids.filter(kept))

    def positions(self, of_ids: Ints) -> Ints:
        """The position of each row's id, given that of each id; -1 for a row that has none."""
        if np.array_equal(of_ids, np.arange(len(of_ids))):
            return self.codes
        return np.append(of_ids, -1).astype(np.int32)[self.codes]

    def spread(self, of_ids: pl.Series) -> pl.Series:
        """A value for each row, given one for each id; null for a row that has none."""
        return of_ids.gather(self.codes if self.is_complete else pl.Series(self.codes).replace(-1, None))

    def text(self) -> pl.Series:
        return self.spread(self.ids)


def per_distinct(values: pl.Series, work: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`work` on the values as text, done once for each distinct one. A null stays a null."""
    coded = Coded.of(values)
    return coded.spread(work(coded.ids))


def _factorized(values: pl.Series) -> tuple[Ints, Ints]:
    """As `factorize`, for a column of text or whole numbers, in which null is one more value."""
    blocks = parallel.blocks(len(values), BLOCK)
    if values.dtype not in (pl.String, pl.Int128, pl.UInt128) and not values.has_nulls():
        return factorize((values[block].to_numpy().astype(np.uint64) for block in blocks), len(values))
    for seed in count():  # Should two values share a hash, the check fails, and another seed parts them.
        codes, firsts = factorize((values[block].hash(seed).to_numpy(writable=True) for block in blocks), len(values))
        distinct = values.gather(firsts)
        if all(distinct.gather(codes[part]).equals(values[part]) for part in blocks):
            break
    return codes, firsts
