import numpy as np
import polars as pl
import pytest
from support import films, ratings, real

import matinee


@pytest.fixture(scope="module")
def published():
    folder = real("ml-100k")
    rec = matinee.fit(matinee.read(folder / "u1.base", items=folder / "u.item"), matinee.BayesianFM())
    names = ["user", "item", "rating", "timestamp"]
    return rec, pl.read_csv(folder / "u1.test", separator="\t", has_header=False, new_columns=names)


def test_the_published_error_is_matched_with_honest_uncertainty(published):
    rec, test = published
    predicted = rec.predict(test.drop("rating"))
    errors = (predicted["prediction"] - test["rating"]).to_numpy()
    assert np.sqrt(np.mean(errors**2)) < 0.880
    for third in np.array_split(predicted["uncertainty"].arg_sort().to_numpy(), 3):
        assert errors[third].std() == pytest.approx(predicted["uncertainty"][third].mean(), rel=0.1)


def test_a_dislike_pushes_the_sequel_down(published):
    rec, _ = published

    def rank(history):
        return rec.recommend(history={"Fargo": 4, **history}, n=2000)["title"].index_of("Return of the Jedi (1983)")

    assert rank({"Star Wars": 5}) < rank({}) < rank({"Star Wars": 1})


def test_the_saved_model_does_not_grow_with_the_chain(tmp_path):
    data, sizes = matinee.read(ratings(), items=films()), []
    for epochs in (10, 90):
        matinee.fit(data, matinee.BayesianFM(8, epochs)).save(tmp_path / "model")
        sizes.append((tmp_path / "model").stat().st_size)
    assert sizes[1] == pytest.approx(sizes[0], rel=0.01)


def test_without_popularity_lists_follow_the_predictions_and_need_no_new_chain():
    data, usual, plain = matinee.read(ratings(), items=films()), matinee.BayesianFM(8, 20), matinee.BayesianFM(8, 20, 0)
    scorer = plain.refit(data, usual, usual.fit(data))
    gaps = scorer.score(data.histories) - scorer.ratings.table(data.histories)
    assert np.ptp(gaps, axis=1).max() < 1e-4
    assert matinee.BayesianFM(8, 21).refit(data, usual, scorer) is None
