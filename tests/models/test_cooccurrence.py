import numpy as np
import pytest
from scipy.sparse import csr_array, random_array

from matinee.kernels.bands import BAND
from matinee.kernels.sparse import Sparse
from matinee.models.knn import cooccurrence, pairs
from matinee.models.knn.cooccurrence import top_cooccurrences
from matinee.models.knn.pairs import Pairs


def counts(users, items, density):
    matrix = random_array((users, items), density=density, rng=0, dtype=np.float32, format="csr")
    matrix.data = np.ceil(matrix.data * 3)
    return matrix


@pytest.mark.parametrize("threads", ["1", "3"])
@pytest.mark.parametrize("shape", [(300, 150, 0.2), (100, 400, 0.02)], ids=["dense", "wide"])
@pytest.mark.parametrize("head", [0, BAND, None])
def test_the_top_equals_that_of_the_whole_table(head, shape, threads, monkeypatch):
    monkeypatch.setattr(cooccurrence, "_dense_head", lambda rows, _: len(rows.indptr) - 1 if head is None else head)
    monkeypatch.setattr(pairs, "BLOCK_PAIRS", 200)
    monkeypatch.setenv("MATINEE_THREADS", threads)
    matrix = counts(*shape)
    source, target = 2.0 ** np.random.default_rng(1).integers(-2, 2, (2, shape[1]))
    table = source[:, None] * (matrix.T @ matrix).toarray() * target
    np.fill_diagonal(table, 0)
    links = top_cooccurrences(matrix.T.tocsr(), 5, source, target)
    for item, line in enumerate(table):
        best = [other for other in np.argsort(-line, kind="stable")[:5] if line[other] > 0]
        span = slice(*links.indptr[item : item + 2])
        assert (list(links.indices[span]), list(links.data[span])) == (best, list(line[best]))


def test_the_sums_of_shares_of_the_users_add_up():
    def table(users):
        offsets, others, sums = Pairs.of(Sparse.of(users.T.tocsr()), users, 8)
        return np.stack([csr_array((column, others, offsets), (30, 30)).toarray() for column in sums.T])

    matrix = counts(100, 30, 0.2)
    np.testing.assert_array_equal(table(matrix[:40]) + table(matrix[40:]), table(matrix))


def test_the_last_cells_of_a_huge_matrix_do_not_overflow():
    places = np.array([[49_999, 49_999], [49_998, 49_999]], np.int32)
    links = top_cooccurrences(csr_array((np.array([2, 3], np.float32), tuple(places[::-1])), (50_000, 50_000)), 2)
    assert (links.nnz, links[49_998, 49_999], links[49_999, 49_998]) == (2, 6, 6)


def test_an_empty_matrix_has_no_pairs():
    assert top_cooccurrences(csr_array((3, 4), dtype=np.float32), 2).nnz == 0
