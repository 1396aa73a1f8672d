"""Ridge regression of each popular item on the others, for EASE and the blend."""

from collections.abc import Callable

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.data.histories import Histories
from matinee.errors import MatineeError
from matinee.kernels import parallel
from matinee.kernels.gram import add_gram
from matinee.kernels.inverse import invert
from matinee.kernels.sparse import Sparse, run_sums
from matinee.models import memory

SHARD_ENTRIES = 1 << 24  # Summed at once, in about 30 bytes each.


def activity_weight(histories: Histories, power: float) -> Floats:
    """Shape (entries,): (1 + n / 50)^-power for a history of n entries, so that heavy users do not drown the rest."""
    return np.repeat((1 + histories.lengths.astype(np.float32) / 50) ** -power, histories.lengths)


def gram(histories: Histories, size: int, weigh: Callable[[Histories], Floats]) -> Floats:
    """The lower triangle of XᵀX over the first `size` items, where `weigh` gives X's entries for some histories.

    The Gram matrices of different users add up.
    """
    memory.require(size * size, f"a table of {size:,} by {size:,} items", "lower the setting head")
    total = np.zeros((size, size), np.float32)

    def entries(users: slice) -> tuple[Floats, Ints, Floats]:
        part = histories[users]
        weights = weigh(part).astype(np.float32, copy=False)
        kept = (part.items < size) & (weights != 0)
        return run_sums(part.indptr, kept), part.items[kept], weights[kept]

    for shard in parallel.balanced(histories.indptr, SHARD_ENTRIES):
        runs = parallel.balanced(histories.indptr[shard.start : shard.stop + 1])
        parts = parallel.run(entries, [slice(shard.start + run.start, shard.start + run.stop) for run in runs])
        lengths, items, weights = map(np.concatenate, zip(*parts, strict=True))
        del parts
        add_gram(total, Sparse(np.append(0, lengths.cumsum(dtype=np.int64)), items, weights), "Counting pairs")
    return total


def regress(table: Floats, ridge: Floats | float, lift: Floats | float = 1) -> None:
    """Turn a Gram matrix's lower triangle into the weights that predict each item from the others, times `lift`."""
    table[np.diag_indices(len(table))] += ridge
    try:
        invert(table, "Solving")
    except np.linalg.LinAlgError:
        raise MatineeError("some items have too nearly the same users to tell apart; raise l2") from None
    scales = -lift / table.diagonal()
    parallel.run(lambda rows: np.multiply(table[rows], scales, out=table[rows]), parallel.blocks(len(table), 256))
    np.fill_diagonal(table, 0)
