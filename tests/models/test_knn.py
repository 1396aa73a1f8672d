import tracemalloc
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import dataset, films, ratings, real

import matinee
from matinee import ItemKNN, UserKNN
from matinee.data.histories import Histories
from matinee.models.base import Scorer

DATA = matinee.read(ratings(), items=films())
BOTH = pytest.mark.parametrize("model", [ItemKNN, UserKNN])
# Cosines: x·z = 20 / √(50·20), y·z = 10 / √(41·20), a·b = 40 / √(41·45), a·c = 15 / √(41·25).
SMALL = dataset(
    [("a", "x", 5), ("a", "y", 4), ("b", "x", 4), ("b", "y", 5), ("b", "z", 2), ("c", "x", 3), ("c", "z", 4)]
)


def scores(rec, **asked):
    return dict(rec.recommend(n=1000, include_seen=True, **asked)["item", "score"].rows())


def test_item_knn_by_hand():
    rec = matinee.fit(SMALL, ItemKNN(shrink=0, normalize="none"))
    xz, yz = 20 / np.sqrt(50 * 20), 10 / np.sqrt(41 * 20)
    assert scores(rec, user="a")["z"] == pytest.approx(1.5 * xz + 1 * yz)
    assert rec.predict_for(["z"], "a")["prediction"].item() == pytest.approx((5 * xz + 4 * yz) / (xz + yz))


def test_user_knn_by_hand():
    rec = matinee.fit(SMALL, UserKNN(shrink=0, normalize="none"))
    ab, ac = 40 / np.sqrt(41 * 45), 15 / np.sqrt(41 * 25)
    assert rec.similar_users("a").rows() == [("b", pytest.approx(ab)), ("c", pytest.approx(ac))]
    assert scores(rec, user="a")["z"] == pytest.approx(-0.25 * ab + 1 * ac)
    assert rec.predict_for(["z"], "a")["prediction"].item() == pytest.approx((2 * ab + 4 * ac) / (ab + ac))


def test_a_user_is_not_their_own_neighbor():
    rec = matinee.fit(SMALL, UserKNN(neighbors=1, shrink=0, normalize="none"))
    assert rec.predict_for(["x"], "a")["prediction"].item() == pytest.approx(4)
    assert rec.predict_for(["x"], history={"x": 5, "y": 4})["prediction"].item() == pytest.approx(5)


@pytest.mark.parametrize("normalize", ["mean", "z-score", "none"])
def test_a_generous_and_a_harsh_rater_are_evened_out(normalize):
    rec = matinee.fit(DATA, ItemKNN(normalize=normalize))
    generous, harsh = {1: 5, 2: 4, 5: 4.5}, {1: 3.5, 2: 2.5, 5: 3}
    assert (scores(rec, history=generous) == pytest.approx(scores(rec, history=harsh))) == (normalize != "none")


@pytest.mark.parametrize(("normalize", "is_raised"), [("mean", True), ("z-score", True), ("none", False)])
def test_the_best_mark_of_harsh_raters_is_a_good_mark_from_a_generous_one(normalize, is_raised):
    rows = [(user, item, 3.5 if item == 20 else 2) for user in range(10) for item in range(21)]
    rows += [("kind", item, 4) for item in range(20)]
    predicted = matinee.fit(dataset(rows), UserKNN(normalize=normalize)).predict_for([20], "kind")["prediction"].item()
    assert (predicted > 4) == is_raised


@BOTH
@pytest.mark.parametrize("similarity", ["cosine", "pearson", "adjusted-cosine", "euclidean"])
def test_a_dislike_raises_nothing(model, similarity):
    rec = matinee.fit(DATA, model(similarity=similarity))
    assert max(rec.scorer.score(DATA.histories[:50].where(DATA.histories[:50].disliked)).flat) <= 0
    before, after = scores(rec, history={1: 5, 5: 4}), scores(rec, history={1: 5, 5: 4, 2: 1})
    assert all(after[item] <= before[item] + 1e-6 for item in after)


@BOTH
@pytest.mark.parametrize("normalize", ["mean", "z-score"])
@pytest.mark.parametrize("history", [{1: 5, 5: 5, 9: 5}, {1: 4}, [1, 5]], ids=["all fives", "one rating", "likes"])
def test_a_history_without_spread_gets_a_personal_list(model, normalize, history):
    listed = matinee.fit(DATA, model(normalize=normalize)).recommend(history=history, n=3)
    assert set(listed["source"]) == {"personal"}
    assert set(listed["item"].cast(int) % 4) == {1}


