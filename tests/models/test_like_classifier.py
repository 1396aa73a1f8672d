import numpy as np
import polars as pl
import pytest
from sklearn.metrics import log_loss, roc_auc_score
from support import films, ratings, real

import matinee


def test_chances_for_new_films_are_calibrated_and_beat_the_users_own_rate():
    folder = real("ml-latest-small")
    log = pl.read_csv(folder / "ratings.csv").with_columns(liked=pl.col("rating") >= 4)
    train, test = log.filter(pl.col("movieId") % 5 > 0), log.filter(pl.col("movieId") % 5 == 0)
    data = matinee.read(train.drop("liked"), items=[folder / "movies.csv", folder / "details.csv"])
    chances = matinee.fit(data, "like-classifier").predict(test.select("userId", "movieId"))["prediction"].to_numpy()
    own_rates = train.group_by("userId").agg(rate=(pl.col("liked").sum() + 1) / (pl.len() + 2))
    rates, liked = test.join(own_rates, on="userId", maintain_order="left")["rate"], test["liked"].to_numpy()
    assert roc_auc_score(liked, chances) > roc_auc_score(liked, rates) + 0.03
    assert log_loss(liked, chances) < log_loss(liked, rates) - 0.03
    for tenth in np.array_split(np.argsort(chances), 10):
        assert liked[tenth].mean() == pytest.approx(chances[tenth].mean(), abs=0.05)


def test_scores_are_the_predicted_chances_even_for_unrated_films():
    rec = matinee.fit(matinee.read(ratings(), items=films(68)), "like-classifier")
    listed = rec.recommend(1, n=68)
    np.testing.assert_allclose(listed["score"], rec.predict_for(listed["item"].to_list(), 1)["prediction"], atol=1e-5)
    comedy, drama = rec.predict_for([61, 62], 1)["prediction"]
    assert comedy > 0.6 > 0.3 > drama


def test_one_rating_is_enough_to_fit():
    rec = matinee.fit(matinee.read(ratings().head(1), items=films()), "like-classifier")
    assert rec.recommend(0)["score"].is_between(0, 1).sum() == 10
