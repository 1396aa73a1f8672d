import numpy as np
import polars as pl
import pytest

from matinee import MatineeError
from matinee.data.catalog import Catalog
from matinee.data.conditions import Condition

CATALOG = Catalog(
    pl.DataFrame(
        {
            "id": ["007", "7", "x"],
            "genres": [["Comedy", "Sci-Fi"], ["Drama"], None],
            "year": [1989.0, 1990.0, None],
            "director": ["Ridley Scott", None, "A=B"],
        }
    ),
    {"genres": "list", "year": "number", "director": "category"},
)


def passing(text):
    return np.flatnonzero(Condition.parse(text, CATALOG).holds(CATALOG)).tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("genres=Comedy", [0]),
        ("Genres = sci-fi | drama", [0, 1]),
        ("genres!=Comedy", [1, 2]),
        ("genres!=Comedy|Drama", [2]),
        ("year>=1990", [1]),
        ("year<1990", [0]),
        ("year<=1990", [0, 1]),
        ("year>1990", []),
        ("year=1989|1990", [0, 1]),
        ("year!=1990", [0, 2]),
        ("director=ridley scott", [0]),
        ("director=A=B", [2]),
        ("director=Rídley Scott", [0]),
        ("genres=sci-fí", [0]),
        ("director=.*", []),
        ("item=7", [1]),
    ],
)
def test_conditions(text, expected):
    assert passing(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("genre=Comedy", 'no column "genre"; the catalog has genres, year, director'),
        ("Comedy", "not a condition"),
        ("year>soon", '"soon" is not one'),
        ("year=nan", '"nan" is not one'),
        ("genres>Comedy", "cannot compare"),
        ("director>5", "does not hold numbers"),
        ("year>1|2", "takes one value"),
    ],
)
def test_bad_conditions(text, message):
    with pytest.raises(MatineeError, match=message):
        passing(text)


def test_words_are_compared_as_titles_are_and_flags_by_their_meaning():
    table = pl.DataFrame({"id": ["1", "2"], "director": ["Paweł", "Agnès"], "in_stock": ["Y", "N"]})
    catalog = Catalog(table, {"director": "category", "in_stock": "category"})
    for text in ("director=pawel", "in_stock!=false", "in_stock=t", "item=1.0"):
        assert Condition.parse(text, catalog).holds(catalog).tolist() == [True, False]


@pytest.mark.parametrize(
    ("text", "doubted"),
    [("genres!=Dramma", "Dramma"), ("genres=Drama|Comdy", "Comdy"), ("item!=8", "8"), ("genres!=drama", None)],
)
def test_a_word_that_no_item_has_is_doubted(text, doubted):
    condition = Condition.parse(text, CATALOG)
    doubts = condition.doubts(CATALOG, condition.holds(CATALOG))
    assert [f'={doubted}"' in doubt for doubt in doubts] == [True] * bool(doubted)
