"""Each item's strongest co-occurrences, without an items-by-items table.

Three steps, which a cluster can take apart: `Pairs.of` sums over users, and the sums of different users add up; a
function turns sums into values; `Pairs.best` keeps the top of each row. `nearest` runs them block by block.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from matinee import progress
from matinee.arrays import Floats, Ints, Mask
from matinee.data.dataset import Dataset
from matinee.kernels import parallel
from matinee.kernels.bands import BAND, WINDOW, band_pairs, sum_band
from matinee.kernels.best import fill_from_pairs, keep_best
from matinee.kernels.pairs import NARROW, XY, count_terms, sum_pairs
from matinee.kernels.sparse import Sparse, count_columns
from matinee.kernels.top import Top, close_gaps
from matinee.models import memory

if TYPE_CHECKING:
    from scipy.sparse import csr_array

BLOCK_PAIRS = 1 << 19
# Beside one term of a sparse sum, the cost of a pair; and in a band, of an entry, an item, and an item in a window.
PAIR_COST, ENTRY_COST, ITEM_COST, WINDOW_COST = 2, 2, 32, 4


class Pairs(NamedTuple):
    """Rows in CSR layout: the other vectors that share something with each one, and a line of sums for each pair."""

    offsets: Ints
    others: Ints
    sums: Floats  # The columns are named in `kernels.pairs`.

    @classmethod
    def of(cls, vectors: Sparse, index: "csr_array", width: int = NARROW) -> "Pairs":
        """Pair the rows of `vectors` (items by users, say) with the columns of `index` (users by items)."""
        return cls(*sum_pairs(*vectors, *Sparse.of(index), index.shape[1], width))

    def best(self, values: Floats, k: int, own: Ints) -> Top:
        """Each row's `k` highest positive values, leaving out its `own` position."""
        keep_best(top := Top.blank(len(own), k), Sparse(self.offsets, self.others, values), own)
        return top


Value = Callable[[Pairs, slice], Floats]  # From the pairs of a run of rows to a number for each.


def best_of(rows: "csr_array", k: int, own: Ints, allowed: Mask) -> Top:
    """Each row's `k` highest stored values of any sign in the allowed columns, leaving out its `own`."""
    top, values = Top.blank(len(own), k), np.where(allowed[rows.indices], rows.data, np.float32(-np.inf))
    keep_best(top, Sparse(rows.indptr.astype(np.int64), rows.indices, values), own, np.finfo(np.float32).min)
    return top


