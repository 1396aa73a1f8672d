"""Each item's strongest co-occurrences, without an items-by-items table.

Three steps, which a cluster can take apart: `Pairs.of` sums over users, and the sums of different users add up; a
function turns sums into values; `Pairs.best` keeps the top of each row. `nearest` runs them block by block.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from matinee import progress
from matinee.arrays import Floats, Ints, Mask
from matinee.kernels import parallel
from matinee.kernels.matching import parts
from matinee.kernels.pairs import NARROW, XY, finish_all, offer_back, offer_pairs, sum_earlier_pairs, sum_pairs
from matinee.kernels.top import Top
from matinee.models import memory

if TYPE_CHECKING:
    from scipy.sparse import csr_array

TINY = np.finfo(np.float32).tiny  # Only positive values are kept.
BLOCK_PAIRS = 1 << 18


class Pairs(NamedTuple):
    """Rows in CSR layout: the other vectors that share something with each one, and a line of sums for each pair."""

    offsets: Ints
    others: Ints
    sums: Floats  # The columns are named in `kernels.pairs`.

    @classmethod
    def of(cls, vectors: "csr_array", rows: slice, index: "csr_array", width: int = NARROW) -> "Pairs":
        """Pair some rows of `vectors` (items by users, say) with the columns of `index` (users by items)."""
        return cls(*sum_pairs(*parts(vectors, rows), *parts(index), index.shape[1], width))

    def best(self, values: Floats, k: int, own: Ints) -> Top:
        """Each row's `k` highest positive values, leaving out its `own` position."""
        return _best(self.offsets, self.others, values, k, own, TINY)


def best_of(rows: "csr_array", k: int, own: Ints, allowed: Mask) -> Top:
    """Each row's `k` highest stored values of any sign in the allowed columns, leaving out its `own`."""
    values = np.where(allowed[rows.indices], rows.data, np.float32(-np.inf))
    return _best(rows.indptr.astype(np.int64), rows.indices, values, k, own, np.finfo(np.float32).min)


def _best(offsets: Ints, others: Ints, values: Floats, k: int, own: Ints, floor: np.float32) -> Top:
    top = Top.blank(len(own), k)
    offer_pairs(offsets, others, values, own, *top, np.full(len(own), floor))
    finish_all(*top)
    return top


def nearest(
    by_item: "csr_array",
    k: int,
    value: Callable[[Pairs, slice], Floats],
    *,
    width: int = NARROW,
    lift: Floats | None = None,
    label: str | None = None,
) -> "csr_array":
    """Items by items: each row's `k` highest positive `value * lift[other]`, best first and without the diagonal.

    `by_item` is float32, items by users. `value` is given the pairs of a run of items, and must be symmetric.
    """
    by_user, size = by_item.T.tocsr(), by_item.shape[0]
    work = _work(by_item, by_user)
    # On a dense catalog each pair is summed once and offered both ways. On a wide one there is little to sum, and
    # reaching into the lists of other items would cost more than it saves.
    listed = int(np.flatnonzero(work).max(initial=0)) + 1  # Items that nobody rated come last, and need no list.
    earlier = work.sum() > listed * listed
    cost = (np.arange(size) if earlier else np.minimum(work, size))[:listed] + work[:listed] // 2048 + 1
    blocks = parallel.balanced(np.concatenate([[0], np.cumsum(cost)]), BLOCK_PAIRS)
    k = min(k, listed)
    memory.require(4 * size * k, f"keeping {k:,} neighbors of {size:,} items", "lower the setting neighbors")
    top, floors = Top.blank(size, k), np.full(size, TINY)
    own = np.arange(size, dtype=np.int32)

    def search(rows: slice) -> tuple[Ints, Ints, Floats, Ints]:
        if earlier:
            pairs = Pairs(*sum_earlier_pairs(*parts(by_item, rows), *parts(by_user), rows.start, width))
        else:
            pairs = Pairs.of(by_item, rows, by_user, width)
        forth = back = value(pairs, rows)
        if lift is not None:
            forth, back = forth * lift.take(pairs.others), back * np.repeat(lift[rows], np.diff(pairs.offsets))
        offer_pairs(pairs.offsets, pairs.others, forth, own[rows], top.items[rows], top.scores[rows], floors[rows])
        return pairs.offsets, pairs.others, back, own[rows]

    searched = parallel.stream(search, blocks)
    for found in progress.track(searched, label, len(blocks)) if label else searched:
        if earlier:  # Blocks arrive in order, so no thread is still at work on these lists.
            offer_back(*found, *top, floors)
    parallel.run(lambda rows: finish_all(top.items[rows], top.scores[rows]), parallel.blocks(size, 4096))
    return as_sparse(top, size)


def top_cooccurrences(
    matrix: "csr_array", k: int, source: Floats | None = None, target: Floats | None = None, label: str | None = None
) -> "csr_array":
    """The `k` highest positive entries off the diagonal in each row of diag(source)·XᵀX·diag(target).

    X is `matrix`, users by items. With both scales at 1/‖column‖ this is the cosine.
    """
    by_item = matrix.T.tocsr().astype(np.float32, copy=False)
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
    """One row for each list, in the list's order."""
    from scipy.sparse import csr_array

    filled = top.items >= 0
    indptr = np.concatenate([[0], np.cumsum(filled.sum(axis=1))]).astype(np.int32 if filled.size < 2**31 else np.int64)
    return csr_array((top.scores[filled], top.items[filled], indptr), (len(filled), columns))


def _work(by_item: "csr_array", by_user: "csr_array") -> Ints:
    """How many terms each item's sums have: the entries of all its users."""
    lengths, work = np.diff(by_user.indptr), np.zeros(by_item.shape[0], np.int64)
    for rows in parallel.balanced(by_item.indptr, 1 << 20):
        indptr = by_item.indptr[rows.start : rows.stop + 1]
        before = np.concatenate([[0], np.cumsum(lengths[by_item.indices[indptr[0] : indptr[-1]]])])
        work[rows] = np.diff(before[indptr - indptr[0]])
    return work
