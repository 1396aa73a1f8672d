import multiprocessing
import os

import polars as pl
import pytest
from support import real

import matinee
from matinee.data.catalog import Catalog
from matinee.data.reading import update_catalog
from matinee.data.title_index import Titles
from matinee.data.titles import spoken
from matinee.query.items import ItemFinder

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
        ("The Matrix (2001)", []),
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


LOOSE = [
    "Star Wars: Episode V - The Empire Strikes Back (1980)",
    "Lord of the Rings: The Two Towers, The (2002)",
    "Dr. Strangelove or: How I Learned to Stop Worrying and Love the Bomb (1964)",
    "E.T. the Extra-Terrestrial (1982)",
    "Old Boy (2003)",
    "Oldboy (2013)",
    "Gone in 60 Seconds (2000)",
    "Godfather: Part II, The (1974)",
    "300 (2007)",
    "Batman (1989)",
    "Parasite Eve (1997)",
    "Hunger Games: Catching Fire, The (2013)",
    "Spider-Man: Homecoming (2017)",
    "Dead Men Don't Wear Plaid (1982)",
    "Eternal Sunshine of the Spotless Mind (2004)",
]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *zip(["Empire Strikes Back", "Two Towers", "Dr. Strangelove", "E.T.", "Oldboy (2003)"], range(5), strict=True),
        *[("Gone in Sixty Seconds", 6), ("Godfather 2", 7), ("300 (2006)", 8), ("Eternal Sunshine", 14)],
    ],
)
def test_where_one_film_can_be_meant_it_is_a_guess(text, expected):
    assert index(LOOSE).match(text) == ([expected], True)


@pytest.mark.parametrize(
    "text", ["The Batman", "Parasite", "The Hunger Games (2012)", "Homecoming", "Dead Men", "300 (2005)", "ET (2020)"]
)
def test_another_film_is_not_taken(text):
    assert index(LOOSE).matches(text) == []


def test_a_part_of_a_title_means_a_well_known_film_that_alone_has_those_words():
    both = index(["Bang, Bang, You're Dead (2002)", "Kiss Kiss Bang Bang (2005)"])
    assert (both.matches("Bang Bang"), both.matches("Bang Bang (2002)")) == ([0, 1], [0])
    obscure = index([*map(str, range(1000)), "Robinson Crusoe on Mars (1964)"])
    assert (obscure.matches("Robinson Crusoe"), obscure.matches("Robinson Crusoe (1964)")) == ([], [1000])


def test_a_revised_index_answers_as_a_new_one_and_leaves_the_old_one_alone():
    asked = ["Two Towers", "batman", "The Batman", "old boy", "dune", "Dune: Part 2", "Batman Begins"]

    def answers(titles):
        return [(titles.match(text), titles.closeness(text).tolist()) for text in asked]

    before = answers(old := index(LOOSE))
    names = [*LOOSE[:9], "Batman Begins (2005)", *LOOSE[10:], "Dune: Part Two (2024)"]
    revised = old.revised(names, [None] * len(names), [9, len(LOOSE)])
    assert revised._words is old._words
    assert answers(revised) == answers(index(names)) != before
    assert answers(old) == before


def test_brackets_and_commas_that_belong_to_a_title():
    titles = ["Birdman: Or (The Unexpected Virtue) (2014)", "Avventura, L' (Adventure, The) (1960)", "Mug (blue)"]
    assert list(map(spoken, [*titles, "Die, Mommie, Die (2003)"])) == [
        "Birdman: Or (The Unexpected Virtue)", "L'Avventura", "Mug (blue)", "Die, Mommie, Die"
    ]  # fmt: skip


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


@pytest.mark.filterwarnings("ignore:.*fork")
def test_search_works_in_a_forked_child():
    items = matinee.read([("a", "1")], pl.DataFrame({"id": [1, 2], "title": ["Heat", "Alien"]})).items

    def search():
        finder = ItemFinder(items)
        os._exit(finder.search("alein", 1)[0].tolist() != finder.candidates("Alien") or not finder.candidates(2))

    (child := multiprocessing.get_context("fork").Process(target=search)).start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_a_title_of_the_very_year_beats_an_undated_one_and_follows_a_change():
    titles = ["Star Wars: Episode IV - A New Hope (1977)", "Star Wars: Dresca", "Heat", *"abcdefgh"]
    index = Titles(titles, [None, None, 1995, *[None] * 8])
    assert (index.matches("Star Wars", 1977), index.matches("Star Wars", 2011)) == ([0], [1])
    assert (index.matches("Heat", 1995), index.matches("Heat", 1986)) == ([2], [])
    assert (index.matches("Star Wars"), index.matches("Star Wars", 1977)) == ([0, 1], [0])
    index = index.revised([*titles, "Up (1995)"], [None, None, 1986, *[None] * 9], [2, 11])
    assert [index.matches(name) for name in ("Heat (1995)", "Heat (1986)", "Up (1995)")] == [[], [2], [11]]


def test_a_changed_catalog_finds_what_a_new_one_finds():
    names = [f"Film {word}" for word in "abcdefghijklmnop"]
    table = pl.DataFrame({"id": list("abcdefghijklmnop"), "title": names, "year": [None, *[1990.0] * 15]})
    old = Catalog(table, {"title": "text", "year": "number"})
    assert (old.index["b"], old.title_index.matches("Film b"), old.title_index.matches("Film a", 1980)) == (1, [1], [0])
    rows = [{"item": "a", "year": 2001}, {"item": "b", "title": "Heat"}, {"item": "new", "title": "Up (1995)"}]
    new = update_catalog(old, rows)
    assert vars(new)["index"] == dict(zip(new.ids, range(17), strict=True))
    asked = ["Film a (1980)", "Film a (2001)", "Film b", "Heat", "Up", "Film c"]
    assert [vars(new)["title_index"].matches(name) for name in asked] == [[], [0], [], [1], [16], [2]]
