import numpy as np
import pytest
from scipy.sparse import random_array

from matinee.kernels.sparse import NO_VALUES, Sparse, transposed


@pytest.mark.parametrize("threads", ["1", "3"])
@pytest.mark.parametrize("shape", [(1, 1), (7, 300), (3000, 700)])
def test_turning_equals_scipys(shape, threads, monkeypatch):
    monkeypatch.setenv("MATINEE_THREADS", threads)
    matrix = random_array(shape, density=0.4, format="csr", dtype=np.float32, rng=0)
    for ours, theirs in zip(Sparse.of(transposed(matrix)), Sparse.of(matrix.T.tocsr()), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_a_run_of_rows_without_values_turns_too():
    rows = Sparse(np.array([0, 1, 3, 4]), np.int32([0, 2, 1, 2]), NO_VALUES).rows(slice(1, 3))
    assert [list(part) for part in rows.transposed(4)] == [[0, 0, 1, 3, 3], [0, 0, 1], []]