def pair_runs(terms: Ints, size: int, row_cost: int = 1) -> list[slice]:
    """Runs of rows that are quick to sum and small to hold, given each row's terms with `size` others."""
    return parallel.balanced(np.append(0, np.cumsum(np.minimum(terms, size) + terms // 2048 + row_cost)), BLOCK_PAIRS)


def keep_best_pairs(
    top: Top,
    vectors: Sparse,
    index: "csr_array",
    value: Value,
    own: Ints,
    width: int = NARROW,
    label: str | None = None,
) -> None:
    """Merge into each row's list the highest positive values of its pairs with the columns of `index`."""

    def search(rows: slice) -> None:
        pairs = Pairs.of(vectors.rows(rows), index, width)
        keep_best(top.rows(rows), Sparse(pairs.offsets, pairs.others, value(pairs, rows)), own[rows])

    parallel.run(search, pair_runs(count_terms(*vectors[:2], index.indptr), index.shape[1], top.items.shape[1]), label)


def closest_by_fans(items: Ints, n: int, allowed: Mask, data: Dataset) -> Top:
    """Each item's neighbors by the cosine between the sets of users who welcomed them."""
    top, scales = Top.blank(len(items), n), np.maximum(np.diff(data.fans.indptr), 1).astype(np.float32) ** -0.5
    lift: Floats = scales * allowed

    def cosines(pairs: Pairs, _: slice) -> Floats:
        return pairs.sums[:, XY] * lift.take(pairs.others)

    keep_best_pairs(top, Sparse.of(data.fans[items]), data.welcomed, cosines, items)
    return Top(top.items, top.scores * scales[items, None])


def nearest(
    by_item: "csr_array",
    k: int,
    value: Value,
    *,
    width: int = NARROW,
    lift: Floats | None = None,
    label: str | None = None,
) -> "csr_array":
    """Items by items: each row's `k` highest positive `value * lift[other]`, best first and without the diagonal.

    `by_item` is float32, items by users, with sorted rows. `value` must be symmetric.
    Pairs with an item of the dense head are summed once, in bands, and the others row by row.
    """
    size, n_users = by_item.shape
    listed = int(by_item.indptr.searchsorted(by_item.nnz))  # Items that nobody rated come last, and need no list.
    rated, k = Sparse.of(by_item).rows(slice(0, listed)), max(min(k, listed), 1)
    memory.require(5 * size * k, f"keeping {k:,} neighbors of {size:,} items", "lower the setting neighbors")
    top, head = Top.blank(size, k), _dense_head(rated, n_users)

    def sum_from(first: int) -> tuple[int, Sparse]:
        rows = slice(first, listed)
        pairs = Pairs(*band_pairs(sum_band(*rated.rows(rows), n_users, width), first))
        return first, Sparse(pairs.offsets, pairs.others, value(pairs, rows))

    if bands := range(0, head, BAND):
        summed = progress.track(parallel.stream(sum_from, bands), label, len(bands))
        fill_from_pairs(top.rows(slice(listed)), summed, np.ones(size, np.float32) if lift is None else lift)

    def lifted(pairs: Pairs, rows: slice) -> Floats:
        return value(pairs, rows) if lift is None else value(pairs, rows) * lift.take(pairs.others)

    tail = Sparse(np.maximum(rated.indptr, rated.indptr[head]), rated.columns, rated.values)
    keep_best_pairs(top, tail, tail.turned(n_users).matrix(size), lifted, np.arange(size, dtype=np.int32), width, label)
    return as_sparse(top, size)


def _dense_head(by_item: Sparse, n_users: int) -> int:
    """How many of the first items are quicker to sum in bands."""
    size, firsts = len(by_item.indptr) - 1, np.arange(0, len(by_item.indptr) - 1, BAND)
    later = (by_item.indptr[-1] - by_item.indptr[firsts]).astype(float)
    starts = np.append(0, count_columns(by_item.columns, n_users).cumsum()).astype(by_item.indptr.dtype)
    terms = np.add.reduceat(count_terms(*by_item[:2], starts), firsts) * later / max(by_item.indptr[-1], 1)
    sparse = terms + PAIR_COST * np.minimum(terms, BAND * (size - firsts))
    dense = ENTRY_COST * later + (size - firsts) * (ITEM_COST + WINDOW_COST * (n_users // WINDOW))
    return min(BAND * int(np.append(0, np.cumsum(sparse - dense)).argmax()), size)


def top_cooccurrences(
    by_item: "csr_array", k: int, source: Floats | None = None, target: Floats | None = None, label: str | None = None
) -> "csr_array":
    """The `k` highest positive entries off the diagonal in each row of diag(source)·XᵀX·diag(target).

    Xᵀ is `by_item`, as `nearest` takes it. With both scales at 1/‖column‖ this is the cosine.
    """
    lift = None if target is None else target.astype(np.float32)
    links = nearest(by_item, k, lambda pairs, _: pairs.sums[:, XY].copy(), lift=lift, label=label)
    if source is not None:
        links.data *= np.repeat(source.astype(np.float32), np.diff(links.indptr))
    return links


def trust(fans: Ints, shrink: float) -> Floats:
    """How far to believe in an item that so many users welcomed: not at all for one, and half for shrink + 1."""
    others = np.maximum(fans - 1, 0)
    return (others / (others + shrink) if shrink else np.ones(len(fans))).astype(np.float32)


def as_sparse(top: Top, columns: int) -> "csr_array":
    """One row for each list, in the list's order. The lists are used up."""
    items, scores = top.items.reshape(-1), top.scores.reshape(-1)
    indptr = close_gaps(items, scores, len(top.items))
    return Sparse(indptr, items[: indptr[-1]], scores[: indptr[-1]]).matrix(columns)
