import numpy as np
import polars as pl
import pytest
from support import GENRES, films, ratings

import matinee
from matinee.data.features import Features
from matinee.data.histories import Histories
from matinee.data.reading import update_catalog
from matinee.models.bayes.rating_model import Effort, RatingModel

NOISE = 0.5


def planted(users=600, items=80, each=30, drift=0.0):
    """Ratings from three factors and known noise, with a shared `drift` in each sitting of ten."""
    rng = np.random.default_rng(0)
    user, item = np.repeat(np.arange(users), each), rng.random((users, items)).argsort()[:, :each].ravel()
    truth = 5 + 0.4 * (rng.normal(size=(users, 3))[user] * rng.normal(size=(items, 3))[item]).sum(axis=1)
    sitting = np.arange(len(user)) // 10
    stars = truth + rng.normal(0, NOISE, len(user)) + drift * rng.normal(size=len(user))[sitting]
    times = 1_500_000_000 + sitting * 1_000_000 + np.arange(len(user)) % 10
    log = pl.DataFrame({"user": user, "item": item, "rating": stars.clip(1, 10), "timestamp": times})
    held = rng.random(len(log)) < 0.15
    return matinee.read(log.filter(~held), feedback="stars"), log.filter(held)


def fit(data, effort=None):
    return RatingModel.fit(data, Features.fit(data.items), effort)


def errors(model, data, test, with_times=False):
    """The error and the stated uncertainty of each test row."""
    row_indices, items = data.users.positions(test["user"]), data.items.positions(test["item"])
    found = model.predict(
        data.histories, row_indices, items, test["timestamp"].to_numpy().copy() if with_times else None
    )
    return found["prediction"] - test["rating"].to_numpy(), found["uncertainty"]


def rmse(*args):
    return np.sqrt(np.mean(errors(*args)[0] ** 2))


def test_planted_factors_are_found_and_uncertainty_is_honest():
    data, test = planted()
    error, uncertainty = errors(fit(data), data, test)
    assert error.std() < 1.15 * NOISE < 0.75 * test["rating"].std()
    assert (error / uncertainty).std() == pytest.approx(1, abs=0.07)


def test_times_help_where_temporal_biases_exist_and_do_no_harm_elsewhere():
    for drift, low, high in [(0.6, 0.5, 0.9), (0, 0.99, 1.01)]:
        data, test = planted(drift=drift)
        model = fit(data)
        assert low < rmse(model, data, test, True) / rmse(model, data, test) < high


def test_users_past_the_sample_still_sharpen_the_items():
    data, test = planted()
    alone, sharpened = (fit(data, Effort(entries=2000, later_runs=runs)) for runs in (0, 9))
    assert rmse(sharpened, data, test) < rmse(alone, data, test) - 0.02


def test_the_result_is_the_same_at_any_thread_count(monkeypatch):
    data, models = planted(users=2500, each=12)[0], []
    for threads in "13":
        monkeypatch.setenv("MATINEE_THREADS", threads)
        models.append(fit(data, Effort(sweeps=10)))
    np.testing.assert_array_equal(*(model.table(data.histories) for model in models))


def test_an_unrated_film_is_judged_by_its_features_also_when_added_later():
    data = matinee.read(ratings(), items=films(62))
    grown = update_catalog(data.items, [{"item": "new", "title": "?", "genres": ["Comedy"]}])
    items = np.array([grown.index[item] for item in ("61", "new", "60", "1")] + [-1], np.int32)
    comedy_fan = data.histories[data.users.positions(pl.Series(["1"]))]
    found = fit(data).with_catalog(grown).predict(comedy_fan, np.zeros_like(items), items, None)
    comedy, added, action, _, unknown = found["prediction"]
    assert min(comedy, added) > unknown + 0.4 > action + 0.4
    assert found["uncertainty"][3] < found["uncertainty"][1]


def test_a_user_known_only_by_attributes_is_judged_by_them():
    people = pl.DataFrame({"userId": range(204), "likes": [GENRES[user % 4] for user in range(204)]})
    data = matinee.read(ratings(), items=films(), users=people)
    model, films_asked = fit(data), data.items.positions(pl.Series(["0", "1", "2", "3"]))
    newcomers = data.histories[data.users.positions(pl.Series(["200", "201", "202", "203"]))]
    assert model.table(newcomers)[:, films_asked].argmax(axis=1).tolist() == [0, 1, 2, 3]
    visitor = model.table(Histories.empty(1, len(data.items), data.feedback))
    assert visitor.mean() == pytest.approx(model.table(data.histories).mean(), abs=0.3)


@pytest.mark.parametrize("rating", [None, 4.0])
def test_a_log_of_one_value_predicts_that_value(rating):
    log = ratings().select("userId", "movieId", **({"rating": rating} if rating else {}))
    data = matinee.read(log, items=films(), feedback="stars" if rating else None)
    np.testing.assert_allclose(fit(data).table(data.histories), rating or 1, atol=0.25)
