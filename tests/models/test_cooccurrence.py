import numpy as np
import pytest
from scipy.sparse import csr_array, random_array

from matinee.kernels import bands, neighbors
from matinee.kernels.sparse import Sparse
from matinee.models.knn.cooccurrence import top_cooccurrences
from matinee.models.knn.pairs import Pairs


def counts(users, items, density):
    matrix = random_array((users, items), density=density, rng=0, dtype=np.float32, format="csr")
    matrix.data = np.ceil(matrix.data * 3)
    return matrix


@pytest.mark.parametrize("threads", ["1", "3"])
@pytest.mark.parametrize("shape", [(300, 150, 0.2), (100, 400, 0.02)], ids=["dense", "wide"])
@pytest.mark.parametrize("head", [0, 1, 2])
@pytest.mark.parametrize("popular_terms", [0, 4, 1000])
def test_the_top_equals_that_of_the_whole_table(popular_terms, head, shape, threads, monkeypatch):
    monkeypatch.setattr(
        bands, "_heads", lambda _, groups, __: [bands.BAND * max(head - at, 0) for at in range(len(groups))]
    )
    for name, value in {"GROUP_USERS": 40, "GROUP_ENTRIES": 1000, "LEAST_WORK": 1, "TABLE_CELLS": 4000}.items():
        monkeypatch.setattr(bands, name, value)
    monkeypatch.setattr(neighbors, "POPULAR_TERMS", popular_terms)
    monkeypatch.setattr(neighbors, "OFFERS", 50)
    monkeypatch.setenv("MATINEE_THREADS", threads)
    matrix = counts(*shape)
    source, target = 2.0 ** np.random.default_rng(1).integers(-2, 2, (2, shape[1]))
    table = source[:, None] * (matrix.T @ matrix).toarray() * target
    np.fill_diagonal(table, 0)
    links = top_cooccurrences(Sparse.of(matrix), 5, source, target)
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
    places, ones = np.array([[49_999, 49_999], [49_998, 49_999]], np.int32), np.ones(50_000)
    matrix = csr_array((np.array([2, 3], np.float32), tuple(places)), (50_000, 50_000))
    links = top_cooccurrences(Sparse.of(matrix), 2, ones, ones)
    assert (links.nnz, links[49_998, 49_999], links[49_999, 49_998]) == (2, 6, 6)


def test_an_empty_matrix_has_no_pairs():
    assert top_cooccurrences(Sparse.of(csr_array((3, 4), dtype=np.float32)), 2, *np.ones((2, 4))).nnz == 0
