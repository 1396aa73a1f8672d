"""Comparing some sparse vectors with all the others. To compare all with all on one machine, see `cooccurrence`.

Three steps, which a cluster can take apart: `Pairs.of` sums over users, and the sums of different users add up; a
function turns sums into values; `Pairs.best` keeps the top of each row.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.data.dataset import Dataset
from matinee.kernels import parallel
from matinee.kernels.best import keep_best
from matinee.kernels.pairs import NARROW, XY, count_terms, sum_pairs
from matinee.kernels.sparse import Sparse
from matinee.kernels.top import Top

if TYPE_CHECKING:
    from scipy.sparse import csr_array

BLOCK_PAIRS = 1 << 19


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


def best_pairs(vectors: Sparse, index: "csr_array", value: Value, k: int, own: Ints, width: int = NARROW) -> Top:
    """`Pairs.best` for all the rows of `vectors`, run by run and on all cores."""

    def search(rows: slice) -> Top:
        pairs = Pairs.of(vectors.rows(rows), index, width)
        return pairs.best(value(pairs, rows), k, own[rows])

    return Top.stack(parallel.run(search, pair_runs(count_terms(*vectors[:2], index.indptr), index.shape[1], k)))


def closest_by_users(items: Ints, n: int, allowed: Mask, data: Dataset) -> Top:
    """Each item's neighbors by the cosine between the sets of users who welcomed them."""
    scales = np.maximum(np.diff(data.item_users.indptr), 1).astype(np.float32) ** -0.5
    lift: Floats = scales * allowed

    def cosines(pairs: Pairs, _: slice) -> Floats:
        return pairs.sums[:, XY] * lift.take(pairs.others)

    top = best_pairs(Sparse.of(data.item_users[items]), data.welcomed, cosines, n, items)
    return Top(top.items, top.scores * scales[items, None])
