import polars as pl
import pytest
from support import real

import matinee
from matinee import MatineeError, MatineeWarning
from matinee.data.reading import describe, update_catalog

LOG = pl.DataFrame({"userId": [1, 1, 2], "movieId": [1, 2, 1]})
MOVIES = """movieId,title,genres
1,"Matrix, The (1999)",Action|Sci-Fi
2,Emma (1996),(no genres listed)
3,Emma (1996),Drama
"""


@pytest.fixture
def items(write):
    return lambda *files: (
        matinee.read(LOG, [write(file) if isinstance(file, str | bytes) else file for file in files]).items
    )


def by_id(catalog, column):
    return dict(catalog.table.select("id", column).rows())


def test_files_are_joined_on_the_id(items):
    links = "movieId,imdbId,tmdbId\n1,0133093,603.0\n"
    tags = 'userId,movieId,tag,timestamp\n7,1,cyber,100\n8,1,cyber,300\n8,1,"guns, lots",200\n'
    catalog = items(MOVIES, links, tags)
    assert catalog.kinds == {
        "title": "text", "genres": "list", "imdbId": "key", "tmdbId": "key", "tag": "list", "year": "number"
    }  # fmt: skip
    assert catalog.table.sort("id").rows() == [
        ("1", "Matrix, The (1999)", ["Action", "Sci-Fi"], "0133093", "603", ["cyber", "guns, lots"], 1999),
        ("2", "Emma (1996)", None, None, None, None, 1996),
        ("3", "Emma (1996)", ["Drama"], None, None, None, 1996),
    ]
    assert by_id(catalog.before(200), "tag")["1"] == ["cyber"]


@pytest.mark.parametrize(
    ("name", "cells", "kind", "first"),
    [
        ("runtime", ["81", "N/A"], "number", 81),
        ("price", ["$1,234.50", "$3"], "number", 1234.5),
        ("director", ["Michael Mann", "Ridley Scott"], "category", "Michael Mann"),
        ("in_stock", ["True", "FALSE"], "category", "true"),
        ("brand_id", ["12", "12"], "category", "12"),
        ("plot", ["A thief | a cop", "Help"], "text", "A thief | a cop"),
        ("blurb", ["A thief meets a cop in town", "In space nobody hears you"], "text", "A thief meets a cop in town"),
        ("poster", ["https://example.com/1.jpg", ""], "key", "https://example.com/1.jpg"),
        ("moods", ["dark | tense", "calm"], "list", ["dark", "tense"]),
        ("Cast", ["Al Pacino, Val Kilmer", ""], "list", ["Al Pacino", "Val Kilmer"]),
        ("moods", ["['dark', \"cop's\"]", "[]"], "list", ["dark", "cop's"]),
        ("moods", ['[{"id": 1, "name": "dark"}]', "[]"], "list", ["dark"]),
        ("embedding", ["[0.5, -1, 2e0]", ""], "vector", [0.5, -1, 2]),
        ("embedding", ["0.5 -1.0 2.0", "0.1 0.2 0.3"], "vector", [0.5, -1, 2]),
        ("embedding", [[0.5, 1.0], None], "vector", [0.5, 1]),
        ("moods", [["dark"], []], "list", ["dark"]),
    ],
)
def test_kinds_of_column(items, name, cells, kind, first):
    frame = pl.DataFrame({"id": [1, 2], name: cells})
    catalog = items(frame if frame[name].dtype.is_nested() else frame.write_csv())
    assert (catalog.kinds[name], by_id(catalog, name)["1"]) == (kind, first)


def test_a_stray_word_among_numbers_is_reported(items):
    with pytest.warns(MatineeWarning, match='line 3: runtime "long" is not a number'):
        assert by_id(items("id,runtime\n1,81\n2,long\n3,90\n"), "runtime") == {"1": 81, "2": None, "3": 90}


