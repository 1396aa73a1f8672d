import polars as pl
import pytest
from support import real

from matinee.data.titles import Titles, spoken

NAMES = [
    "Matrix, The (1999)",
    "Matrix Reloaded, The (2003)",
    "Heat (1995)",
    "Heat (1972)",
    "Heat, The (2013)",
    "Amelie (Fabuleux destin d'Amélie Poulain, Le) (2001)",
    "Seven (a.k.a. Se7en) (1995)",
    "Star Wars: Episode IV - A New Hope (1977)",
    "Star Wars: Episode V - The Empire Strikes Back (1980)",
    "Alien (1979)",
    "Alien: Resurrection (1997)",
    "(500) Days of Summer (2009)",
    "Avventura, L' (1960)",
    "Blade Runner 2049 (2017)",
    "Undated",
    "$ (1971)",
    "七人の侍 (1954)",
    None,
]


def index(names):
    return Titles([name or "" for name in names], [None] * len(names))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("the matrix", [0]),
        ("MATRIX, THE (1999)", [0]),
        ("Matrix", [0]),
        ("The Matrix (2000)", []),
        ("Heat", [2, 3]),
        ("heat (1972)", [3]),
        ("The Heat", [4]),
        ("Amélie", [5]),
        ("Le Fabuleux Destin d’Amelie Poulain", [5]),
        ("Se7en", [6]),
        ("Seven (a.k.a. Se7en) (1995)", [6]),
        ("Star Wars", [7, 8]),
        ("Star Wars (1977)", [7]),
        ("Alien", [9]),
        ("Alien (1997)", [10]),
        ("500 Days of Summer", [11]),
        ("L'Avventura", [12]),
        ("Blade Runner 2049", [13]),
        ("Undated (1990)", [14]),
        ("$", [15]),
        ("七人の侍", [16]),
        ("Matirx", []),
        ("", []),
    ],
)
def test_naming(text, expected):
    assert index(NAMES).matches(text) == expected


def test_titles_are_spoken_plainly():
    assert [spoken(NAMES[at]) for at in (0, 5, 11, 12)] == [
        "The Matrix",
        "Amelie",
        "(500) Days of Summer",
        "L'Avventura",
    ]


@pytest.fixture(scope="module")
def many():
    return index(pl.read_csv(real("ml-25m-movies.csv.gz"))["title"].to_list())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("the matirx", "Matrix, The (1999)"),
        ("shawshenk", "Shawshank Redemption, The (1994)"),
        ("pulp fic", "Pulp Fiction (1994)"),
        ("empire strikes", "Star Wars: Episode V - The Empire Strikes Back (1980)"),
        ("heat 1972", "Heat (1972)"),
        ("blade runner 2049", "Blade Runner 2049 (2017)"),
        ("toystory", "Toy Story (1995)"),
        ("se7en", "Seven (a.k.a. Se7en) (1995)"),
    ],
)
def test_search_among_62000_titles(many, text, expected):
    assert many.titles[many.closeness(text).argmax()] == expected


def test_search_finds_nothing_for_nonsense(many):
    assert many.closeness("qzxqzxqzx").max() < 0
