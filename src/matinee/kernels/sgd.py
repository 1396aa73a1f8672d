"""Stochastic gradient descent on ratings."""

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.kernels.jit import kernel
from matinee.kernels.vectors import LANES, load, prefetch, store, total, zeros

AHEAD = 4  # Ratings between a prefetch and its use.


@kernel
def band_entries(
    indptr: Ints, items: Ints, ratings: Floats, mean: float, spread: float, bands: int
) -> tuple[Ints, Ints, Floats]:
    """Regroup some users' rated entries by band of items: an `indptr` for each band, items, and standardized ratings.

    `bands` is a power of two. Items are dealt to them `LANES` at a time, so no two share a cache line of biases.
    """
    indptrs, ends = np.empty((bands, len(indptr)), np.int64), np.zeros(bands + 1, np.int64)
    for at in range(len(items)):
        ends[(items[at] // LANES & (bands - 1)) + 1] += not np.isnan(ratings[at])
    for band in range(bands):
        ends[band + 1] += ends[band]
        indptrs[band, 0] = ends[band]
    banded_items, banded_ratings = np.empty(ends[bands], np.int32), np.empty(ends[bands], np.float32)
    for user in range(len(indptr) - 1):
        for at in range(indptr[user], indptr[user + 1]):
            if not np.isnan(ratings[at]):
                band = items[at] // LANES & (bands - 1)
                banded_items[ends[band]], banded_ratings[ends[band]] = items[at], (ratings[at] - mean) / spread
                ends[band] += 1
        for band in range(bands):
            indptrs[band, user + 1] = ends[band]
    return indptrs, banded_items, banded_ratings


@kernel
def sweep(
    indptr: Ints, items: Ints, ratings: Floats,
    vectors: Floats, user_biases: Floats, factors: Floats, item_biases: Floats, rate: np.float32, l2: np.float32,
) -> None:  # fmt: skip
    """Take one step for each rating, user by user, on (rating - x·y - both biases)² + l2·(their squares)."""
    keep, last = np.float32(1) - rate * l2, np.uint64(len(items) - 1)
    for user in range(len(indptr) - 1):
        user_bias = user_biases[user]
        for entry in range(np.uint64(indptr[user]), np.uint64(indptr[user + 1])):
            item, later, products = np.uint32(items[entry]), items[min(entry + np.uint64(AHEAD), last)], zeros()
            for at in range(0, factors.shape[1], LANES):
                products += load(vectors, user, at) * load(factors, item, at)
                prefetch(factors, later, at)
            step = rate * (ratings[entry] - user_bias - item_biases[item] - total(products))
            user_bias, item_biases[item] = keep * user_bias + step, keep * item_biases[item] + step
            for at in range(0, factors.shape[1], LANES):
                x, y = load(vectors, user, at), load(factors, item, at)
                store(vectors, user, at, x * keep + y * step)
                store(factors, item, at, y * keep + x * step)
        user_biases[user] = user_bias
