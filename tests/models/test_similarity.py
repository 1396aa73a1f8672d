"""Every measure, between items and between users, against scikit-learn, SciPy and Surprise."""

from functools import cache

import numpy as np
import pytest
import surprise
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import cosine_similarity, nan_euclidean_distances
from support import dataset, ratings, real

import matinee
from matinee import ItemKNN, UserKNN

DATA = dataset(ratings(70, 40).rows())
STARS = DATA.histories.matrix(DATA.histories.values).toarray().astype(float)
STARS[STARS == 0] = np.nan
MEASURES = ["cosine", "pearson", "adjusted-cosine", "jaccard", "manhattan", "euclidean"]


def by_surprise(vectors, name):
    rated = np.argwhere(~np.isnan(vectors))
    by_place = {place: [(row, vectors[row, place]) for row in rated[rated[:, 1] == place, 0]] for place in rated[:, 1]}
    return getattr(surprise.similarities, name)(len(vectors), by_place, 1)


def expected(vectors, name, missing):
    """The similarities between rows, and how many ratings each pair shares."""
    is_rated = ~np.isnan(vectors)
    shared = is_rated.astype(float) @ is_rated.T
    if name == "adjusted-cosine":
        name, vectors = "cosine", vectors - np.nanmean(vectors, axis=0)
    if name == "jaccard":
        return 1 - cdist(is_rated, is_rated, "jaccard"), shared
    if missing != "skip":
        filled = np.nan_to_num(vectors, nan=missing)
        if name in ("cosine", "pearson"):
            return (cosine_similarity if name == "cosine" else np.corrcoef)(filled), shared
        return 1 / (1 + cdist(filled, filled, name.replace("manhattan", "cityblock"))), shared
    if name == "euclidean":
        return 1 / (1 + nan_euclidean_distances(vectors) / np.sqrt(vectors.shape[1])), shared
    if name == "manhattan":
        return 1 / (1 + np.nansum(abs(vectors[:, None] - vectors), axis=2) / np.maximum(shared, 1)), shared
    if (vectors == 0).any():  # Surprise would divide by zero.
        filled = np.nan_to_num(vectors)
        squares = filled**2 @ is_rated.T
        return filled @ filled.T / np.sqrt(np.maximum(squares * squares.T, 1e-20)), shared
    return by_surprise(vectors, name), shared


@pytest.mark.parametrize("shrink", [0, 5])
@pytest.mark.parametrize("missing", [0, 2.5, "skip"])
@pytest.mark.parametrize("name", MEASURES)
def test_measures_match_independent_ones(name, missing, shrink):
    settings = {"similarity": name, "missing": missing, "shrink": shrink, "neighbors": 6, "normalize": "z-score"}
    items, users = ItemKNN(**settings).fit(DATA), UserKNN(**settings).fit(DATA)
    size = len(DATA.items)
    top = items.neighbors(np.arange(size, dtype=np.int32), size, np.ones(size, bool), DATA)
    of_items = np.full((size, size + 1), -np.inf)
    np.put_along_axis(of_items, *top, axis=1)
    of_users = np.stack([users.user_similarity(DATA.histories[row : row + 1], DATA) for row in range(len(STARS))])
    for found, vectors in ((of_users, STARS), (of_items[:, :size], STARS.T)):
        table, shared = expected(vectors, name, missing)
        table = np.nan_to_num(table) * (shared / (shared + shrink) if shrink else 1)
        np.fill_diagonal(table, 0)
        np.fill_diagonal(found, 0)
        table[(shared == 0) & (missing == "skip")] = 0
        assert np.isfinite(found[shared > 0]).all()
        np.testing.assert_allclose(np.nan_to_num(found, neginf=0), table, atol=2e-5)
    best = np.sort(np.maximum(table * (shared > 0), 0))[:, -6:]
    np.testing.assert_allclose(np.sort(items.links.toarray())[:, -6:], best, atol=2e-5)


@cache
def movielens(min_item_ratings):
    return matinee.read(real("ml-latest-small/ratings.csv"), min_item_ratings=min_item_ratings)


@pytest.mark.parametrize(
    ("name", "missing", "minimum", "column", "nearest", "within"),
    [
        ("cosine", 0, 0, "score", {733: 0.5228, 32: 0.5107, 293: 0.4971, 16: 0.4928, 608: 0.4859}, 5e-5),
        ("cosine", 2.5, 0, "score", {2976: 0.975681, 3265: 0.975580, 82667: 0.975559}, 1e-6),
        ("manhattan", 0, 11, "distance", {112: 354.5, 198: 357.5, 494: 364.0}, 0),
    ],
)
def test_the_neighbors_of_heat(name, missing, minimum, column, nearest, within):
    found = matinee.fit(movielens(minimum), ItemKNN(similarity=name, missing=missing, shrink=0)).similar(
        6, len(nearest)
    )
    assert found["item"].cast(int).to_list() == list(nearest)
    assert found[column].to_list() == pytest.approx(list(nearest.values()), abs=within)


@pytest.mark.parametrize("name", MEASURES)
def test_one_shared_user_does_not_beat_fifty_who_agree(name):
    rows = [(user, item, stars) for user in range(50) for item, stars in (("x", 1 + user % 5), ("y", 1 + user % 5))]
    rows += [(user, "opposite", 5 - user % 5) for user in range(1, 50, 3)] + [(4, "fluke", 5), (0, "y", 1.5)]
    assert matinee.fit(dataset(rows), ItemKNN(similarity=name, missing="skip")).similar("x")["item"][0] == "y"


def test_parallel_vectors_have_cosine_one_and_a_zero_vector_zero():
    rows = [("a", "x", 3), ("a", "y", 6), ("a", "z", 0)]
    rec = matinee.fit(dataset(rows, matinee.data.feedback.Feedback("stars", 0, 10)), ItemKNN(shrink=0))
    assert rec.similar("x").rows() == [("y", pytest.approx(1)), ("z", 0)]
    assert rec.similar("y")["item"][0] == "x"
