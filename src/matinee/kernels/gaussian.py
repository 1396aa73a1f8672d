"""The conditional draws of a Bayesian factorization. Given shocks of zero, they give posterior means instead.

A rating of partner p is `offsets[p] + vector @ partners[p]` plus Gaussian noise. Tables are as wide as `padded` ones.
"""

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.kernels.jit import inline, kernel
from matinee.kernels.sparse import Sparse
from matinee.kernels.vectors import LANES, load, padded, store, total, zeros

BATCH = 96  # Partners gathered at once: few enough to stay in the first-level cache.


@kernel
def _add_products(gram: Floats, lines: Floats, count: int) -> None:
    """Add the upper triangle of linesᵀ·lines, eight rows by one vector at a time: the sums stay in registers."""
    for at in range(0, lines.shape[1], LANES):
        for i in range(0, at + LANES, 8):
            a = b = c = d = e = f = g = h = zeros()
            for line in range(count):
                x, y = load(lines, line, at), lines[np.uint64(line), np.uint64(i) :]
                a, b, c, d = a + x * y[0], b + x * y[1], c + x * y[2], d + x * y[3]
                e, f, g, h = e + x * y[4], f + x * y[5], g + x * y[6], h + x * y[7]
            for step, sums in enumerate((a, b, c, d, e, f, g, h)):
                store(gram, i + step, at, load(gram, i + step, at) + sums)


