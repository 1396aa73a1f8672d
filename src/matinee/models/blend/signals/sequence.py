"""What people choose soon after an item, and soon before it. It needs times."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.data.histories import Histories
from matinee.kernels import merging, parallel
from matinee.kernels.best import keep_best
from matinee.kernels.blending import sum_followers
from matinee.kernels.sparse import Sparse
from matinee.kernels.top import Top
from matinee.models.blend.past import ERA_MEMORY, Past
from matinee.models.blend.signals.neighbors import link_counts
from matinee.models.blend.signals.spectrum import shortened
from matinee.models.blend.sources import Links, Part, Vectors, leading_links
from matinee.models.linear import spectrum

if TYPE_CHECKING:
    from scipy.sparse import csr_array

REACH, GAP_MEMORY = 24, 6  # How many steps ahead an entry looks, and over how many a pair's weight falls to 1/e.
PHASES, WIDE_PHASES = 24, 64  # Axes of the map on which items that are chosen at about the same time lie together.
PHASE_ITEMS, PHASE_LINKS = 40_000, 80  # The most items on that map, and links from each to draw it by.


def fit(past: Past) -> Iterator[Part]:
    if not past.shape.is_timed:
        return
    counts = link_counts(past)
    followers = _followers(past.chosen, past.faded(ERA_MEMORY), int(counts.max()))
    yield Part("next", Links.packed(followers, counts), {"lately": 5.0, "recent": 7.0, "last": 0.0}, taste=22.0)
    yield Part("previous", Links.packed(_reversed(followers, int(counts.max())), counts), {}, taste=22.0)
    phases = _phases(followers, WIDE_PHASES if past.shape.is_wide else PHASES)
    yield Part("phase", Vectors(phases), {"average": 0.0, "lately": 0.0, "recent": 1.0, "last": 1.0})


def _followers(chosen: Histories, weights: Floats, k: int) -> "csr_array":
    """From each item to those that come soon after it, over the root of both counts."""
    size, chunks = chosen.n_items, parallel.balanced(chosen.indptr)

    def steps_left(chunk: slice) -> Ints:
        part = chosen[chunk]
        left: Ints = part.indptr[1:].repeat(part.lengths) - np.arange(1, len(part.items) + 1)
        return np.minimum(left, REACH).astype(np.uint8)

    reach = np.concatenate(parallel.run(steps_left, chunks))
    starts, places = merging.group(chosen.items, size)
    counts = np.zeros(size, np.float32)
    np.add.at(counts, chosen.items, weights)
    lift, decay = (counts + 1.5) ** -0.5, np.exp(-np.arange(1, REACH + 1, dtype=np.float32) / GAP_MEMORY)
    top = Top.blank(size, min(k, size))

    def search(rows: slice) -> None:
        own = starts[rows.start : rows.stop + 1], places
        sums = Sparse(*sum_followers(own, chosen.items, reach, weights, decay, lift))
        keep_best(top.rows(rows), sums, np.arange(rows.start, rows.stop, dtype=np.int32))

    parallel.run(search, parallel.balanced(starts + 8 * np.arange(size + 1), 1 << 15), "Following histories")
    top.scores[:] *= lift[:, None]
    return top.into_matrix(size)


def _reversed(links: "csr_array", k: int) -> "csr_array":
    """The `k` strongest links into each item."""
    size = links.shape[0]
    top, (indptr, sources, weights) = Top.blank(size, min(k, size)), Sparse.of(links).transposed(size)
    keep_best(top, Sparse(indptr.astype(np.int64), sources, weights), np.arange(size, dtype=np.int32))
    return top.into_matrix(size)


def _phases(followers: "csr_array", count: int) -> Floats:
    """Unit vectors from the leading eigenvectors of nearness in time."""
    strongest = leading_links(followers, PHASE_LINKS)[:PHASE_ITEMS, :PHASE_ITEMS]
    nearness = strongest + strongest.T
    if not nearness.nnz:
        return np.zeros((nearness.shape[0], 0), np.float32)
    squares, vectors = spectrum.leading(nearness, count, spectrum.noise_edge(nearness) / 4)
    return shortened(vectors * squares**0.25, 1)