@pytest.mark.parametrize(
    "content",
    [
        b"1::Caf\xe9 (1995)::Drama\n",
        b"1,1995,Caf\xe9 (1995)\n2,2001,Alien\n",
        "Name;Release Year;Item ID\nCafe\u0301\xa0(1995);1995;1\n",
        ",movie_id,title\n0,1,Café (1995)\n1,2,Alien\nTotal,Total,\n",
        "imdb_id,id,title\ntt1,1,Café (1995)\n",
    ],
)
def test_layouts(items, content):
    catalog = items(content)
    assert sorted(catalog.ids) == ["1", "2"]
    assert (by_id(catalog, "title")["1"], by_id(catalog, "year")["1"]) == ("Café (1995)", 1995)


def test_repeated_ids(write):
    data = matinee.read(
        LOG, write("id,title,director\n1,Heat,Joel\n1,Heat,Ethan\n2,Alien,Ridley\n2,Aliens,Ridley\n,X,\n")
    )
    assert data.items.table.sort("id").rows() == [("1", "Heat", ["Ethan", "Joel"]), ("2", "Alien", ["Ridley"])]
    assert "skipped 1 row with no id, kept the first values of 1 id whose rows disagree" in describe(data)[2]


def test_the_first_file_wins_and_the_next_fills_its_gaps(items):
    assert by_id(items("id,title\n1,Heat\n", "id,title\n1,Hot\n2,Alien\n"), "title") == {"1": "Heat", "2": "Alien"}


def test_a_catalog_that_matches_nothing_is_reported(items):
    with pytest.warns(MatineeWarning, match='it has ids such as "001", and the log such as "1"'):
        items("movieId,title\n001,Heat\n")
    with pytest.raises(MatineeError, match="no item id among code, colour"):
        items("code,colour\nq,5\n")


def test_titles_come_from_a_log_that_has_them(read):
    assert by_id(read("user,item,title\na,1,Heat\nb,1,Heat\n").items, "title") == {"1": "Heat"}
    assert read("user,item,title\na,1,Loved it\nb,1,Too long\n").items.titles is None
    assert by_id(read("user,title\na,Heat (1995)\n").items, "year") == {"Heat (1995)": 1995}


def test_users_known_only_by_attributes_stay(write):
    users = matinee.read(LOG, users=write("1::F::1::10::04867\n9::M::56::16::70072\n")).users
    assert users.kinds == {"gender": "category", "age": "number", "occupation": "category", "zip": "category"}
    assert by_id(users, "zip") == {"1": "04867", "2": None, "9": "70072"}


def test_the_genre_flags_of_ml_100k():
    data = matinee.read(real("ml-100k/u.data"), real("ml-100k/u.item"), real("ml-100k/u.user"))
    assert by_id(data.items, "genres")["1"] == ["Animation", "Children's", "Comedy"]
    assert by_id(data.items, "title")["543"] == "Misérables, Les (1995)"
    assert (by_id(data.users, "age")["1"], by_id(data.users, "gender")["1"]) == (24, "M")


def test_an_update_changes_only_what_it_names(items):
    before = items(MOVIES)
    rows = [
        {"item": 2, "in_stock": False, "year": "2020"},
        {"item": "new", "title": "Heat (1995)", "genres": "Crime|Drama", "plot_vector": [0.5, 1]},
        {"item": 1.0, "genres": None},
        {"item": "2", "genres": ["Romance"]},
    ]
    after = update_catalog(before, rows)
    assert after.ids.to_list() == [*before.ids, "new"]
    assert after.kinds == before.kinds | {"in_stock": "category", "plot_vector": "vector"}
    assert after.table.sort("id").rows() == [
        ("1", "Matrix, The (1999)", None, 1999, None, None),
        ("2", "Emma (1996)", ["Romance"], 2020, "false", None),
        ("3", "Emma (1996)", ["Drama"], 1996, None, None),
        ("new", "Heat (1995)", ["Crime", "Drama"], 1995, None, [0.5, 1]),
    ]
    assert by_id(before, "year")["2"] == 1996


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"title": "Heat"}, "row 1 has no id"),
        ({"item": "\ud800"}, "row 1"),
        ({"item": 1, "id": 2}, 'cannot be called "id"'),
        ({"item": 1, "year": "soon"}, 'item "1": year takes a number, not "soon"'),
        ({"item": 1, "year": float("nan")}, "year takes a number"),
        ({"item": 1, "title": ["a"]}, "title takes one word or text"),
        ({"item": 1, "genres": [["a"]]}, "genres takes a list of words"),
        ({"item": 1, "more": {"a": 1}}, "more takes"),
        ({"item": 1, "more": "\ud800"}, "row 1"),
    ],
    ids=ascii,
)
def test_a_bad_update_is_refused(items, row, message):
    with pytest.raises(MatineeError, match=message):
        update_catalog(items(MOVIES), [row])