@pytest.mark.parametrize("model", [ItemKNN, UserKNN, matinee.GraphFilter])
def test_a_film_that_one_person_loved_tops_no_list(model):
    rows = [*ratings().drop("timestamp").rows(), ("fan", "fluke", 5), ("fan", "rare", 5), ("other", "rare", 5)]
    rec = matinee.fit(dataset(rows), model())
    assert "fluke" not in rec.recommend_all(3)["item"]


@pytest.mark.parametrize("settings", [{}, {"similarity": "pearson"}, {"missing": 2.5, "shrink": 0}])
def test_similar_is_exact_beyond_the_stored_neighbors(settings):
    few, every = (matinee.fit(DATA, ItemKNN(neighbors=k, **settings)) for k in (2, 1000))
    for asked in ({"n": 2}, {"n": 20}, {"n": 4, "where": "genres=Drama"}):
        assert_frame_equal(few.similar(1, **asked), every.similar(1, **asked))
        assert len(few.similar(1, **asked)) == asked["n"]


def test_without_histories_similar_goes_by_the_stored_neighbors():
    rec = matinee.fit(DATA, ItemKNN(neighbors=3))
    bare = replace(DATA, histories=Histories.empty(len(DATA.users), len(DATA.items), DATA.feedback))
    assert_frame_equal(replace(rec, data=bare).similar(1, 10), rec.similar(1, 3))


@BOTH
def test_cold_pairs_fall_back_on_the_biases(model):
    rec = matinee.fit(dataset([("a", "x", 4), ("b", "x", 2)]), model())
    assert rec.predict([("c", "x"), ("c", "new")])["prediction"].to_list() == pytest.approx([3, 3])


def test_user_knn_on_150_000_users_stays_small():
    users = np.repeat(np.arange(150_000), 3)
    data = matinee.read(pl.DataFrame({"user": users, "item": np.random.default_rng(0).integers(50, size=len(users))}))
    matinee.fit(SMALL, UserKNN()).recommend("a")  # Compile first.
    tracemalloc.start()
    listed = matinee.fit(data, UserKNN()).recommend_all(3, users=range(300))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (listed["score"] > 0).sum() == 900
    assert peak < 200e6  # These 300 users' similarities to all others would take more.


@pytest.mark.parametrize(("model", "published"), [(ItemKNN, 0.931), (UserKNN, 0.951)])
def test_five_fold_error_on_ml_100k_is_under_surprises(model, published):
    log = pl.read_csv(
        real("ml-100k/u.data"), separator="\t", has_header=False, new_columns=["user", "item", "rating", "time"]
    )
    folds, errors = pl.Series(np.random.default_rng(0).permutation(len(log)) % 5), []
    for fold in range(5):
        train, test = (log.select("user", "item", "rating").filter(keep) for keep in (folds != fold, folds == fold))
        predicted = matinee.fit(matinee.read(train), model()).predict(test.drop("rating"))["prediction"]
        errors.append(((predicted - test["rating"]) ** 2).mean() ** 0.5)
    assert np.mean(errors) <= published


def test_what_has_no_ratings_is_at_no_distance():
    data, settings = matinee.read(ratings(), items=films(61)), {"similarity": "euclidean", "shrink": 0}
    items = matinee.fit(data, ItemKNN(**settings))
    assert (len(items.similar(1, 100)), len(items.similar(60))) == (59, 0)
    assert matinee.fit(data, UserKNN(**settings)).similar_users(history={}).is_empty()


def test_user_knn_finds_the_same_causes_among_its_nearest_users():
    data = matinee.read(real("ml-100k/u.data"))
    scorer, agreed = matinee.UserKNN(neighbors=50).fit(data), []
    for user in np.flatnonzero(data.histories.lengths < 80)[:10]:
        history = data.histories[user : user + 1]
        items = scorer.top(history, 10, np.ones(len(data.items), np.bool_), history).items[0]
        exact = Scorer.contributions(scorer, history, items)
        agreed += np.isclose(scorer.contributions(history, items), exact, atol=1e-4).ravel().tolist()
    assert np.mean(agreed) > 0.99
