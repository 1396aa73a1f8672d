"""The kernels of the default model beside slow, plain twins."""

import numpy as np
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from matinee.data.feedback import Feedback
from matinee.data.histories import Histories
from matinee.kernels import blending, likeness, merging
from matinee.kernels.sparse import Sparse
from matinee.kernels.top import Top
from matinee.models.blend import sources

ITEMS = 9
seeds = st.integers(0, 2**31).map(np.random.default_rng)
logs = st.lists(st.lists(st.integers(0, ITEMS - 1), unique=True), min_size=1, max_size=8)


def histories(rows):
    items = np.array([item for row in rows for item in row], np.int32)
    return Histories(np.cumsum([0, *map(len, rows)]), items, ITEMS, Feedback())


def sparse(rng, *shape):
    return sp.csr_array(rng.random(shape, np.float32) * (rng.random(shape) < 0.4))


@given(seeds, st.integers(0, 9), st.sampled_from([0, 5, blending.TILE + 3]))
def test_products_add_to_the_first_items(rng, size, width):
    table, tastes, axes = (rng.random(shape, np.float32) for shape in [(3, width + 2), (3, size), (size, width)])
    expected = table + np.pad(tastes @ axes, ((0, 0), (0, 2)))
    blending.add_products(table, tastes, axes)
    assert_allclose(table, expected, rtol=1e-5)


@given(logs, seeds)
def test_followers_are_the_decayed_counts_of_what_came_soon_after(rows, rng):
    log, decay, lift = histories(rows), np.float32([1, 0.5, 0.2]), 1 + rng.random(ITEMS, np.float32)
    weights, expected = 1 + rng.random(len(log.items), np.float32), np.zeros((ITEMS, ITEMS))
    following = [(row[at], row[at + 1 : at + 4]) for row in rows for at in range(len(row))]
    for weight, (item, later) in zip(weights, following, strict=True):
        expected[item, later] += weight * decay[: len(later)] * lift[later]
    reach = np.array([len(later) for _, later in following], np.uint8)
    found = blending.sum_followers(merging.group(log.items, ITEMS), log.items, reach, weights, decay, lift)
    assert_allclose(Sparse(*found).matrix(ITEMS).toarray(), expected, rtol=1e-5)


@given(logs, logs)
def test_peers_vote_by_what_they_share_unless_they_have_nothing_to_add(rows, asked):
    chosen, wanted = (np.array([np.isin(range(ITEMS), row) for row in log], float) for log in (rows, asked))
    counts = np.maximum(chosen.sum(axis=0), 1)
    votes = (wanted * counts**-sources.RARITY @ chosen.T) ** 2 / (chosen.sum(axis=1) + 5)
    votes[wanted @ chosen.T == chosen.sum(axis=1)] = 0
    votes *= (wanted.sum(axis=1) / np.maximum(votes.sum(axis=1), 1e-30))[:, None]
    table, queries = np.zeros(wanted.shape, np.float32), histories(asked)
    sources.Peers.fit(histories(rows)).add_to(table, queries, np.ones(len(queries.items), np.float32))
    assert_allclose(table, votes @ chosen * (counts / counts.max()) ** -sources.PEER_DISCOUNT, rtol=1e-4)


@given(seeds)
def test_borrowing_mixes_scores(rng):
    table, shares = rng.random((2, 8), np.float32), sparse(rng, 3, 5)
    expected = np.hstack([table[:, :5], table[:, 5:] * (1 - shares.sum(axis=1)) + table[:, :5] @ shares.T])
    blending.borrow(table, *Sparse.of(shares))
    assert_allclose(table, expected, atol=1e-5)


@given(seeds)
def test_the_rank_loss_and_its_slopes(rng):
    values, weights = rng.standard_normal((3, 4, 7), np.float32), rng.standard_normal((3, 4), np.float32)
    gains, slopes = rng.choice(np.float32([-1, 0, 0, 0.5, 2]), (3, 7)), np.empty((3, 4), np.float32)

    def plain(weights):
        scores = np.einsum("qt,qtc->qc", weights.astype(float), values)
        behind = 1 / (np.exp(scores[:, :, None] - scores[:, None]) + 1 / blending.RANK_CAP)
        return (np.maximum(gains, 0) * np.log1p((behind * (gains >= 0)[:, None]).sum(axis=2))).sum()

    assert_allclose(blending.rank_loss(values, gains, weights, slopes), plain(weights), rtol=1e-4)
    nudges = 1e-5 * np.eye(12).reshape(12, 3, 4)
    assert_allclose(slopes.ravel(), [(plain(weights + one) - plain(weights - one)) / 2e-5 for one in nudges], atol=1e-3)


@given(seeds)
def test_likeness_follows_its_formula_and_the_search_finds_its_best(rng):
    links, features, emphasis = sparse(rng, 9, 9).tolil(), sparse(rng, 12, 5), 1 + rng.random(5, np.float32)
    links.setdiag(0)
    fame, queries = -np.sort(-rng.random(12, np.float32)), np.arange(12, dtype=np.int32)
    matches = features.toarray() * emphasis @ features.toarray().T
    squares = np.minimum(matches / np.maximum(matches.diagonal(), 1e-30)[:, None], 1) ** 2
    tastes = np.pad(links.toarray(), (0, 3))
    expected = fame * (tastes * (likeness.BASE + squares) + likeness.ALONE * squares) / likeness.WHOLE

    table = np.where(expected > 0, expected, -np.inf)
    arrays = Sparse.of(links.tocsr()), Sparse.of(features), emphasis, fame
    top, allowed = Top.blank(12, 3), rng.random(12) < 0.8
    likeness.most_alike(*top, allowed, queries, *arrays)
    assert_allclose(
        top.scores, -np.sort(-np.where(allowed & ~np.eye(12, dtype=bool), table, -np.inf))[:, :3], rtol=1e-4
    )
