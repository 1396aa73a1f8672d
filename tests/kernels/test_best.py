import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from matinee.kernels.best import keep_best
from matinee.kernels.sparse import Sparse
from matinee.kernels.top import Top

VALUES = st.sampled_from([-np.inf, np.nan, -0.0, 0.0, 1.0, np.inf]) | st.floats(-4, 4, width=32)


@given(arrays(np.float32, 60, elements=VALUES), st.integers(1, 70), st.integers(0, 60), st.randoms())
def test_merging_rows_in_any_order_equals_a_stable_sort(line, k, cut, random):
    own, floor = random.randrange(60), np.float32(random.choice([-3, 0.5]))
    top, order = Top.blank(1, k), np.array(random.sample(range(60), 60), np.int32)
    for part in (order[:cut], order[cut:]):
        keep_best(top, Sparse(np.array([0, len(part)]), part, line[part]), np.array([own], np.int32), floor)
    best = sorted((item for item in range(60) if line[item] >= floor and item != own), key=lambda item: -line[item])[:k]
    assert list(top.items[0]) == best + [-1] * (k - len(best))
    assert list(top.scores[0]) == [*line[best], *[-np.inf] * (k - len(best))]


def test_lists_become_the_rows_of_a_matrix_in_their_order():
    matrix = Top(np.int32([[4, -1], [-1, -1], [3, 2]]), np.float32([[9, 0], [0, 0], [8, 7]])).into_matrix(5)
    assert [list(part) for part in Sparse.of(matrix)] == [[0, 1, 1, 3], [4, 3, 2], [9, 8, 7]]
