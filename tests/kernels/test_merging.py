from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from matinee.kernels import merging

# Keys that differ only in their last bits share a bucket, which is then dealt again.
keys = st.integers(0, 2**64 - 1) | st.integers(0, 5) | st.integers(2**64 - 5, 2**64 - 1)


@given(st.lists(st.lists(keys, max_size=20) | st.lists(keys, min_size=40, max_size=60), max_size=4))
def test_runs_are_sorted_stably(runs):
    flat, indptr = [key for run in runs for key in run], np.cumsum([0, *map(len, runs)])
    expected = [at for start, stop in pairwise(indptr) for at in sorted(range(start, stop), key=flat.__getitem__)]
    order = np.arange(len(flat))
    merging.sort_runs(indptr, np.array(flat, np.uint64), order)
    assert order.tolist() == expected


@given(st.lists(st.integers(0, 4)))
def test_grouping_is_a_stable_sort(values):
    indptr, order = merging.group(np.array(values, np.int32), 5)
    assert order.tolist() == sorted(range(len(values)), key=values.__getitem__)
    assert np.diff(indptr).tolist() == [values.count(key) for key in range(5)]
