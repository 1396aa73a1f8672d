"""Each kernel of the factor models against a plain twin."""

import os
import subprocess
import sys

import numpy as np
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls

from matinee.kernels import least_squares, nonnegative, sgd
from matinee.kernels.sparse import Sparse
from matinee.kernels.tiles import Tiles
from matinee.kernels.vectors import LANES, padded

seeds, ranks = st.integers(0, 999), st.sampled_from([1, 5, 16, 17, 40])
ROWS, COLUMNS = 6, 23


def table(values):
    result = padded(*values.shape)
    result[:, : values.shape[1]] = values
    return result


def problem(seed, rank):
    """Signed weights with rows of every length from empty up, and two tables."""
    rng = np.random.default_rng(seed)
    weights = rng.normal(1, 1, (ROWS, COLUMNS)) * (rng.random((ROWS, COLUMNS)) < np.linspace(0, 0.9, ROWS)[:, None])
    entries = Sparse.of(sp.csr_array(weights, dtype=np.float32))
    return weights, entries, table(rng.normal(size=(ROWS, rank))), table(rng.normal(size=(COLUMNS, rank)))


def close(actual, expected, tolerance=1e-4):
    np.testing.assert_allclose(actual, expected, atol=tolerance * max(np.abs(expected).max(), 1))


@given(st.integers(1, 5), st.integers(1, 70))
def test_a_padded_table_starts_on_a_cache_line_and_holds_whole_vectors(rows, columns):
    zeros = padded(rows, columns)
    assert zeros.ctypes.data % 64 == zeros.shape[1] % LANES == 0
    assert columns <= zeros.shape[1] < columns + LANES


@given(seeds, ranks)
def test_sums_over_entries(seed, rank):
    weights, entries, x, y = problem(seed, rank)
    rows, gradients, curvatures = np.zeros_like(x), np.zeros_like(x), np.zeros(ROWS, np.float32)
    least_squares.add_rows(rows, *entries, y)
    least_squares.add_gradients(gradients, x, *entries, y)
    least_squares.add_curvatures(curvatures, x, *entries, y)
    close(rows, weights @ y)
    close(gradients, (abs(weights) * (x @ y.T) - (1 + weights) * (weights > 0)) @ y)
    close(curvatures, (abs(weights) * (x @ y.T) ** 2).sum(axis=1))


@given(seeds, ranks)
def test_one_step_and_the_whole_solution(seed, rank):
    weights, entries, x, y = problem(seed, rank)
    spectrum, ridges = table(np.arange(rank)[None]), np.arange(2, 2 + ROWS, dtype=np.float32)
    stepped = x.copy()
    least_squares.descend(stepped, *entries, y, spectrum, ridges)
    solved = least_squares.solve(*entries, entries.values, y, spectrum, ridges)
    for row, w in enumerate(weights):
        diagonal = spectrum[0] + ridges[row]
        system = y.T * abs(w) @ y + np.diag(diagonal)
        gradient = system @ x[row] - (1 + w) * (w > 0) @ y
        direction = gradient / diagonal
        close(stepped[row], x[row] - direction * (gradient @ direction) / (direction @ system @ direction))
        close(solved[row], np.linalg.solve(system, w @ y), 1e-3)


@given(seeds, ranks)
def test_coordinate_descent_agrees_with_scipy(seed, rank):
    weights, entries, x, y = problem(seed, rank)
    y, ridges, sweeps = abs(y), np.full(ROWS, 4, np.float32), nonnegative.orders(rank, 500)
    shared, abreast, each = abs(x), abs(x), abs(x)
    nonnegative.descend_shared(shared, table(weights @ y), y.T @ y, ridges, sweeps)
    nonnegative.descend_abreast(abreast, table(weights @ y), y.T @ y, ridges, sweeps)
    nonnegative.descend_each(each, table(weights @ y), entries.indptr, entries.columns, y, ridges, sweeps)
    for row, w in enumerate(weights):
        for found, cells in ((shared, slice(None)), (abreast, slice(None)), (each, w != 0)):
            best, _ = nnls(np.vstack([y[cells, :rank], 2 * np.eye(rank)]), np.append(w[cells], np.zeros(rank)))
            close(found[row, :rank], best, 1e-3)


