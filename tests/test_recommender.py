"""Asking: ids, titles, histories in all their forms, interests and dials."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import dataset, films, ratings

import matinee
from matinee import Event, MatineeError, MatineeWarning
from matinee.data.reading import update_catalog
from matinee.query import batches


@pytest.fixture(scope="module")
def rec():
    catalog = films().with_columns(pl.col("title").replace("Film 3 (1973)", "Film 2 (1999)"))
    return matinee.fit(matinee.read(ratings(), items=catalog), "item-knn")


def genres(listed):
    return (listed["item"].cast(int) % 4).to_list()


def test_one_id_however_it_is_typed(rec):
    for same in ("1", 1.0, np.int64(1), " 1 "):
        assert_frame_equal(rec.recommend(same), rec.recommend(1))
    assert rec.recommend("01")["source"][0] == "popular"


def test_a_list_is_as_long_as_it_can_be():
    rec = matinee.fit(dataset([("a", "x"), ("a", "y"), ("b", "z")]), "item-knn")
    assert rec.recommend("a", n=5)["item", "source"].rows() == [("z", "popular")]
    assert len(rec.recommend("a", n=10**12)) == 1


@pytest.mark.parametrize("n", [0, -1, 2.5, "3", None, True])
def test_n_must_be_a_positive_whole_number(rec, n):
    for ask in (rec.recommend, rec.similar, rec.similar_users, rec.search):
        with pytest.raises(MatineeError, match="n must be"):
            ask("1", n)
    with pytest.raises(MatineeError, match="n must be"):
        rec.recommend_all(n)


def test_a_title_is_never_guessed(rec):
    with pytest.raises(MatineeError, match=r"could be .*\(1972\) \[id 2\]"):
        rec.similar("film 2")
    with pytest.raises(MatineeError, match=r"did you mean Film 17 \(1987\)"):
        rec.similar("Flim 17")
    assert_frame_equal(rec.similar("film 2 (1999)"), rec.similar(3))


def test_every_form_of_history_gives_one_list(rec, tmp_path):
    expected = rec.recommend(history={1: 5, 6: 1})
    table = pl.DataFrame({"title": ["Film 1", "Film 6"], "rating": [5, 1]})
    table.write_csv(path := tmp_path / "mine.csv")
    for history in (
        {"Film 1": "5", "6": "1,0"},
        [(1, 5), (6, 1)],
        [Event("1", 5), Event("6", 1)],
        [Event("1", "5"), Event("6", "1")],
        [[1, 5], [6, 1]],
        [{"item": 1, "rating": 5}, {"item": 6, "rating": 1}],
        pd.Series({1: 5, 6: 1}),
        table.rename({"title": "item"}),
        table,
        path,
        str(path),
    ):
        assert_frame_equal(rec.recommend(history=history), expected)
    assert_frame_equal(rec.recommend(history=[1, 5]), rec.recommend(history={1: True, 5: "up"}))
    for likes in (pd.Series([1, 5]), pd.Series([1, 5], [7, 2], name="movieId")):
        assert_frame_equal(rec.recommend(history=likes), rec.recommend(history=[1, 5]))
    unrated = pd.DataFrame({"title": ["Film 1", "Film 6"], "rating": [5, np.nan]})
    assert rec.recommend(history=unrated, among=[1, 5, 6])["item"].to_list() == ["5"]


def test_a_misplaced_argument_is_an_error(rec):
    with pytest.raises(MatineeError, match="user takes one id"):
        rec.recommend({"Film 1": 5})
    with pytest.raises(MatineeError, match="neither an item nor a pair"):
        rec.recommend(history=[(1, 5, 1_500_000_000)])


def test_an_answer_can_be_a_shortlist(rec):
    assert set(rec.recommend(among=(near := rec.similar(1, 3)))["item"]) == set(near["item"])
    assert rec.recommend_all(1, users=pd.DataFrame({"user": [4]}))["user"].to_list() == ["4"]


def test_an_export_is_matched_with_care():
    titles = ["Frozen (2013)", "Saga: Episode V - The Return (1980)", "Casablanca (1942)"]
    catalog = pl.DataFrame({"movieId": [0, 1, 2], "title": titles, "imdbId": ["0000011", None, None]})
    rec = matinee.fit(matinee.read([("a", 0), ("a", 1), ("a", 2)], items=catalog), "popular")
    export = b"Const,Title,Year\ntt0000099,Frozen,2013\ntt0000012,The Return,1980\ntt0000013,Casablanca,1943\n"
    with pytest.warns(MatineeWarning, match=r"2 of 3 .* Frozen \(2013\)"):
        assert set(rec.recommend(history=export)["item"]) == {"0"}
    assert rec.finder.find("Saga: The Return") == rec.finder.find(1)


@pytest.mark.parametrize("history", [{"x": "dislike"}, b"item,rating\nx,1/5\n", b"item,liked\nx,no\n"])
def test_a_dislike_outweighs_any_count(history):
    log = ratings().select("userId", pl.col("movieId").cast(str).replace("1", "x"), quantity=9)
    rec = matinee.fit(
        matinee.read(pl.concat([log, pl.DataFrame([(999, "x", 9)], log.schema, orient="row")])), "item-knn"
    )
    assert rec.recommend(999, why=True)["reason"][0] == "because you chose x"
    assert rec.recommend(999, history=history)["score"].max() <= 0


def test_predict_adds_a_column_and_keeps_the_others(rec):
    asked = pl.DataFrame({"userId": [9, 3], "movieId": [1, 2], "rating": [2, 5], "prediction": [0, 0]})
    answer = rec.predict(asked)
    assert answer.drop("prediction").rows() == [("9", "1", 2), ("3", "2", 5)]
    for pairs in (asked[:, :2].to_numpy(), zip([9, 3], [1, 2], strict=True)):
        assert answer["prediction"].equals(rec.predict(pairs)["prediction"])
    assert rec.predict(asked.clear()).columns == ["user", "item", "rating", "prediction"]


def test_a_history_follows_the_users_own_and_the_latest_rating_stands(rec):
    own = ratings().filter(userId=4).sort("timestamp")["movieId", "rating"].rows()
    changed = own[0][0]
    assert_frame_equal(rec.recommend(4, history={changed: 1}), rec.recommend(history=[*own[1:], (changed, 1)]))


def test_an_impression_is_not_seen_but_a_click_is(rec):
    history = [Event("1", 5), Event("5", event="impression"), Event("9", event="click"), Event("9", event="impression")]
    assert rec.recommend(history=history, among=[1, 5, 9])["item"].to_list() == ["5"]


def test_unknown_and_ambiguous_entries_are_skipped_and_reported(rec):
    with pytest.warns(MatineeWarning, match='skipped 2 of 3 .*"Nope".*"Film 2" could be') as caught:
        listed = rec.recommend(history={"Nope": 5, "Film 2": 5, "Film 1": 5})
    assert caught[0].filename == __file__
    assert_frame_equal(listed, rec.recommend(history={1: 5}))
    with pytest.warns(MatineeWarning):
        assert_frame_equal(rec.recommend(history=["Nope"]), rec.recommend())


def test_a_title_column_is_never_read_as_ids(rec):
    with pytest.warns(MatineeWarning, match="matched 0 of 1"):
        assert rec.recommend(history=pl.DataFrame({"title": ["17"], "rating": [5]}))["source"][0] == "popular"


@pytest.mark.parametrize("value", [9, -1, float("nan"), float("inf"), "great", "4x", [5]])
def test_a_bad_rating_is_an_error(rec, value):
    with pytest.raises(MatineeError, match=r"outside the scale|no weight|not a number"):
        rec.recommend(history={1: value})


def test_reasons_quote_only_ratings_that_were_given(rec):
    assert rec.recommend(history={1: 4.5}, why=True)["reason"][0] == "because you rated Film 1 at 4.5"
    assert rec.recommend(history=[1], why=True)["reason"][0] == "because you liked Film 1"


def test_each_interest_gets_its_turn(rec):
    listed = rec.recommend(interests=["genres=Comedy", "genres=Drama"], n=6, why=True)
    assert sorted(genres(listed)) == [1, 1, 1, 2, 2, 2]
    assert set(listed["source"]) == {"interests"}
    assert set(listed["reason"]) == {"matches Comedy", "matches Drama"}


def test_a_narrow_interest_is_topped_up_and_one_that_matches_nothing_is_reported(rec):
    assert rec.recommend(interests="year=2019", n=3)["source"].to_list() == ["interests", "popular", "popular"]
    with pytest.warns(MatineeWarning, match="no item has"):
        assert rec.recommend(interests="genres=Opera")["item"].equals(rec.recommend()["item"])


def test_interests_and_a_history_combine(rec):
    assert {1, 2} <= set(genres(rec.recommend(history=[1, 5, 9], interests="genres=Drama")))


def test_the_dials_do_what_they_say(rec):
    def counts(lists):
        return rec.data.counts[rec.data.items.positions(lists["item"])].mean()

    def variety(lists):
        return lists.group_by("user").agg((pl.col("item").cast(int) % 4).n_unique())["item"].mean()

    plain = rec.recommend_all(5)
    assert counts(rec.recommend_all(5, novelty=1)) < 0.9 * counts(plain)
    assert variety(rec.recommend_all(5, diversity=0.8)) > variety(plain) + 0.5
    dialed = rec.recommend(1, diversity=1, novelty=1)
    assert dialed["item"].n_unique() == 10
    assert dialed["score"].is_sorted(descending=True)
    with pytest.raises(MatineeError, match="diversity must be"):
        rec.recommend(1, diversity=2)


def test_batches_hold_whole_lists_in_id_order(rec, monkeypatch):
    whole = rec.recommend_all(3)
    monkeypatch.setattr(batches, "BLOCK", 16)
    monkeypatch.setattr(batches, "BATCH_ROWS", 150)
    frames = list(rec.recommend_batches(3))
    assert len(frames) > 2
    assert_frame_equal(pl.concat(frames), whole)
    assert whole["user"].unique(maintain_order=True).cast(int).to_list() == list(range(200))
    assert rec.recommend_all(users=[]).columns == ["user", "rank", "item", "score"]


def test_threads_can_share_a_recommender(rec):
    with ThreadPoolExecutor(4) as pool:
        lists = list(pool.map(rec.recommend, range(40)))
    assert all(listed.equals(rec.recommend(user)) for user, listed in enumerate(lists))


def test_ties_follow_neither_row_order_nor_id_order():
    rows = [(user, item) for user, item in enumerate(range(100, 130))]
    forward, backward = (matinee.fit(dataset(log), "popular").recommend(n=30)["item"] for log in (rows, rows[::-1]))
    assert forward.equals(backward)
    assert abs(np.corrcoef(forward.cast(int), range(30))[0, 1]) < 0.5


def test_changing_an_item_keeps_the_index_of_titles_only_while_it_is_right(rec):
    before = rec.data.items.title_index
    restocked = rec.with_catalog(update_catalog(rec.data.items, [{"item": 3, "stock": 0}]))
    assert restocked.data.items.title_index is before
    assert restocked.recommend(where="stock=0")["item"].to_list() == ["3"]
    renamed = restocked.with_catalog(update_catalog(restocked.data.items, [{"item": 3, "title": "Heat"}]))
    assert renamed.search("heat", 1).select("item", "title").rows() == [("3", "Heat")]
