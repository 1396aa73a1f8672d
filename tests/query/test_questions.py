"""Groups, topics, home pages, repeats, vectors and standing rules."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import ratings

import matinee
from matinee import Event, MatineeError, MatineeWarning
from matinee.data.reading import update_catalog

ACTION, COMEDY = dict.fromkeys([0, 4, 8, 12], 5), dict.fromkeys([13, 17, 21, 25], 5)


def numbers(listed):
    return listed["item"].cast(int).to_list()


def test_a_group_gets_nothing_that_anyone_has_seen_and_is_told_whom_it_suits(rec, tmp_path):
    pl.DataFrame({"item": list(COMEDY), "rating": 5}).write_csv(path := tmp_path / "bo.csv")
    listed = rec.recommend_group([2, ACTION, str(path)], 400, why=True)
    assert len(listed) > 10
    assert not set(numbers(listed)) & {*ACTION, *COMEDY, *ratings(1200, 400).filter(userId=2)["movieId"]}
    assert set(listed["suits"].explode()) == {"2", "person 2", "bo"}
    assert listed["reason"].str.contains("bo rated .* 5").any()


def test_a_group_list_serves_both_tastes(rec):
    listed = rec.recommend_group({"Ann": ACTION, "Bo": COMEDY}, 20)
    genres = [item % 4 for item in numbers(listed)]
    assert min(genres.count(0), genres.count(1)) >= 4
    for genre, name in enumerate(["Ann", "Bo"]):
        assert all(name in suits for suits, own in zip(listed["suits"], genres, strict=True) if own == genre)


def test_a_group_gets_nothing_that_one_of_them_would_dislike(data):
    rec, hater = matinee.fit(data, "funk-svd"), COMEDY | dict.fromkeys([16, 20, 24, 28, 32], 1)
    predicted = rec.predict_for(rec.recommend(history=ACTION, n=30), history=hater)["prediction"]
    assert predicted.min() < 3  # There is something to keep out.
    assert rec.predict_for(rec.recommend_group([ACTION, hater], 30), history=hater)["prediction"].min() >= 3


def test_an_unknown_member_is_reported_and_has_no_say(rec):
    with pytest.warns(MatineeWarning, match='no user "nobody"'):
        assert_frame_equal(rec.recommend_group([2, "nobody"]), rec.recommend_group([2]))
    for group, message in ([], "at least one"), (2, "is a list"), (["absent.zip"], "absent.zip"):
        with pytest.raises(MatineeError, match=message):
            rec.recommend_group(group)


def test_similar_to_several_draws_on_each_and_says_which(rec):
    listed = rec.similar([0, 13], 12, why=True)
    assert {item % 4 for item in numbers(listed)} == {0, 1}
    assert not {0, 13} & set(numbers(rec.similar([0, 13], 400)))
    names = [rec.similar(item, 1, include_self=True)["title"][0].split()[0] for item in (0, 13)]
    assert all(names[item % 4] in reason for item, reason in zip(numbers(listed), listed["reason"], strict=True))
    assert_frame_equal(rec.similar([0]), rec.similar(0))


def test_about_lists_only_what_fits_and_taste_breaks_ties(rec):
    listed = rec.recommend(history=COMEDY, about="a heist", n=400, why=True)
    assert set(numbers(listed)) == {item for item in range(0, 400, 4) if item % 3}
    assert listed["reason"].str.starts_with('matches "heist"').all()
    for history, genre in (ACTION, 0), (COMEDY, 1):
        assert {item % 4 for item in numbers(rec.recommend(history=history, about="classic", n=3))} == {genre}
    with pytest.warns(MatineeWarning, match="nothing in the catalog fits"):
        assert rec.recommend(about="zeppelin").is_empty()


def test_full_novelty_leaves_out_the_items_that_hold_a_third_of_the_log(rec):
    fans = rec.recommend(n=400)
    famous = fans.filter(pl.col("score").cum_sum() < 0.3 * pl.col("score").sum())["item"].implode()
    assert rec.recommend_all(users=range(50))["item"].is_in(famous).mean() > 0.5
    assert not rec.recommend_all(users=range(50), novelty=1)["item"].is_in(famous).any()


@pytest.mark.parametrize("model", ["als", "popular", "content", "item-knn"])
def test_a_home_page_repeats_nothing_and_keeps_to_its_filters(data, model):
    rec, asked = matinee.fit(data, model), {"history": ACTION | COMEDY | {1: 5}, "where": "year!=1990", "n": 5}
    page = rec.home(**asked, why=True)
    assert_frame_equal(page.filter(kind="top")["item", "score"], rec.recommend(**asked)["item", "score"], abs_tol=1e-5)
    assert page["item"].is_unique().all()
    assert not set(numbers(page)) & {*asked["history"], *range(20, 400, 50)}
    assert page["row"].value_counts()["count"].max() == 5
    assert set(page["kind"]) >= {"top", "taste", "gems", "new"}
    assert 5 in numbers(page.filter(pl.col("kind").is_in(["top", "series"])))
    assert 9 not in numbers(page.filter(kind="series"))
    assert page["reason"].str.len_chars().min() > 0
    assert all(item % 50 >= 47 for item in numbers(page.filter(kind="new")))


def test_each_taste_gets_a_row(rec):
    rows = rec.home(history=ACTION | COMEDY).filter(kind="taste").group_by("row").agg(pl.col("item").cast(int) % 4)
    assert sorted(row.mode()[0] for row in rows["item"]) == [0, 1]
    assert rows["row"].str.starts_with("Because you loved").all()


def test_live_activity_makes_a_trend(rec):
    position = rec.finder.find(399)
    busy = rec.with_answers(rec.answers.with_activity(np.full(20, position), np.full(20, 1_700_000_000)))
    assert busy.home(n=3).filter(kind="trending")["item"][0] == rec.data.items.ids[position]
    assert "399" not in rec.home(n=3).filter(kind="trending")["item"]


def test_a_standing_rule_holds_in_every_answer(rec):
    title = rec.similar(0, 1, include_self=True)["title"][0]
    ruled = rec.with_answers(rec.answers.restricted(rec.finder.allowed("genres!=Action")))
    ruled = ruled.with_catalog(update_catalog(ruled.data.items, [{"item": 401, "title": "New"}]))
    for listed in (
        ruled.recommend(history=ACTION, n=999),
        ruled.recommend(among=[0, 1]),
        ruled.recommend_all(users=[4]),
        ruled.recommend_group([4, 8]),
        ruled.home(4),
        ruled.similar(0, include_self=True),
        next(ruled.similar_batches(2)),
        pl.concat([ruled.search(title), ruled.search("New")]),
    ):
        assert len(listed)
        assert all(item % 4 for item in numbers(listed))


def test_repeats_come_only_when_asked_for(shop):
    assert not {"staple1", "partner1"} & set(shop.recommend(1, 99)["item"])
    assert set(shop.recommend(1, 2, include_seen=True)["item"]) == {"staple1", "partner1"}
    again = shop.recommend(1, 99, only_seen=True, why=True)
    assert set(again["item"]) == {"staple1", "partner1"}  # Not what was only viewed.
    assert "every week" in again["reason"][0]
    assert shop.recommend("nobody", only_seen=True).is_empty()
    assert set(shop.home(1, 2).filter(kind="again")["item"]) == {"staple1", "partner1"}


@pytest.mark.parametrize(
    "options", [{"include_seen": True}, {"only_seen": True}, {"cart": "partner1"}, {"hide": "view"}]
)
def test_a_disliked_item_stays_out(shop, options):
    assert "staple1" in shop.recommend(1, 99, **options)["item"]
    assert "staple1" not in shop.recommend(1, 99, history={"staple1": "dislike"}, **options)["item"]


def test_a_cart_brings_its_partner_and_not_itself(shop):
    for user in (None, 2):
        listed = shop.recommend(user, 99, cart=["staple2"])["item"]
        assert (listed[0], "staple2" in listed) == ("partner2", False)


def test_an_empty_cart_gets_what_comes_next(shop):
    assert_frame_equal(shop.recommend(2, cart=[]), shop.recommend(2, include_seen=True))


def test_a_change_of_stock_keeps_what_is_known_of_the_log_and_a_new_title_is_found(rec):
    rec.recommend(about="heist")
    stocked = rec.with_catalog(update_catalog(rec.data.items, [{"item": 1, "in_stock": False}]))
    assert (stocked.ranker.facts.log, stocked.ranker.facts.about) == (rec.ranker.facts.log, rec.ranker.facts.about)
    assert_frame_equal(stocked.home(4), rec.home(4))
    grown = stocked.with_catalog(update_catalog(stocked.data.items, [{"item": "new", "title": "Zeppelin"}]))
    assert grown.recommend(about="zeppelin")["item"].to_list() == ["new"]
    assert set(grown.home(4)["kind"]) == set(rec.home(4)["kind"])


def test_viewed_is_not_bought(shop):
    history = [Event("other1", event="view"), Event("other2", event="purchase"), Event("other2", event="view")]
    assert shop.recommend(history=history, among=["other1", "other2"]).is_empty()
    assert shop.recommend(history=history, among=["other1", "other2"], hide="purchase")["item"].to_list() == ["other1"]
    stored = set(shop.recommend_all(99, users=[1], hide="purchase")["item"])
    assert set(shop.data.items.ids) - stored == {"staple1", "partner1"}


def test_a_given_history_keeps_its_times_and_repeats(rec, shop):
    late, early = Event("3", 5, timestamp="2024-01-01"), Event("3", 1, timestamp=900_000_000_000)
    assert_frame_equal(rec.recommend(history=[late, early]), rec.recommend(history={3: 5}))
    assert shop.answers.history(None, ["staple1", "other1", "staple1"]).frequency.tolist() == [1, 2]


def test_what_was_only_watched_is_seen_and_neither_liked_nor_disliked(rec):
    assert rec.answers.history(None, {3: "watched"}).strength.tolist() == [0.5]


def test_what_a_person_typed_or_exported_has_no_order(rec):
    def unordered(*asked):
        return None if (stated := rec.answers.history(*asked).unordered) is None else stated[0]

    title = rec.data.items.titles[0]
    for typed in ([3, title], b"item\n3\n", pl.DataFrame({"title": [title]})):
        assert [unordered(None, typed), unordered(None, typed, True), unordered(1, typed)] == [True, False, None]
    for given in ([3, 4], pl.DataFrame({"item": [3]}), [Event(title, timestamp="2020-01-01")]):
        assert [unordered(None, given, ordered) for ordered in (None, True, False)] == [None, False, True]


def test_an_unknown_id_is_not_taken_for_a_title_that_merely_has_its_digits():
    titles = ["11:14 (2003)", "300 (2006)", "101 Dalmatians (1996)"]
    log = pl.DataFrame({"user": ["a", "a", "b"], "item": ["1", "2", "3"]})
    rec = matinee.fit(matinee.read(log, items=pl.DataFrame({"item": ["1", "2", "3"], "title": titles})), "popular")
    with pytest.warns(matinee.MatineeWarning, match="skipped 2 of 3"):
        history = rec.answers.history(None, ["1114", "300", "101"])
    assert rec.data.items.ids.gather(history.items).to_list() == ["2"]
    assert history.unordered is None


def test_vectors_come_by_id_and_multiply_to_the_scores(rec):
    items, users = dict(rec.item_vectors().rows()), dict(rec.user_vectors().rows())
    assert (len(items), len(users)) == (400, 1200)
    for item, score in rec.recommend(7, 3)["item", "score"].rows():
        assert np.dot(users["7"], items[item]) == pytest.approx(score, abs=1e-4)


def test_themes_are_listed_and_other_models_say_that_they_have_none(data):
    themes = matinee.fit(data, matinee.NMF(factors=4)).themes(3)
    assert themes.columns == ["theme", "rank", "item", "title", "score"]
    assert sorted(themes.group_by("theme").agg((pl.col("item").cast(int) % 4).mean())["item"]) == [0, 1, 2, 3]
    plain = matinee.fit(data, "popular")
    for ask in (plain.themes, plain.item_vectors, plain.user_vectors):
        with pytest.raises(MatineeError, match="popular has no"):
            ask()


def test_a_pandas_frame_comes_back_as_it_went(rec):
    asked = pd.DataFrame(
        {"movieId": [2, 1], "note": pd.Categorical(["a", "b"]), "userId": np.int16([9, 3])}, ["x", "y"]
    )
    answer = rec.predict(asked)
    pd.testing.assert_frame_equal(answer.drop(columns="prediction"), asked)
    assert asked.merge(answer)["prediction"].tolist() == rec.predict([(9, 2), (3, 1)])["prediction"].to_list()
