from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import real

import matinee
from matinee.data.feedback import Feedback
from matinee.data.histories import Histories
from matinee.data.series import Series
from matinee.ranking.lists import Lists
from matinee.ranking.series import WINDOW, in_series_order, next_parts


def groups(data, column="title"):
    series, names = Series.find(data), data.items.table[column]
    return (
        []
        if series is None
        else sorted(names.gather(one).to_list() for one in np.split(series.parts, series.indptr[1:-1]))
    )


def found(titles, **columns):
    items = pl.DataFrame({"item": range(len(titles)), "title": titles, **columns})
    log = pl.DataFrame(
        [(user, item) for item in range(len(titles)) for user in range(len(titles) - item)],
        ["user", "item"],
        orient="row",
    )
    return groups(matinee.read(log, items=items))


@pytest.mark.parametrize(
    "titles",
    [
        ["Rocky (1976)", "Rocky II (1979)", "Rocky III (1982)"],
        ["Godfather, The (1972)", "Godfather: Part II, The (1974)"],
        ["Mad Max (1979)", "Road Warrior, The (Mad Max 2) (1981)"],
        ["Tron (1982)", "Tron: Legacy (2010)"],
        ["Dune (Dune, #1)", "Dune Messiah (Dune, #2)", "Children of Dune (Dune, #3)"],
        ["Berserk Vol. 1", "Berserk Vol. 2", "Berserk Vol. 10"],
        ["Shrek", "Shrek 2"],
    ],
)
def test_titles_give_a_series_in_order(titles):
    assert found(["Heat (1995)", *titles[::-1]]) == [titles]


@pytest.mark.parametrize(
    "titles",
    [
        ["USB Cable", "USB Cable 1 m", "USB Cable 2 m", "USB Cable 3 m"],
        ["Trail shoe, size 2", "Trail shoe, size 3", "Candle set of 2", "Candle set of 3"],
        ["Acme: hammer", "Acme: saw", "Acme: drill", "Acme"],
        [f"Film {number} ({1970 + number})" for number in range(1, 5)],
        [f"Model {number} ({1970 + number})" for number in range(2, 20)],
        ["Apollo 13 (1995)", "Apollo 18 (2011)"],
        ["Psycho (1960)", "Psycho (1998)"],
    ],
)
def test_other_like_titles_are_no_series(titles):
    assert found(titles) == []


def test_a_namesake_stays_out():
    titles = ["Scream (1996)", "Scream 2 (1997)", "Scream (1981)"]
    assert found(titles) == [titles[:2]]
    titles = ["Mission, The (1986)", "Mission: Impossible (1996)", "Mission: Impossible II (2000)"]
    assert found(titles, genres=["Drama|History", "Action|Thriller", "Action"]) == [titles[1:]]


def test_a_column_gives_the_series_and_another_their_order():
    titles = ["Skyfall (2012)", "Dr. No (1962)", "Heat (1995)", "Casino Royale (2006)"]
    franchise = ["Bond", "Bond", None, "Bond"]
    assert found(titles, franchise=franchise) == [[titles[1], titles[3], titles[0]]]
    assert found(titles, series=franchise, series_position=[3, 2, None, 1]) == [[titles[3], titles[1], titles[0]]]


def test_a_collection_without_an_order_is_no_series():
    assert found(["Hat", "Scarf", "Glove", "Sandal"], collection=["Winter", "Winter", "Winter", "Summer"]) == []


def test_audiences_join_real_titles_that_have_no_number():
    folder = real("ml-latest-small")
    every = groups(matinee.read(folder / "ratings.csv", items=folder / "movies.csv"))
    of = {title: group for group in every for title in group}
    assert of["Matrix, The (1999)"] == [
        "Matrix, The (1999)",
        "Matrix Reloaded, The (2003)",
        "Matrix Revolutions, The (2003)",
    ]
    assert len(of["Harry Potter and the Chamber of Secrets (2002)"]) == 8
    assert "Aliens (1986)" in of["Alien (1979)"]
    assert of.keys().isdisjoint(["American Beauty (1999)", "Big (1988)", "Time to Kill, A (1996)", "Con Air (1997)"])


