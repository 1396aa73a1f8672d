"""Ridge regression of each popular item on the others, for EASE and the blend."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from matinee import progress
from matinee.arrays import Floats
from matinee.data.histories import Histories
from matinee.errors import MatineeError
from matinee.kernels import parallel
from matinee.kernels.gram import add_gram, both_ways, invert
from matinee.models import memory

if TYPE_CHECKING:
    from scipy.sparse import csc_array, csr_array

SHARD_ENTRIES = 1 << 19


def activity_weight(histories: Histories, power: float) -> Floats:
    """Shape (entries,): the user-activity weight, or heavy users, who pair everything, would drown the rest."""
    return np.repeat((1 + histories.lengths.astype(np.float32) / 50) ** -power, histories.lengths)


def gram(histories: Histories, size: int, weigh: Callable[[Histories], Floats]) -> Floats:
    """The lower triangle of XᵀX over the first `size` items, where `weigh` gives X's entries for some histories.

    The Gram matrices of different users add up.
    """
    memory.require(size * size, f"a table of {size:,} by {size:,} items", "lower the setting head")
    total = np.zeros((size, size), np.float32)
    shards = parallel.balanced(histories.indptr, max(SHARD_ENTRIES, size * size // 200))  # Each costs a pass over it.

    def lay_out(shard: slice) -> tuple["csc_array", "csr_array"]:
        part = histories[shard]
        matrix = part.matrix(weigh(part))
        matrix.eliminate_zeros()
        return both_ways(matrix, size)

    for columns, rows in progress.track(parallel.stream(lay_out, shards), "Counting pairs", len(shards)):
        add_gram(total, columns, rows)
    return total


def regress(table: Floats, ridge: Floats | float) -> None:
    """Turn the lower triangle of a Gram matrix into the weights that predict each item from the others."""
    table[np.diag_indices(len(table))] += ridge
    try:
        invert(table, "Solving")
    except np.linalg.LinAlgError:
        raise MatineeError("some items have too nearly the same users to tell apart; raise l2") from None
    table *= -1 / table.diagonal()
    np.fill_diagonal(table, 0)
