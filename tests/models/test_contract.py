"""What every model promises. A model that is added to `MODELS` is held to it with no further work."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import dataset, films, ratings

import matinee
from matinee.data.reading import update_catalog
from matinee.kernels.parallel import serial_blas
from matinee.models.base import Model
from matinee.models.registry import MODELS, model_class
from matinee.models.settings import Range, settings_of

LOG = ratings()
COMEDY_FAN = {"1": 5, "5": 5, "9": 4, "13": 5, "2": 1}
PERSONAL = [name for name in MODELS if name != "popular"]


@cache
def fitted(name):
    return matinee.fit(matinee.read(LOG, items=films()), name)


@pytest.fixture(params=MODELS)
def rec(request):
    return fitted(request.param)


@pytest.fixture(params=PERSONAL)
def personal(request):
    return fitted(request.param)


def seen_by(user):
    return LOG.filter(userId=user).sort("timestamp").select(pl.col("movieId").cast(str), "rating")


def test_a_list_is_full_distinct_unseen_and_best_first(rec):
    for user in range(5):
        seen = set(seen_by(user)["movieId"])
        listed = rec.recommend(user, n=60)
        assert sorted(listed["item"]) == sorted(set(map(str, range(60))) - seen)
        assert listed["score"].is_finite().all()
        assert listed["score"].is_sorted(descending=True)
        assert rec.recommend(user, n=7)["item"].equals(listed["item"][:7])


def test_filters_only_remove(rec):
    everything = rec.recommend(history=COMEDY_FAN, n=60)["item"].to_list()
    expected = [item for item in everything if int(item) % 4 == 2 and item != "6"][:5]
    assert rec.recommend(history=COMEDY_FAN, n=5, where="genres=Drama", exclude=[6])["item"].to_list() == expected
    assert set(rec.recommend(history=COMEDY_FAN, among=[1, 3, 4])["item"]) == {"3", "4"}
    assert set(rec.recommend(history=COMEDY_FAN, among=[1, 3], include_seen=True)["item"]) == {"1", "3"}
    assert rec.recommend(history=COMEDY_FAN, among=[], why=True).is_empty()


def test_all_at_once_equals_one_by_one(rec):
    users = [0, 7, "nobody", 13]
    together = rec.recommend_all(5, users=users)
    for user in users:
        alone = rec.recommend(user, n=5)
        assert_frame_equal(
            together.filter(user=str(user)).select("item", "score"), alone["item", "score"], abs_tol=1e-3
        )
    assert len(rec.recommend_all(5)) == 200 * 5


def test_a_cold_start_user_gets_the_popular_list(rec):
    listed = rec.recommend("nobody", n=5, why=True)
    assert listed["source"].to_list() == ["popular"] * 5
    assert_frame_equal(listed, rec.recommend(n=5, why=True))


def test_a_new_history_gets_its_own_kind_of_film(personal):
    listed = personal.recommend(history=COMEDY_FAN, n=5)
    assert (listed["item"].cast(int) % 4 == 1).sum() >= 4
    assert listed["source"].to_list() == ["personal"] * 5


def test_one_more_rating_does_not_make_the_list_jump(personal):
    kept = []
    for user in range(12):
        before = personal.recommend(user, n=60)["item"]
        after = personal.recommend(user, history={before[-1]: 3}, n=8)["item"]
        kept.append(after.is_in(before[:8].to_list()).mean())
    assert np.mean(kept) >= 0.7


def test_someone_who_dislikes_everything_gets_a_full_list_and_no_false_reason(rec):
    listed = rec.recommend(history={1: 0.5, 5: 1}, n=10, why=True)
    assert len(listed) == 10
    assert not listed["reason"].str.contains("because you").any()


def test_someone_who_has_seen_everything_gets_nothing(rec):
    assert rec.recommend(history=list(range(60))).is_empty()


def test_removing_a_cited_film_lowers_the_score(personal):
    listed, checked = personal.recommend(history=COMEDY_FAN, n=5, why=True), 0
    for item, score, reason in listed["item", "score", "reason"].rows():
        for cited in (film for film, stars in COMEDY_FAN.items() if f"Film {film} at {stars}" in reason):
            without = {film: stars for film, stars in COMEDY_FAN.items() if film != cited}
            assert personal.recommend(history=without, among=[item])["score"].item() < score
            checked += 1
    assert checked >= 3


def test_similar_items_share_a_genre_and_leave_the_item_out(rec):
    neighbors = pl.concat(rec.similar_batches(3)).cast({"of": int, "item": int})
    assert (neighbors["of"] != neighbors["item"]).all()
    assert (neighbors["of"] % 4 == neighbors["item"] % 4).mean() > 0.8
    assert rec.similar(1, 3)["item"].cast(int).equals(neighbors.filter(of=1)["item"])
    assert rec.similar(1, 3, include_self=True)["item"][0] == "1"
    assert (rec.similar(1, where="genres=Drama")["item"].cast(int) % 4 == 2).all()


def test_vectors_score_a_users_own_genre_highest(rec):
    items, users = rec.scorer.item_vectors(rec.data), rec.scorer.user_vectors(rec.data.histories)
    if items is None:
        return
    assert len(items) == len(rec.data.items)
    best = rec.data.items.ids.gather((users @ items.T).argmax(axis=1))
    assert (best.cast(int) % 4 == rec.data.users.ids.cast(int) % 4).mean() > 0.7


def test_similar_users_share_a_taste_and_leave_the_user_out(rec):
    found = {user: rec.similar_users(user, 5)["user"].cast(int) for user in range(8)}
    assert all(user not in others for user, others in found.items())
    assert np.mean([(others % 4 == user % 4).mean() for user, others in found.items()]) > 0.7


def test_predictions_keep_their_order_and_scale_even_for_unknown_users(rec):
    pairs = pl.DataFrame({"user": ["3", "nobody", "0", "3", "nobody"], "item": ["1", "2", "new", "7", "new"]})
    predicted = rec.predict(pairs)
    assert_frame_equal(predicted["user", "item"], pairs)
    assert predicted["prediction"].is_between(*((0, 1) if rec.predictor.predicts_chance else (0.5, 5))).all()
    assert predicted["prediction"][3] == pytest.approx(rec.predict_for([7], user=3)["prediction"].item(), abs=1e-4)


def test_a_saved_model_gives_the_same_answers(rec, tmp_path):
    rec.save(tmp_path / "model")
    loaded = matinee.load(tmp_path / "model")
    assert loaded.model == rec.model
    for ask in (
        lambda one: one.recommend_all(5),
        lambda one: one.recommend(history=COMEDY_FAN, why=True),
        lambda one: one.similar(3),
        lambda one: one.similar_users(3),
        lambda one: one.predict(LOG.head(30)),
    ):
        assert_frame_equal(ask(loaded), ask(rec), check_exact=True)


def test_lists_depend_on_neither_row_order_nor_thread_count(rec, monkeypatch):
    monkeypatch.setenv("MATINEE_THREADS", "1")
    shuffled = matinee.read(LOG.sample(fraction=1, shuffle=True, seed=1), items=films().reverse())
    assert_frame_equal(matinee.fit(shuffled, rec.model).recommend_all(5), rec.recommend_all(5), check_exact=True)


def test_an_item_added_later_can_be_listed_rated_and_predicted(rec):
    for item in ("first", "second"):
        rec = rec.with_catalog(update_catalog(rec.data.items, [{"item": item, "title": item, "genres": ["Comedy"]}]))
    assert rec.recommend(1, among=["second"], why=True)["title"].to_list() == ["second"]
    assert len(rec.recommend(1, history={"second": 5}, why=True, diversity=0.5)) == 10
    assert rec.predict_for(["second"], 1, history={"first": 4})["prediction"].is_finite().all()
    assert len(rec.similar(1)) > 0


@pytest.mark.parametrize("name", MODELS)
def test_columns_that_come_after_the_fit_serve_filters_and_change_no_score(name):
    rec = matinee.fit(matinee.read(LOG, items=films().drop("title")), name)
    rows = [{"item": "7", "title": "Dune (2021)", "stock": 3}, {"item": "new", "title": "Heat (1995)"}]
    changed = rec.with_catalog(update_catalog(rec.data.items, rows))
    assert_frame_equal(changed.recommend(1, exclude="new").drop("title"), rec.recommend(1), rel_tol=1e-4)
    assert changed.recommend(history=["Heat"], where="year>2000", why=True)["item"].to_list() == ["7"]


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    "log",
    [
        LOG.select("userId", "movieId"),
        LOG.select("userId", "movieId", "timestamp", plays=pl.col("rating") ** 4),
        LOG.select("userId", "movieId", liked=pl.col("rating") > 3),
        LOG.select(
            "userId", "movieId", rating=pl.when(pl.int_range(pl.len()) % 3 == 0).then(2 * pl.col("rating")).otherwise(0)
        ),
        LOG.select(
            "userId",
            "movieId",
            "timestamp",
            event=pl.col("rating").replace_strict({1: "skip", 2: "impression", 3: "view", 4: "click", 5: "purchase"}),
        ),
    ],
    ids=["pairs", "counts", "thumbs", "mostly unrated", "events"],
)
def test_every_kind_of_feedback_works(name, log):
    rec = matinee.fit(matinee.read(log, items=films()), name)
    lists = rec.recommend_all(3).cast({"user": int, "item": int})
    assert len(lists) == 200 * 3
    assert lists["score"].is_finite().all()
    assert name == "popular" or (lists["user"] % 4 == lists["item"] % 4).mean() > 0.4  # Chance is below 0.25.
    assert len(rec.recommend(history=[1, 5], why=True)) == 10
    assert rec.predict(log.head(20))["prediction"].is_finite().all()


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    "rows",
    [
        [("a", "x", 4)],
        [("a", "x", 4), ("a", "y", 4)],
        [("a", "x", 4, 1), ("b", "x", 2, 2)],
        [("a", "x", 1), ("b", "y", 1)],
    ],
    ids=["one rating", "one user", "one item", "only dislikes"],
)
def test_tiny_data_gives_finite_scores_or_a_clear_error(name, rows):
    try:
        rec = matinee.fit(dataset(rows), name)
    except matinee.MatineeError as error:
        assert "--" in str(error), "the error should name an option that helps"  # noqa: PT017
        return
    listed = rec.recommend("a", include_seen=True, why=True)
    disliked = rec.data.history("a").disliked.sum()
    assert len(listed) == len({row[1] for row in rows}) - disliked
    assert listed["score"].is_finite().all()
    assert rec.predict_for(["x"], "a")["prediction"].is_finite().all()
    assert "x" not in rec.similar("x")["item"]


@pytest.mark.parametrize("name", MODELS)
def test_settings_are_checked_and_can_be_given_as_text(name):
    model = model_class(name)()
    declared = settings_of(type(model))
    assert model.with_settings({key: str(one.default) for key, one in declared.items()}) == model
    for key, one in declared.items():
        with pytest.raises(matinee.MatineeError, match=f"{key} must be"):
            model.with_settings({key: "nan"})
        for value in (one.search.low, one.search.high) if isinstance(one.search, Range) else one.search or ():
            assert getattr(model.with_settings({key: value}), key) == value
    with pytest.raises(matinee.MatineeError, match="no setting"):
        model.with_settings({"colour": 1})


@pytest.mark.parametrize("name", [name for name in MODELS if model_class(name).refit is not Model.refit])
def test_refit_gives_what_fit_gives_or_declines(name):
    earlier, reused = fitted(name), 0
    for key, one in settings_of(type(earlier.model)).items():
        for value in (one.search.low, one.search.high) if isinstance(one.search, Range) else one.search or ():
            if (model := earlier.model.with_settings({key: value})) == earlier.model:
                continue
            with serial_blas():
                scorer = model.refit(earlier.data, earlier.model, earlier.scorer)
            if scorer is not None:
                quick, full = replace(earlier, model=model, scorer=scorer), matinee.fit(earlier.data, model)
                for ask in (lambda r: r.recommend_all(20), lambda r: r.similar(3, 30), lambda r: r.predict(LOG)):
                    assert_frame_equal(ask(quick), ask(full), check_exact=True)
                reused += 1
    assert reused