SIZE = 150
SERIES = Series(np.array([0, 3, 5, 65]), np.array([4, 2, 0, 7, 6, *range(69, 9, -1)], np.int32), SIZE)


def history(ratings):
    items, stars = np.array(list(ratings), np.int32), np.array(list(ratings.values()), np.float32)
    return Histories(np.array([0, len(items)]), items, SIZE, Feedback("stars", 0.5, 5), stars)


def listed(ranking, ratings, n):
    items = np.array([[*ranking, *[-1] * SIZE]], np.int32)[:, :SIZE]
    scores = np.where(items >= 0, -np.arange(SIZE, dtype=np.float32), -np.inf)
    lists = in_series_order(
        SERIES, history(ratings), n, lambda depth: Lists(items, scores, items).cut(slice(1), slice(depth))
    )
    assert (lists.scores[0, 1:] <= lists.scores[0, :-1]).all()
    return [item for item in lists.items[0].tolist() if item >= 0]


def test_parts_trade_places_and_a_dislike_carries_unless_another_part_was_liked():
    assert listed([0, 1, 6, 4, 7, 3], {}, 6) == [4, 1, 7, 0, 6, 3]
    assert listed([0, 1, 2, 3], {4: 0.5}, 4) == [1, 3, 2, 0]
    assert listed([0, 1, 3], {4: 0.5, 2: 5}, 2) == [0, 1]
    assert listed(range(10, 100), {69: 1}, 3) == [69, 70, 71]  # Asked for again, and deeper than the first fetch.


@given(
    st.permutations(range(SIZE)), st.dictionaries(st.integers(0, 12), st.sampled_from([1, 3, 5])), st.integers(1, 90)
)
def test_lists_equal_a_plain_rearrangement_at_every_length(ranking, ratings, n):
    ranking, of = [item for item in ranking if item not in ratings], SERIES.series_of
    shunned = {of[item] for item in ratings if ratings[item] == 1} - {
        of[item] for item in ratings if ratings[item] == 5
    }
    plain = sorted(ranking, key=lambda item: of[item] >= 0 and of[item] in shunned)
    for start in range(0, len(plain), WINDOW):
        for one in range(len(SERIES)):
            slots = [at for at in range(start, min(start + WINDOW, len(plain))) if of[plain[at]] == one]
            for at, item in zip(
                slots, sorted((plain[at] for at in slots), key=SERIES.parts.tolist().index), strict=True
            ):
                plain[at] = item
    assert listed(ranking, ratings, n) == plain[:n]


def test_the_next_part_follows_the_furthest_one_seen():
    def after(ratings, barred=()):
        return [part.tolist() for part in next_parts(SERIES, history(ratings), ~np.isin(np.arange(SIZE), barred))]

    assert after({4: 5, 7: 4, 1: 5}) == [[6, 2], [7, 4]]
    assert after({2: 3, 4: 5}) == after({4: 5, 2: 3}) == [[0], [2]]
    assert after({4: 5}, barred=[2]) == [[0], [4]]
    assert after({4: 5, 2: 1}) == after({0: 5}) == after({4: 3}) == after({}) == [[], []]


def test_positions_out_of_range_are_unsound():
    assert SERIES.is_sound()
    assert not replace(SERIES, n_items=69).is_sound()


def test_a_saved_model_keeps_its_series_for_one_list_and_for_many(tmp_path):
    titles = ["Rocky III (1982)", "Heat (1995)", "Rocky II (1979)", "Rocky (1976)", "Alien (1979)"]
    rows = [(f"u{user}", item, 5.0) for item in range(5) for user in range(6 - item)] + [("sour", 3, 1), ("new", 4, 5)]
    log = pl.DataFrame(rows, ["user", "item", "rating"], orient="row")
    data = matinee.read(log, items=pl.DataFrame({"item": range(5), "title": titles}))
    matinee.fit(data, "popular").save(tmp_path / "m.matinee")
    rec = matinee.load(tmp_path / "m.matinee")
    for user, expected in {"new": ["3", "1", "2", "0"], "sour": ["1", "4", "2", "0"]}.items():
        assert rec.recommend(user)["item"].to_list() == expected
        assert rec.recommend_all().filter(user=user)["item"].to_list() == expected
