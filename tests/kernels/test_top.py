import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from matinee.kernels.top import Top, finish, offer, select, take_in_order

SCORES = st.sampled_from([-np.inf, -2.0, 0.0, 0.5, 1.0, 3.0])  # Few values, so that ties are common.


def plain_top(line, eligible, n):
    best = sorted((item for item in np.flatnonzero(eligible) if line[item] > -np.inf), key=lambda item: -line[item])[:n]
    return [*best, *[-1] * (n - len(best))], [*line[best], *[-np.inf] * (n - len(best))]


def runs(mask):
    return np.concatenate([[0], np.cumsum(mask.sum(axis=1))]), np.nonzero(mask)[1].astype(np.int32)


@st.composite
def tables(draw):
    shape = draw(st.integers(1, 4)), draw(st.integers(1, 150))
    return draw(arrays(np.float32, shape, elements=SCORES)), draw(arrays(bool, shape[1])), draw(arrays(bool, shape))


@given(tables(), st.integers(1, 12))
def test_select_equals_a_stable_sort(drawn, n):
    table, barred, skipped = drawn
    top = Top.blank(len(table), n)
    select(table.copy(), ~barred, *runs(skipped), *top)
    for row, line in enumerate(table):
        assert (list(top.items[row]), list(top.scores[row])) == plain_top(line, ~barred & ~skipped[row], n)


@given(tables(), st.integers(1, 12), st.randoms())
def test_the_order_of_offers_does_not_matter(drawn, n, random):
    line, (items, scores) = drawn[0][0], Top.blank(1, n)
    for item in random.sample(range(len(line)), len(line)):
        offer(items[0], scores[0], np.int32(item), line[item])
    finish(items[0], scores[0])
    assert (list(items[0]), list(scores[0])) == plain_top(line, np.ones(len(line), bool), n)


@given(tables(), st.integers(1, 12))
def test_taking_from_one_ranking_equals_ranking_each_row(drawn, n):
    (line, *_), barred, skipped = drawn
    ranked, scores = plain_top(line, ~barred, len(line))
    top = Top.blank(len(skipped), n)
    take_in_order(np.array(ranked, np.int32), np.array(scores, np.float32), *runs(skipped), len(line), *top)
    for row in range(len(skipped)):
        assert (list(top.items[row]), list(top.scores[row])) == plain_top(line, ~barred & ~skipped[row], n)
