import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from matinee.kernels.membership import look_up, within_runs


@given(st.lists(st.tuples(st.lists(st.integers(0, 5)), st.lists(st.integers(-1, 5)))))
def test_it_agrees_with_sets(rows):
    def packed(side):
        runs = [row[side] for row in rows]
        return np.cumsum([0, *map(len, runs)]), np.array([item for run in runs for item in run], np.int32)

    (offsets, items), (indptr, sought) = packed(0), packed(1)
    found = within_runs(items, offsets[:-1], offsets[1:], indptr, sought, 6)
    assert found.tolist() == [item in held for held, wanted in rows for item in wanted]


def test_looking_up_gives_the_value_of_the_place_in_the_rows_own_list():
    lists, sought = np.int32([[2, 0, -1], [1, 3, 2]]), np.int32([[0, 1, 2, -1], [0, 2, 1, -1]])
    assert look_up(lists, np.float32([9, 8, 7]), sought, 4).tolist() == [[8, 0, 9, 0], [0, 7, 9, 0]]
