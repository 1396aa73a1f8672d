import numpy as np
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from matinee.kernels.gaussian import draw_short_vectors, draw_vectors, draw_weights, rating_errors, recent_means

seeds, widths = st.integers(0, 2**32), st.sampled_from([16, 32, 48])


def floats(rng, *shape, low=-1.0):
    return rng.uniform(low, 1, shape).astype(np.float32)


def problem(rng, lengths, width, partners=30):
    indptr = np.cumsum([0, *lengths])
    ratings = indptr, rng.integers(partners, size=indptr[-1], dtype=np.int32), floats(rng, indptr[-1])
    return ratings, floats(rng, partners, width), floats(rng, partners), floats(rng, partners, low=0.3)


@given(seeds, st.lists(st.sampled_from([0, 1, 5, 96, 250]), min_size=1, max_size=3), widths)
def test_vectors_follow_the_textbook_posterior(seed, lengths, width):
    rng = np.random.default_rng(seed)
    (indptr, rated, values), partners, offsets, trust = given_ = problem(rng, lengths, width)
    priors, spreads, shocks = (floats(rng, len(lengths), width, low=low) for low in (-1, 0.05, -1))
    means, variances, draws = priors.copy(), spreads.copy(), shocks.copy()
    draw_vectors(*given_, means, variances, draws, np.arange(len(lengths)))
    for row in range(len(lengths)):
        mine = slice(indptr[row], indptr[row + 1])
        design = (partners * trust[:, None])[rated[mine]].astype(float)
        targets = (values[mine] - offsets[rated[mine]]) * trust[rated[mine]]
        precision = design.T @ design + np.diag(1 / spreads[row])
        mean = np.linalg.solve(precision, design.T @ targets + priors[row] / spreads[row])
        root = np.linalg.cholesky(precision)
        np.testing.assert_allclose(means[row], mean, atol=1e-3)
        np.testing.assert_allclose(draws[row], mean + np.linalg.solve(root.T, shocks[row]), atol=1e-3)
        np.testing.assert_allclose(variances[row], np.diag(root) ** -2, rtol=1e-3)


@given(seeds, st.lists(st.sampled_from([0, 1, 5, 16]), min_size=1, max_size=3), widths)
def test_short_rows_are_drawn_by_perturbing_prior_and_ratings(seed, lengths, width):
    rng = np.random.default_rng(seed)
    (indptr, rated, values), partners, offsets, trust = given_ = problem(rng, lengths, width)
    priors, spreads, shocks = (floats(rng, len(lengths), width, low=low) for low in (-1, 0.05, -1))
    means, variances, draws, errors = priors.copy(), spreads.copy(), shocks.copy(), floats(rng, indptr[-1])
    draw_short_vectors(*given_, means, variances, draws, np.arange(len(lengths)), errors)
    for row in range(len(lengths)):
        mine = slice(indptr[row], indptr[row + 1])
        design = (partners * trust[:, None])[rated[mine]].astype(float)
        targets = (values[mine] - offsets[rated[mine]]) * trust[rated[mine]]
        covariance = np.linalg.inv(design.T @ design + np.diag(1 / spreads[row]))
        mean = covariance @ (design.T @ targets + priors[row] / spreads[row])
        draw = mean + covariance @ (design.T @ errors[mine] + shocks[row] / np.sqrt(spreads[row]))
        np.testing.assert_allclose(means[row], mean, atol=1e-3)
        np.testing.assert_allclose(draws[row], draw, atol=1e-3)
        np.testing.assert_allclose(variances[row], np.diag(covariance), atol=1e-3)


@given(seeds, st.lists(st.integers(0, 4), min_size=2, max_size=4), widths)
def test_misses_of_later_rows(seed, lengths, width):
    rng = np.random.default_rng(seed)
    (indptr, rated, values), partners, offsets, trust = problem(rng, lengths, width)
    vectors = floats(rng, len(lengths), width)
    estimates = offsets[rated] + (np.repeat(vectors, lengths, axis=0) * partners[rated]).sum(axis=1)
    found = rating_errors((indptr[1:], rated, values), partners, offsets, trust, vectors[1:])
    np.testing.assert_allclose(found, ((values - estimates) * trust[rated])[lengths[0] :], atol=1e-4)


@given(seeds, widths)
def test_passes_over_the_weights_reach_ridge_regression(seed, width):
    rng = np.random.default_rng(seed)
    design, targets = floats(rng, 12, 5) * (rng.random((12, 5)) < 0.5), floats(rng, 12, width)
    postings, ridges, shocks = sp.csr_array(design.T), floats(rng, 5, width, low=0.5), floats(rng, 5, width)
    weights, residuals = np.zeros((5, width), np.float32), targets.copy()
    for _ in range(100):
        draw_weights((postings.indptr, postings.indices, postings.data), ridges, shocks, weights, residuals)
    for column in range(width):
        gram, side = design.T @ design + np.diag(ridges[:, column]), design.T @ targets[:, column] + shocks[:, column]
        np.testing.assert_allclose(weights[:, column], np.linalg.solve(gram, side), atol=1e-3)
    np.testing.assert_allclose(residuals, targets - design @ weights, atol=1e-3)


@given(st.lists(st.lists(st.integers(0, 50), max_size=8), min_size=1, max_size=3), st.integers(-5, 55))
def test_recent_means_weigh_the_nearest_values(rows, moment):
    stamps = np.array([time for row in rows for time in sorted(row)], np.int64)
    indptr, values, spans = np.cumsum([0, *map(len, rows)]), np.sin(stamps, dtype=np.float32), np.array([1.0, 10.0])
    row_indices = np.arange(len(rows), dtype=np.int32)
    found = recent_means((indptr, stamps, values), row_indices, np.full(len(rows), moment), spans, 2, 3.0)
    for row, means in zip(map(sorted, rows), found, strict=True):
        near = np.array([time for time in row if time < moment][-2:] + [time for time in row if time >= moment][:2])
        weights = 1 / (1 + np.abs(near - moment) / spans[:, None])
        np.testing.assert_allclose(means, weights @ np.sin(near) / (weights.sum(axis=1) + 3), atol=1e-5)
