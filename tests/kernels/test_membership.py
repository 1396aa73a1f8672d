import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from matinee.kernels.membership import within_runs


@given(st.lists(st.tuples(st.lists(st.integers(0, 5)), st.lists(st.integers(-1, 5)))))
def test_it_agrees_with_sets(rows):
    def packed(side):
        runs = [row[side] for row in rows]
        return np.cumsum([0, *map(len, runs)]), np.array([item for run in runs for item in run], np.int32)

    (offsets, items), (indptr, sought) = packed(0), packed(1)
    found = within_runs(items, offsets[:-1], offsets[1:], indptr, sought, 6)
    assert found.tolist() == [item in held for held, wanted in rows for item in wanted]
