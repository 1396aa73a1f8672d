import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from matinee.kernels.gram import BLOCK, add_gram, both_ways, invert, mirror


@given(st.integers(1, 30), st.integers(1, 30), st.integers(1, 30), st.integers(0, 99))
def test_gram_of_shards_is_the_dense_product_over_the_head(users, items, head, seed):
    matrix = sp.random_array((users, items), density=0.3, format="csr", dtype=np.float32, rng=seed)
    total = np.zeros((min(head, items),) * 2, np.float32)
    add_gram(total, *both_ways(matrix[: users // 2], head))
    add_gram(total, *both_ways(matrix[users // 2 :], head))
    mirror(total)
    dense = matrix.toarray()[:, :head]
    np.testing.assert_allclose(total, dense.T @ dense, atol=1e-5)


def positive_definite(size):
    rows = np.random.default_rng(size).random((size + 5, size)) < 0.1
    return rows.T.astype(np.float32) @ rows + np.eye(size, dtype=np.float32)


@pytest.mark.parametrize("size", [1, 7, BLOCK, 2 * BLOCK + 1])
def test_inverse_reads_only_the_lower_triangle(size):
    inverse = np.tril(matrix := positive_definite(size))
    invert(inverse)
    np.testing.assert_allclose(inverse, np.linalg.inv(matrix.astype(float)), atol=2e-5)


def test_inverse_has_the_same_bits_at_any_thread_count(monkeypatch):
    inverses = {threads: positive_definite(2 * BLOCK + 50) for threads in "13"}
    for threads, matrix in inverses.items():
        monkeypatch.setenv("MATINEE_THREADS", threads)
        invert(matrix)
    assert np.array_equal(*inverses.values())


def test_a_singular_matrix_is_refused():
    with pytest.raises(np.linalg.LinAlgError):
        invert(np.ones((3, 3), np.float32))
