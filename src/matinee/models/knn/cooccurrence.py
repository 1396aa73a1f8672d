"""Each item's strongest co-occurrences, without an items-by-items table."""

from typing import TYPE_CHECKING

import numpy as np

from matinee.arrays import Floats
from matinee.kernels import neighbors
from matinee.kernels.sparse import Sparse
from matinee.kernels.top import Top
from matinee.models import memory
from matinee.models.knn.similarity import Measure

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def nearest(by_user: Sparse, k: int, measure: Measure, terms: Floats, lift: Floats, label: str | None) -> "csr_array":
    """Items by items: each row's `k` highest positive `similarity * lift[other]`, best first and without the diagonal.

    `terms` are as `Measure.terms` gives them, and `lift` has shape (items,).
    """
    listed = int(by_user.columns.max(initial=0)) + 1  # Items that nobody rated come last, and need no list.
    size, k = len(terms), min(k, listed)
    memory.require(5 * size * k, f"keeping {k:,} neighbors of {size:,} items", "lower the setting neighbors")
    top = Top(np.empty((size, k), np.int32), np.empty((size, k), np.float32))
    top.items[listed:] = -1
    neighbors.find(
        by_user, top.rows(slice(listed)), measure.formula, measure.width, terms[:listed], lift[:listed], label
    )
    return top.into_matrix(size)


def top_cooccurrences(by_user: Sparse, k: int, source: Floats, target: Floats, label: str | None = None) -> "csr_array":
    """The `k` highest positive entries off the diagonal in each row of diag(source)·XᵀX·diag(target).

    X is `by_user`. With both scales at 1/‖column‖ this is the cosine.
    """
    unscaled = np.tile(np.array([0, 1], np.float32), (len(target), 1))
    links = nearest(by_user, k, Measure("cosine", 0.0, 0.0), unscaled, target, label)
    links.data *= np.repeat(source.astype(np.float32), np.diff(links.indptr))
    return links
