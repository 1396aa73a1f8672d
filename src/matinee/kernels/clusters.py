"""Sorting a person's favorites into tastes."""

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.kernels.jit import kernel


def clusters(likeness: Floats, weights: Floats, alike: float, doubt: float = 0.0) -> list[Ints]:
    """The members of each cluster, the weightiest cluster first, by average linkage on a symmetric table of likeness.

    Two clusters of a and b members merge while their mean likeness is at least `alike - doubt / √(a·b)`.
    """
    labels = _average_linkage(likeness.astype(np.float64), float(alike), float(doubt))
    masses = np.bincount(labels, weights)
    return [np.flatnonzero(labels == one) for one in np.argsort(-masses, kind="stable")[: np.count_nonzero(masses)]]


@kernel
def _average_linkage(likeness: Floats, alike: float, doubt: float) -> Ints:
    """Each row's label, which is the first row of its cluster. This overwrites `likeness`."""
    count = len(likeness)
    labels, sizes = np.arange(count), np.ones(count)
    while True:
        best, a, b = -np.inf, 0, 0
        for one in range(count):
            for other in range(one + 1, count if sizes[one] else 0):
                if sizes[other]:
                    margin = likeness[one, other] - alike + doubt / np.sqrt(sizes[one] * sizes[other])
                    if margin > best:
                        best, a, b = margin, one, other
        if best < 0:
            return labels
        for at in range(count):
            mean = (sizes[a] * likeness[a, at] + sizes[b] * likeness[b, at]) / (sizes[a] + sizes[b])
            likeness[a, at] = likeness[at, a] = mean
            labels[at] = a if labels[at] == b else labels[at]
        sizes[a], sizes[b] = sizes[a] + sizes[b], 0
