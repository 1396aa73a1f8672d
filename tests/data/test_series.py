from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from support import real

import matinee
from matinee.data.series import Series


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


def test_positions_out_of_range_are_unsound():
    series = Series(np.array([0, 2]), np.array([4, 69], np.int32), 70)
    assert series.is_sound()
    assert not replace(series, n_items=69).is_sound()
