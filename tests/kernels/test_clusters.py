import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist, squareform

from matinee.kernels.clusters import clusters


@pytest.mark.parametrize("seed", range(5))
def test_without_doubt_they_are_those_of_scipys_average_linkage(seed):
    rng = np.random.default_rng(seed)
    distances, weights = pdist(rng.random((30, 2))), rng.random(30)
    found, labels = (
        clusters(1 - squareform(distances), weights, 0.7),
        fcluster(linkage(distances, "average"), 0.3, "distance"),
    )
    expected = [np.flatnonzero(labels == label).tolist() for label in set(labels)]
    assert [one.tolist() for one in found] == sorted(expected, key=lambda members: -weights[members].sum())


def test_doubt_merges_small_groups_before_large_ones():
    likeness = np.kron(np.eye(2), np.ones((3, 3)))
    assert len(clusters(likeness, np.ones(6), 0.5, doubt=1)) == 2  # 0 - 0.5 + 1/3 is below 0.
    assert len(clusters(likeness[2:4, 2:4], np.ones(2), 0.5, doubt=1)) == 1
