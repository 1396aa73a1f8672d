import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from matinee.kernels import bands
from matinee.kernels.gram import add_gram
from matinee.kernels.inverse import BLOCK, invert
from matinee.kernels.sparse import Sparse


@given(st.integers(1, 30), st.integers(1, 30), st.integers(0, 99))
def test_the_gram_matrices_of_shards_add_up_to_the_dense_product(users, items, seed):
    matrix = sp.random_array((users, items), density=0.3, format="csr", dtype=np.float32, rng=seed)
    total = np.zeros((items, items), np.float32)
    for shard in (matrix[: users // 2], matrix[users // 2 :]):
        add_gram(total, Sparse.of(shard))
    np.testing.assert_allclose(np.tril(total), np.tril((matrix.T @ matrix).toarray()), atol=1e-5)


def test_a_dense_corner_is_found_and_changes_no_sum_or_count(monkeypatch):
    monkeypatch.setattr(bands, "TABLE_CELLS", 20_000)
    rng = np.random.default_rng(0)
    is_stored = rng.random((2500, 330)) < np.outer(3 * rng.random(2500) ** 3, np.linspace(1, 0, 330) ** 2)
    table = (rng.integers(-1, 4, is_stored.shape) * is_stored).astype(np.float32)
    by_user = Sparse.of(sp.csr_array(is_stored))._replace(values=table[is_stored])
    split, total = bands.Split.of(by_user, 330), np.zeros((330, 330), np.float32)
    assert len({0, *(group.head for group in split.groups)}) > 1
    assert 0 < len(split.by_user.columns) < is_stored.sum() / 2

    add_gram(total, by_user)
    assert np.array_equal(np.tril(total), np.tril(table.T @ table))
    counts, ones = np.zeros_like(total), is_stored.astype(np.float32)
    split.add_dense(total, slice(0, 330), counts)
    rest = split.by_user._replace(values=np.ones_like(split.by_user.values)).matrix(330)
    assert counts.max() > 255
    assert np.array_equal(np.tril(counts + (rest.T @ rest).toarray()), np.tril(ones.T @ ones))


def positive_definite(size):
    rows = np.random.default_rng(size).random((size + 5, size)) < 0.1
    return rows.T.astype(np.float32) @ rows + np.eye(size, dtype=np.float32)


@pytest.mark.parametrize("size", [1, 7, BLOCK, 3 * BLOCK + 1])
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
