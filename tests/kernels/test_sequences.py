"""The evidence for what comes next, beside plain twins."""

from collections import Counter, defaultdict

import numpy as np
import pytest

from matinee.data.feedback import Feedback
from matinee.data.histories import Histories
from matinee.data.timelines import steps_of
from matinee.kernels import evidence as columns
from matinee.kernels.evidence import Queries, gather_evidence
from matinee.kernels.sequences import AFTER, BEFORE, NEXT, WITH
from matinee.models.repeats.tables import Tables

ITEMS, EVERY = 12, np.arange(12, dtype=np.int32)


def timelines(people):
    """From each person's steps, each a list of items. Steps are 100 seconds apart."""
    events = [[(item, 100 * at) for at, step in enumerate(steps) for item in step] for steps in people]
    items, times = np.array([event for some in events for event in some]).T
    return Histories(np.cumsum([0, *map(len, events)]), items.astype(np.int32), ITEMS, Feedback(), times=times.copy())


def evidence(tables, steps, row=-1, cart=()):
    log, cart = steps_of(timelines([steps])), np.array(cart, np.int32)
    queries = Queries(log.indptr[:1], log.indptr[1:], np.int32([row]), np.array([0]), np.array([len(cart)]), cart)
    _, items, shared, own, _ = gather_evidence(log, queries, tables.index, tables.end, ITEMS, 200, 120)
    assert len(set(items)) == len(items)
    return dict(zip(items.tolist(), shared, strict=True)), dict(zip(items.tolist(), own, strict=True))


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    return [
        [rng.permutation(ITEMS)[: rng.integers(1, 4)].tolist() for _ in range(rng.integers(1, 7))] for _ in range(20)
    ]


def test_links_match_their_plain_twin(people):
    sums, totals = np.zeros((ITEMS, ITEMS, 4)), np.ones(ITEMS)
    for steps in people:
        events = [(item, at) for at, step in enumerate(steps) for item in step]
        counts = Counter(item for item, _ in events)
        for source, then in events:
            totals[source] += counts[source] ** -0.5
            for target, now in events:
                weight = (source != target) * (counts[source] * counts[target] * len(steps[now])) ** -0.5
                channel = WITH if now == then else AFTER if now > then else BEFORE
                sums[target, source, channel] += weight / max(abs(now - then), 1) ** 0.5
                sums[target, source, NEXT] += weight * (now == then + 1)
    found = Tables.fit(timelines(people)).between(EVERY, EVERY)[:, :, :4]
    np.testing.assert_allclose(found, sums / totals[:, None], rtol=1e-4)


def test_habits_and_links_of_one_history(people):
    tables = Tables.fit(timelines(people))
    shared, own = evidence(tables, [[1, 2], [3], [1, 1], [4, 5]])
    habit = [columns.COUNT, columns.STEPS_SINCE, columns.STEPS_KNOWN, columns.SECONDS_SINCE, columns.FAST]
    assert own[1][habit].tolist() == [2, 2, 4, 1 + tables.end - 200, 1 / 4 + 1 / 16]
    assert not own[0].any()
    expected = tables.between(np.array([4, 5]), EVERY).mean(axis=1)
    np.testing.assert_allclose([shared[item][: expected.shape[1]] for item in range(ITEMS)], expected, rtol=1e-5)


def test_a_cart_is_the_last_step_and_no_candidate(people):
    tables = Tables.fit(timelines(people))
    shared, own = evidence(tables, [[1], [2]], cart=[2, 7])
    assert (own.keys(), own[1][columns.COUNT]) == (set(range(ITEMS)) - {2, 7}, 1)
    assert shared[0][WITH] == pytest.approx(tables.between(np.array([2, 7]), EVERY)[0, :, WITH].mean())


def test_neighbors_vote_for_what_they_chose_but_not_for_themselves():
    tables = Tables.fit(timelines([[[0], [1]], [[0], [2]], [[3], [0]], [[4], [5]]]))

    def votes(row, column):
        found = defaultdict(float, {item: one[column] for item, one in evidence(tables, [[0]], row)[0].items()})
        return [found[item] for item in (1, 2, 3, 5)]

    # The first two chose item 0 when half of the log was still to come, so each counts 1 / 1.5 of the third.
    assert votes(-1, columns.VOTES) == pytest.approx([2 / 7, 2 / 7, 3 / 7, 0])
    assert votes(0, columns.VOTES) == pytest.approx([0, 2 / 5, 3 / 5, 0])
    assert np.sign(votes(-1, columns.VOTES_AHEAD)).tolist() == [1, 1, 0, 0]