def test_an_update_may_call_the_title_what_the_file_did(items):
    after = update_catalog(items("id,name\n1,Milk\n2,Tea\n"), [{"item": "new", "name": "Jam"}])
    assert (after.kinds, after.label(2)) == ({"title": "text"}, {"item": "new", "title": "Jam"})


LINKS = "movieId,imdbId,tmdbId\n1,0000071,2\n2,0000072,1\n"


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("links", "metadata"),
    [
        (LINKS, "id,imdb_id,title\n2,tt0000071,Heat\n1,tt0000072,Alien\n3,tt0000073,Up\n"),
        (LINKS, "tconst,primaryTitle\ntt0000071,Heat\ntt0000072,Alien\n"),
        (LINKS, "tmdb_id,title\n2,Heat\n1,Alien\n"),
        (LINKS.replace(",1\n", ",949\n"), "id,title\n2,Heat\n949,Alien\n"),
        (LINKS, "id,imdb_id,title\n1,tt0000071,Heat\n2,tt0000072,Alien\n"),
    ],
)
def test_ids_of_another_scheme_are_joined_through_a_shared_key(items, links, metadata, order):
    assert by_id(items(*[links, metadata][::order]), "title") == {"1": "Heat", "2": "Alien"}


def test_the_logs_item_is_the_id_that_the_catalog_has(write):
    log = write('{"user_id": "a", "asin": "B1", "parent_asin": "P1", "title": "Five stars", "text": "Good."}\n')
    meta = write('{"title": "Kettle", "parent_asin": "P1", "details": {"Weight": "1 kg"}}\n')
    assert matinee.read(log, meta).items.table.rows() == [("P1", "Kettle")]
    assert matinee.read(log).items.table.rows() == [("B1",)]


@pytest.mark.parametrize(
    ("content", "column", "expected"),
    [
        ("item_id:token\tclass:token_seq\n1\tComedy\n2\tAction Comedy\n", "class", [["Comedy"], ["Action", "Comedy"]]),
        ("id,in_stock\n1,t\n2,f\n", "in_stock", ["true", "false"]),
        ('id,moods\n1,"{dark,""slow, calm"",NULL}"\n2,{}\n', "moods", [["dark", "slow, calm"], None]),
        ('id\tname\n1\t"Tall Tom" Lee\n2\tSongs of "Oak"\n', "title", ['"Tall Tom" Lee', 'Songs of "Oak"']),
        ('id\tname\n1\t"Tall\n2\t12"\n', "title", ['"Tall', '12"']),
        ('id\tname\n1\t"Tall\nTom"\n2\t"12"""\n', "title", ["Tall\nTom", '12"']),
        ('1,2001,Up\n2,1999,"10,000 BC"\n'.replace('"', "") + "3,1987,Big\n", "title", ["Up", "10,000 BC", "Big"]),
        ("id,title,genres\n1,Up,Comedy\n2,Rain, Then Sun,Drama\n", "title", ["Up", "Rain, Then Sun"]),
        ("id,name\n1,Mira&#039;s\n2,Salt &amp; R&D\n", "title", ["Mira's", "Salt & R&D"]),
        ("id,title,original_publication_year\n1,A,2001.0\n2,B,\n", "year", [2001, None]),
        ("id,description\n1,Tin mug\n2,Cap\n", "title", ["Tin mug", "Cap"]),
    ],
)
def test_catalogs_as_other_tools_write_them(items, content, column, expected):
    assert items(content).table.sort("id")[column].to_list() == expected
