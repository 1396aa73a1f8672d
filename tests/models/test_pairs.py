import numpy as np
from sklearn.metrics.pairwise import cosine_similarity
from support import ratings

import matinee
from matinee.models.knn import pairs


def test_by_default_similar_items_are_those_with_the_likest_fans(monkeypatch):
    monkeypatch.setattr(pairs, "BLOCK_PAIRS", 200)
    data = matinee.read(ratings())
    allowed, items = np.arange(len(data.items)) % 3 > 0, np.arange(len(data.items), dtype=np.int32)[::-1].copy()
    cosines = cosine_similarity(data.welcomed.T.toarray()) * allowed * ~np.eye(len(items), dtype=bool)
    top = pairs.closest_by_users(items, 5, allowed, data)
    np.testing.assert_allclose(top.scores, -np.sort(-cosines[items])[:, :5], rtol=1e-5)
    np.testing.assert_allclose(top.scores, np.take_along_axis(cosines[items], top.items, axis=1), rtol=1e-5)
