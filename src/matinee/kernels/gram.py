"""The dense Gram matrix XᵀX of a sparse X."""

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.kernels import parallel
from matinee.kernels.bands import TERM_COST, Split
from matinee.kernels.jit import kernel
from matinee.kernels.pairs import AHEAD, fetch
from matinee.kernels.sparse import Sparse
from matinee.kernels.vectors import prefetch_entry


def add_gram(total: Floats, by_user: Sparse, label: str | None = None) -> None:
    """Add XᵀX to the lower triangle of `total`. What stands above the diagonal is spoiled."""
    split = Split.of(by_user, len(total))

    def add(rows: slice) -> None:
        split.add_dense(total[rows], rows)
        _add_sparse(total, rows.start, rows.stop, *split.by_item, *split.by_user)

    parallel.run(add, split.runs(TERM_COST * split.terms() // 2), label)


@kernel
def _add_sparse(
    total: Floats, first: int, stop: int, indptr: Ints, users: Ints, xs: Floats, starts: Ints, others: Ints, ys: Floats
) -> None:
    for item in range(first, stop):
        line = total[item]
        for entry in range(indptr[item], indptr[item + 1]):
            prefetch_entry(starts, users[min(entry + 3 * AHEAD, len(users) - 1)])
            later = np.uint32(users[min(entry + AHEAD, len(users) - 1)])
            fetch(others, ys, starts[later], starts[later + 1])
            x, at = xs[entry], np.uint64(starts[users[entry]])
            while others[at] < item:  # The user's row holds `item` itself, so this ends.
                line[np.uint32(others[at])] += x * ys[at]
                at += np.uint64(1)
            line[item] += x * x
