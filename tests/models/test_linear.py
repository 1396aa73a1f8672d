import numpy as np
from scipy.sparse import csr_array
from support import dataset

from matinee import ItemKNN
from matinee.models.base import Scorer
from matinee.models.linear.scorer import Weights


def test_weights_are_the_sum_of_a_dense_head_and_sparse_links():
    weights = Weights(np.float32([[0, 1], [2, 0]]), csr_array(np.float32([[0, 10, 20], [0, 0, 0], [30, 0, 0]])))
    assert weights.between(np.array([2, 0]), np.array([1, 2, 0])).tolist() == [[0, 0, 30], [11, 20, 0]]


def test_on_a_wide_catalog_lists_are_those_of_the_whole_table():
    rng = np.random.default_rng(0)
    data = dataset([(user, rng.integers(900), rng.integers(1, 6)) for user in range(900) for _ in range(3)])
    scorer, histories, allowed = ItemKNN(neighbors=4).fit(data), data.histories, rng.random(len(data.items)) < 0.9
    for n in (6, len(data.items)):
        found = scorer.top(histories, n, allowed, histories)
        np.testing.assert_array_equal(found, Scorer.top(scorer, histories, n, allowed, histories))
    assert set(np.sign(found.scores[found.items >= 0])) == {-1, 0, 1}
