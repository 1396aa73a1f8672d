"""The kernels of the default model beside slow, plain twins."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from matinee.data.features import Features
from matinee.data.feedback import Feedback
from matinee.data.histories import Histories
from matinee.kernels import blending, merging
from matinee.kernels.credits import add_source, two_largest
from matinee.kernels.sparse import Sparse
from matinee.models.blend import sources, views
from matinee.models.blend.past import Past, Shape
from matinee.models.blend.signals import peers, precedents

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
    votes = (wanted * counts**-peers.RARITY @ chosen.T) ** 2 / (chosen.sum(axis=1) + 5)
    votes[wanted @ chosen.T == chosen.sum(axis=1)] = 0
    votes *= (wanted.sum(axis=1) / np.maximum(votes.sum(axis=1), 1e-30))[:, None]
    table, queries = np.zeros(wanted.shape, np.float32), histories(asked)
    peers.Peers.of(histories(rows)).add_to(table, queries.sparse(np.ones(len(queries.items), np.float32)))
    assert_allclose(table, votes @ chosen * (counts / counts.max()) ** -peers.DISCOUNT, rtol=1e-4)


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


@given(seeds, logs)
def test_views_are_mixed_by_each_historys_weights(rng, rows):
    log = histories(rows)
    weights, views = rng.random((len(rows), 3, 4), np.float32), rng.random((4, len(log.items)), np.float32)
    expected = np.einsum("esv,ve->se", weights[log.row_indices], views)
    assert_allclose(blending.mix_views(log.indptr, weights, views), expected, rtol=1e-5)


@given(seeds, logs)
def test_each_source_gives_the_product_with_its_weights_as_a_table_and_at_candidates(rng, rows):
    log, head = histories(rows), ITEMS - 2
    profiles = log.sparse(rng.standard_normal(len(log.items), np.float32))
    dense, links = rng.standard_normal((head, head), np.float32), sparse(rng, head, head)
    points, lift = rng.standard_normal((head, 3), np.float32), 1 + rng.random(head, np.float32)
    kinds = rng.standard_normal((2, sources.WIDE), np.float32)[np.arange(head) % 2]
    assert sources.Vectors(kinds)._axes[0].shape == (sources.WIDE, 2)
    features = Features((), sparse(rng, ITEMS, 5), np.zeros(ITEMS))
    for source, weights in [
        (sources.Dense(dense), dense),
        (sources.Links(links), links.toarray()),
        (sources.Vectors(points, lift), points @ points.T * lift / lift[:, None]),
        (sources.Vectors(kinds), kinds @ kinds.T),
        (sources.Matches(features), (features.matrix @ features.matrix.T).toarray()),
    ]:
        expected = log.matrix(profiles.values) @ np.pad(weights, (0, ITEMS - len(weights)))
        table, candidates = (
            np.zeros(expected.shape, np.float32),
            rng.integers(ITEMS, size=(len(rows), 4), dtype=np.int32),
        )
        source.add_to(table, profiles)
        assert_allclose(table, expected, atol=1e-4)
        assert_allclose(source.at(profiles, candidates), np.take_along_axis(expected, candidates, axis=1), atol=1e-4)
        between = np.pad(weights, (0, ITEMS - len(weights)))[log.items[:, None], candidates[log.row_indices]]
        assert_allclose(source.between(log.indptr, log.items, candidates), between, atol=1e-4)


@given(logs, logs)
def test_precedents_vote_for_what_came_around_them(rows, asked):
    log = histories(rows)
    past = Past(replace(log, times=np.arange(len(log.items))), Shape(ITEMS, True, np.ones(ITEMS), len(rows)))
    queries, reach = histories(asked), precedents.REACH
    for part in precedents.fit(past) if len(log.items) else ():
        expected = np.zeros((len(asked), ITEMS))
        for line, history in zip(expected, asked, strict=True):
            fading, total = dict(zip(history[::-1], precedents.FADING, strict=False)), precedents.DOUBT
            for item, anchor in zip(history[::-1], precedents.ANCHORS, strict=False):
                for row in (row for row in rows if item in row and len(row) > 1):
                    gaps = reach + np.arange(len(row)) - row.index(item)
                    found = precedents.NEARNESS[gaps] @ [fading.get(other, 0) for other in row]
                    total += (say := anchor * (found / sum(fading.values())) ** 3)
                    line[row] += say * precedents.VOTES[part.name][gaps]
            line[:] = -len(history) * np.sqrt(line / total)
        table = np.zeros(expected.shape, np.float32)
        part.value.add_to(table, queries.sparse(-np.ones(len(queries.items), np.float32)))
        assert_allclose(table, expected, rtol=1e-4)
        assert part.value.is_sound()
        assert not len(part.value.places) or not replace(part.value, places=part.value.places + 99).is_sound()


@given(seeds, logs)
def test_views_weigh_entries_by_their_number_strength_and_place(rng, rows):
    log, unordered = histories(rows), rng.random(len(rows)) < 0.3
    log = replace(log, unordered=unordered)
    vars(log)["strength"] = rng.choice(np.float32([0, 1, 2]), len(log.items))
    found = views.weigh(log)
    for first, stop, is_unordered in zip(log.indptr, log.indptr[1:], unordered, strict=False):
        if n := stop - first:
            strength, fading = log.strength[first:stop], np.exp(-np.arange(n)[::-1] / np.c_[[12, 4, 1]])
            fading *= fading >= 0.02
            fading /= np.sqrt(fading.sum(axis=1, keepdims=True))
            graded = np.array([strength >= 1, strength - (strength.sum() + 3) / (n + 3)]) / n**0.5
            ordered = np.broadcast_to(fading.mean(axis=1, keepdims=True), fading.shape) if is_unordered else fading
            expected = np.vstack(np.broadcast_arrays(n**-0.5, 1 / n, *graded, *ordered, ~is_unordered / n, 1 / n))
            assert_allclose(found[:, first:stop], expected, atol=1e-6)


@given(seeds)
def test_packed_weights_are_within_half_a_step_of_their_rows_largest(rng):
    weights, items = rng.standard_normal((ITEMS, ITEMS), np.float32), np.arange(ITEMS, dtype=np.int32)
    all_pairs = np.array([0, ITEMS]), items, items[None]
    errors = sources.Dense.packed(weights.copy()).between(*all_pairs) - weights
    assert (np.abs(errors) <= np.abs(weights).max(axis=1, keepdims=True) / 253).all()
    falling = -np.sort(-np.abs(weights))
    errors = sources.Links.packed(sp.csr_array(falling), 4).between(*all_pairs) - falling * (items < 4)
    assert (np.abs(errors) <= falling[:, :1] / 509).all()


def test_a_source_is_added_by_each_entrys_weight_and_by_one_for_all():
    added, alike = np.ones((2, 2, 2), np.float32)
    add_source(added, alike, np.float32([[1, 2], [3, 4]]), np.float32([10, 0]), 0.5)
    assert (added.tolist(), alike.tolist()) == ([[11, 21], [1, 1]], [[1.5, 2], [2.5, 3]])


@given(seeds, logs)
def test_the_two_largest_positive_credits_are_cited(rng, rows):
    log = histories(rows)
    table, is_citable = rng.standard_normal((len(log.items), 3), np.float32), rng.random(len(log.items)) < 0.8
    entries, largest = two_largest(log.indptr, table, is_citable)
    for row, place in np.ndindex(len(rows), 3):
        own = [at for at in range(*log.indptr[row : row + 2]) if is_citable[at] and table[at, place] > 0]
        best = [*sorted(own, key=lambda at: -table[at, place]), -1, -1][:2]
        assert entries[:, row, place].tolist() == best
        assert largest[:, row, place].tolist() == [table[at, place] if at >= 0 else 0 for at in best]