@kernel
def draw_vectors(
    ratings: Sparse, partners: Floats, offsets: Floats, trust: Floats,
    means: Floats, variances: Floats, shocks: Floats, rows: Ints,
) -> None:  # fmt: skip
    """Condition the vectors of `rows` on their ratings. The noise of partner p has standard deviation 1 / trust[p].

    `means` and `variances` come as the prior's and leave as the posterior's (each variance given the later
    coordinates). `shocks` come standard normal and leave as the draws.
    """
    indptr, rated, values = ratings
    width = partners.shape[1]
    lines, gram, work = padded(BATCH, width), padded(width, width), padded(3, width)
    for row in rows:
        for at in range(0, width, LANES):
            for i in range(at + LANES):
                store(gram, i, at, zeros())
            for i in range(3):  # The right-hand side, the mean and the draw.
                store(work, i, at, zeros())
        for j in range(width):
            gram[j, j], work[0, j] = 1 / variances[row, j], means[row, j] / variances[row, j]
        for start in range(indptr[row], indptr[row + 1], BATCH):
            count = min(BATCH, indptr[row + 1] - start)
            for line in range(count):
                partner = np.uint32(rated[start + line])
                target = (values[start + line] - offsets[partner]) * trust[partner]
                for at in range(0, width, LANES):
                    x = load(partners, partner, at) * trust[partner]
                    store(lines, line, at, x)
                    store(work, 0, at, load(work, 0, at) + x * target)
            _add_products(gram, lines, count)

        # Eliminate to Uᵀ·D⁻¹·U, with U in `gram`. No pivot is under the prior's precision, except by rounding.
        for j in range(width):
            variance = variances[row, j] = min(np.float32(1) / abs(gram[j, j]), variances[row, j])
            side = means[row, j] = work[0, j]
            for at in range(j // LANES * LANES, width, LANES):
                x = load(gram, j, at) * variance
                store(work, 0, at, load(work, 0, at) - x * side)
                for i in range(np.uint64(j + 1), np.uint64(at + LANES)):
                    store(gram, i, at, load(gram, i, at) - x * gram[np.uint64(j), i])
        for j in range(width - 1, -1, -1):
            solved = drawn = zeros()
            for at in range(j // LANES * LANES, width, LANES):
                solved += load(gram, j, at) * load(work, 1, at)
                drawn += load(gram, j, at) * load(work, 2, at)
            side, variance = means[row, j], variances[row, j]
            means[row, j] = work[1, j] = (side - total(solved)) * variance
            shocks[row, j] = work[2, j] = (side - total(drawn)) * variance + shocks[row, j] * np.sqrt(variance)


@kernel
def draw_short_vectors(
    ratings: Sparse, partners: Floats, offsets: Floats, trust: Floats,
    means: Floats, variances: Floats, shocks: Floats, rows: Ints, errors: Floats,
) -> None:  # fmt: skip
    """`draw_vectors` by one Kalman update a rating, which costs ratings²·width a row in place of width³.

    A draw from the prior is updated on ratings with `errors` added, one standard normal a rating, which makes it a
    draw from the posterior (Papandreou and Yuille 2010). Variances leave as the marginal ones. No row may have
    more than `width` ratings.
    """
    indptr, rated, values = ratings
    width = partners.shape[1]
    gains, prior = padded(width, width), padded(1, width)  # The covariance is prior - gainsᵀ·gains.
    for row in rows:
        for j in range(width):
            prior[0, j] = variances[row, j]
            shocks[row, j] = means[row, j] + shocks[row, j] * np.sqrt(variances[row, j])
        for step in range(indptr[row + 1] - indptr[row]):
            entry = indptr[row] + step
            partner = np.uint32(rated[entry])
            for at in range(0, width, LANES):
                store(gains, step, at, load(prior, 0, at) * load(partners, partner, at))
            for earlier in range(step):
                overlap = _dot(gains, earlier, partners, partner)
                for at in range(0, width, LANES):
                    store(gains, step, at, load(gains, step, at) - load(gains, earlier, at) * overlap)
            noise, target = np.float32(1) / trust[partner], values[entry] - offsets[partner]
            scale = np.float32(1) / np.sqrt(noise * noise + max(_dot(gains, step, partners, partner), np.float32(0)))
            mean_miss = (target - _dot(means, row, partners, partner)) * scale
            draw_miss = (target + noise * errors[entry - indptr[0]] - _dot(shocks, row, partners, partner)) * scale
            for at in range(0, width, LANES):
                gain = load(gains, step, at) * scale
                store(gains, step, at, gain)
                store(means, row, at, load(means, row, at) + gain * mean_miss)
                store(shocks, row, at, load(shocks, row, at) + gain * draw_miss)
                store(variances, row, at, load(variances, row, at) - gain * gain)
        for j in range(width):
            variances[row, j] = max(variances[row, j], prior[0, j] * np.float32(1e-4))  # Against rounding.


@inline
def _dot(left: Floats, row: int, right: Floats, other: int | np.uint32) -> np.float32:
    sums = zeros()
    for at in range(0, left.shape[1], LANES):
        sums += load(left, row, at) * load(right, other, at)
    return np.float32(total(sums))


@kernel
def rating_errors(ratings: Sparse, partners: Floats, offsets: Floats, trust: Floats, vectors: Floats) -> Floats:
    """Each rating less its estimate, times its partner's trust."""
    indptr, rated, values = ratings
    left = np.empty(indptr[-1] - indptr[0], np.float32)
    for row in range(len(vectors)):
        for entry in range(indptr[row], indptr[row + 1]):
            partner = np.uint32(rated[entry])
            estimate = offsets[partner] + _dot(vectors, row, partners, partner)
            left[entry - indptr[0]] = (values[entry] - estimate) * trust[partner]
    return left


@kernel
def draw_weights(postings: Sparse, ridges: Floats, shocks: Floats, weights: Floats, residuals: Floats) -> None:
    """One pass of regressing vectors on sparse features: each feature's weights in turn, given all the others.

    `shocks` are added to the right-hand sides, and `residuals` are kept up to date.
    """
    firsts, holders, values = postings
    for feature in range(len(weights)):
        for at in range(0, weights.shape[1], LANES):
            weight, ridge = load(weights, feature, at), load(ridges, feature, at)
            slope, mass = load(shocks, feature, at) - ridge * weight, np.float32(0)
            for held in range(firsts[feature], firsts[feature + 1]):
                slope += load(residuals, holders[held], at) * values[held]
                mass += values[held] * values[held]
            step = slope / (ridge + mass)
            store(weights, feature, at, weight + step)
            for held in range(firsts[feature], firsts[feature + 1]):
                store(residuals, holders[held], at, load(residuals, holders[held], at) - step * values[held])


@kernel
def recent_means(left: Sparse, row_indices: Ints, times: Ints, spans: Floats, reach: int, shrink: float) -> Floats:
    """For each moment and span, a shrunken mean of the row's values, which weigh 1 / (1 + gap / span).

    The columns of `left` are times, in order. Only `reach` values on either side of the moment are read.
    """
    indptr, stamps, values = left
    means = np.empty((len(row_indices), len(spans)), np.float32)
    for pair in range(len(row_indices)):
        low, high = start, stop = indptr[row_indices[pair]], indptr[row_indices[pair] + 1]
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if stamps[middle] < times[pair] else (low, middle)
        for span in range(len(spans)):
            weighted, weights = 0.0, shrink
            for at in range(max(start, low - reach), min(stop, low + reach)):
                weight = spans[span] / (spans[span] + abs(stamps[at] - times[pair]))
                weighted, weights = weighted + weight * values[at], weights + weight
            means[pair, span] = weighted / weights
    return means