@given(seeds, ranks, st.sampled_from([1, 2]))
def test_gradient_descent_visits_each_rating_once_band_by_band(seed, rank, bands):
    _, (indptr, items, ratings), x, y = problem(seed, rank)
    ratings[::5] = np.nan
    fast = x / 4, np.zeros(ROWS, np.float32), y / 4, np.zeros(COLUMNS, np.float32)
    x, user_biases, y, item_biases = (array.astype(float) for array in fast)
    indptrs, *banded = sgd.band_entries(indptr, items, ratings, 1.0, 2.0, bands)
    for band in range(bands):
        sgd.sweep(indptrs[band], *banded, *fast, np.float32(0.05), np.float32(0.1))
        for user, item, rating in zip(np.repeat(range(ROWS), np.diff(indptr)), items, ratings, strict=True):
            if item // LANES % bands == band and not np.isnan(rating):
                error = (rating - 1) / 2 - user_biases[user] - item_biases[item] - x[user] @ y[item]
                user_biases[user] += 0.05 * (error - 0.1 * user_biases[user])
                item_biases[item] += 0.05 * (error - 0.1 * item_biases[item])
                x[user], y[item] = (
                    a + 0.05 * (error * b - 0.1 * a) for a, b in ((x[user], y[item]), (y[item], x[user]))
                )
    for actual, expected in zip(fast, (x, user_biases, y, item_biases), strict=True):
        close(actual, expected)


@given(seeds, ranks, st.integers(1, 400), st.integers(0, 150), st.integers(1, 30), st.sampled_from([0, -np.inf]))
def test_top_is_the_head_of_a_full_sort(seed, rank, known, unknown, n, blank):
    rng, size = np.random.default_rng(seed), known + unknown
    # Small whole numbers, so that sums are exact and ties are common; later items are shorter, so that the bound bites.
    x = table(rng.integers(-1, 2, (70, rank)))
    y = table(np.rint(rng.normal(size=(known, rank)) * 30 / (np.arange(known)[:, None] + 5)))
    offsets, allowed, skipped = (
        rng.integers(-1, 2, known) * (seed % 2),
        rng.random(size) < 0.8,
        rng.random((70, size)) < 0.2,
    )
    expected = np.pad(x @ y.T + offsets, ((0, 0), (0, unknown)), constant_values=blank)
    expected[~x.any(axis=1)] = blank
    tiles = Tiles.of(y, offsets, blank)
    assert np.array_equal(tiles.score(x, size), expected)

    expected[skipped | ~allowed] = -np.inf
    best = np.argsort(-expected, axis=1, kind="stable")[:, :n]
    scores = np.take_along_axis(expected, best, 1)
    top = tiles.top(x, best.shape[1], allowed, *Sparse.of(sp.csr_array(skipped))[:2])
    assert np.array_equal(top.items, np.where(scores > -np.inf, best, -1))
    assert np.array_equal(top.scores, scores)


def test_vectors_work_without_wide_registers_and_load_from_the_cache(tmp_path):
    script = """
import numpy as np
from matinee.kernels.least_squares import add_rows
sums, factors = np.zeros((1, 16), "f4"), np.arange(32, dtype="f4").reshape(2, 16)
add_rows(sums, np.array([0, 2]), np.array([0, 1], "i4"), np.array([2, 1], "f4"), factors)
print(int(sums.sum()), len(add_rows.stats.cache_hits))
"""
    plain = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    runs = [subprocess.check_output([sys.executable, "-c", script], env=plain, text=True) for _ in range(2)]
    assert runs == ["616 0\n", "616 1\n"]
