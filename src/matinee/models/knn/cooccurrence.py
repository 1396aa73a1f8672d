"""Each item's strongest co-occurrences, without an items-by-items table."""

from typing import TYPE_CHECKING

import numpy as np

from matinee import progress
from matinee.arrays import Floats
from matinee.kernels import parallel
from matinee.kernels.bands import BAND, WINDOW, band_pairs, sum_band
from matinee.kernels.best import fill_from_pairs
from matinee.kernels.pairs import NARROW, XY, count_terms
from matinee.kernels.sparse import Sparse, count_columns
from matinee.kernels.top import Top
from matinee.models import memory
from matinee.models.knn.pairs import Pairs, Value, keep_best_pairs

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Beside one term of a sparse sum, the cost of a pair; and in a band, of an entry, an item, and an item in a window.
PAIR_COST, ENTRY_COST, ITEM_COST, WINDOW_COST = 2, 2, 32, 4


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

    # The head's rows become empty.
    tail = Sparse(np.maximum(rated.indptr, rated.indptr[head]), rated.columns, rated.values)
    keep_best_pairs(
        top, tail, tail.transposed(n_users).matrix(size), lifted, np.arange(size, dtype=np.int32), width, label
    )
    return top.into_matrix(size)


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
