"""Someone's export, matched to a catalog."""

import gzip
import io
import zipfile

import polars as pl
import pytest
import xlsxwriter

import matinee
from matinee import MatineeError, MatineeWarning
from matinee.data.feedback import Feedback
from matinee.query.exports import entries_of_table, match_export
from matinee.query.items import ItemFinder

FIVE = Feedback("stars", 0.5, 5)
FILMS = {"1": "Toy Story (1995)", "2": "Shining, The (1980)", "300": "Quiz Show (1994)", "4": "300 (2007)"}
FILMS |= {"5": "Fargo (1996)", "6": "Ringu (1998)", "7": "King Kong (1933)", "8": "King Kong (2005)"}
LETTERBOXD = "Date,Name,Year,Letterboxd URI"


def finder_of(ids=FILMS, **columns):
    films = pl.DataFrame({"item": list(ids), "title": FILMS.values(), **columns})
    return ItemFinder(matinee.read(films.select("item", user=0), films).items)


@pytest.fixture(scope="module")
def finder():
    return finder_of()


def matched(finder, content, feedback=FIVE, **options):
    rows = match_export(content.encode() if isinstance(content, str) else content, finder, feedback, **options)
    return [
        (None if row.position is None else finder.catalog.ids[row.position], row.rating or row.kind) for row in rows
    ]


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def test_bare_ids_of_books_are_not_taken_for_films(finder):
    with pytest.raises(MatineeError, match='only "book_id", and the model is of films'):
        matched(finder, "book_id,rating\n1,5\n2,4\n")
    shelf = pl.DataFrame({"book_id": [1, 2], "title": ["Emma", "Beloved"]})
    books = ItemFinder(matinee.read(shelf.select("book_id", user=0), shelf).items)
    assert matched(books, "book_id,rating\n1,5\n2,4\n") == [("1", 5), ("2", 4)]


def test_ids_of_another_site_are_left_aside(finder):
    assert matched(finder, "movie_id,imdb_id,title,rating\n1,tt0081505,The Shining,5\n") == [("2", 5)]
    books = "Book Id,Title,My Rating\n1,Emma,5\n2,Beloved,4\n5,,3\n"
    with pytest.warns(MatineeWarning, match="name no film"):
        assert matched(finder, books) == [(None, 5), (None, 4)]
    # Nor do they tell that the ratings are on the model's scale.
    assert matched(finder, "item,title,rating\n1,The Shining,5\n", Feedback("stars", 1, 10)) == [("2", 10)]
    url = "movie_id,imdb_url,rating\n1,https://www.imdb.com/title/tt0000102/,5\n"
    assert matched(finder_of(imdbId=range(101, 109)), url) == [("2", 5)]
    linked = finder_of(imdbId=[f"{at:07}" for at in range(101, 109)])
    assert matched(linked, "movie_id,imdb_id,rating\n1,tt0000102,5\n") == [("2", 5)]


def test_the_pages_download_imports_again(finder):
    content = "item,title,year,rating,timestamp,kind\n2,The Shining,1980,1.5,9,rating\n8,King Kong,2005,,10,watchlist\n"
    assert matched(finder, content + "4,300,2007,,11,watched\n") == [("2", 1.5), ("8", "watchlist"), ("4", "watched")]


def test_a_number_that_is_an_id_and_a_title_is_pointed_out(finder):
    with pytest.warns(MatineeWarning, match=r'"300" as Quiz Show.* for 300 \(2007\).*title,rating'):
        assert matched(finder, "300,5\n") == [("300", 5)]
    assert matched(finder, "300,5\n1,4\n") == [("300", 5), ("1", 4)]


def test_a_year_that_is_one_off_is_taken_and_said(finder):
    with pytest.warns(MatineeWarning, match=r'taking "300 \(2006\)" as 300 \(2007\) \[id 4\]'):
        (entry,) = entries_of_table(f"{LETTERBOXD},Rating\n1970-01-02,300,2006,u,4\n".encode(), finder, FIVE)
    assert (finder.catalog.ids[entry.position], entry.rating, entry.time) == ("4", 4, 86_400)
    with pytest.warns(MatineeWarning, match='taking "Shining" as Shining, The'):
        finder.find("Shining")


def test_a_book_is_not_the_film_of_its_name(finder):
    books = "Title,Author,Rating\nThe Shining,Stephen King,5\n"
    assert matched(finder, books) == [(None, 5)]
    assert matched(finder_of(author=list("abcdefgh")), books) == [("2", 5)]


def test_other_words_for_thumbs_and_for_not_seen(finder):
    for content in (
        "Title,Thumb Rating\nFargo,1\nRingu,2\n",
        "Title,Rating Type,Rating\nFargo,thumb,1\nRingu,thumb,2\n",
    ):
        assert [row.event for row in match_export(content.encode(), finder, FIVE)] == ["dislike", "like"]
    assert matched(finder, "title,seen\nFargo,yes\nRingu,no\n") == [("5", "watched"), ("6", "watchlist")]


def test_an_imdb_export(finder):
    content = "Const,Your Rating,Title,Original Title,Title Type,Year\n"
    content += "tt0000106,8,Ring,Ringu,Movie,1998\ntt0000999,6,Fargo,Fargo,TV Series,1996\n"
    assert matched(finder, content) == [("6", 4), (None, 3)]
    for form in ("tt{:07}", "{:07}"):
        ids = [form.format(at) for at in range(101, 109)]
        assert matched(finder_of(ids), content.replace("Ringu", "Ringo")) == [(ids[5], 4), (None, 3)]


def test_rows_without_a_match_have_candidates(finder):
    kong, typo = match_export(b"title\nKing Kong\nToy Stroy\n", finder, FIVE)
    assert (kong.is_ambiguous, {finder.catalog.ids[at] for at in kong.near}) == (True, {"7", "8"})
    assert (typo.position, finder.catalog.ids[typo.near[0]]) == (None, "1")


def test_a_watchlist_is_never_seen_and_watched_never_replaces_a_rating(finder):
    watchlist = f"{LETTERBOXD}\n2020-01-03,Ringu,1998,u\n"
    files = {
        "ratings.csv": f"{LETTERBOXD},Rating\n2020-01-01,Fargo,1996,u,1\n",
        "watched.csv": f"{LETTERBOXD}\n2020-01-02,Fargo,1996,u\n2020-01-02,Toy Story,1995,u\n",
        "watchlist.csv": watchlist + "2020-01-04,Fargo,1996,u\n",
        "deleted/ratings.csv": f"{LETTERBOXD},Rating\n2020-01-01,300,2006,u,1\n",
    }
    assert matched(finder, zipped(files)) == [("5", 1), ("1", "watched"), ("6", "watchlist")]
    assert len(entries_of_table(zipped(files), finder, FIVE)) == 2
    assert matched(finder, watchlist, name="watchlist.csv") == [("6", "watchlist")]
    assert matched(finder, watchlist, name="watched (1).csv") == [("6", "watched")]
    with pytest.warns(MatineeWarning, match="taken as watchlist.csv"):
        assert matched(finder, watchlist) == [("6", "watchlist")]
    with pytest.warns(MatineeWarning, match="taken as watched.csv"):  # It was given as a history.
        assert len(entries_of_table(watchlist.encode(), finder, FIVE)) == 1
    with pytest.raises(MatineeError, match="to be seen"):
        entries_of_table(zipped({"watchlist.csv": watchlist}), finder, FIVE)
    imdb = (
        "Position,Const,Created,Title,Year,Your Rating\n1,tt1,2020-01-01,Ringu,1998,\n2,tt2,2020-01-02,Fargo,1996,6\n"
    )
    assert matched(finder, imdb) == [("6", "watchlist"), ("5", 3)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("title,rating\n", "has no rows"),
        ("title,thumbs\nFargo,1\n", "Netflix"),
        ("title,thoughts\nFargo,not again\n", "call it rating"),
    ],
)
def test_a_history_that_says_less_than_it_seems_to_is_pointed_out(finder, content, message):
    with pytest.warns(MatineeWarning, match=message):
        matched(finder, content)


def test_small_uploads_that_would_fill_the_memory_are_refused(finder):
    with xlsxwriter.Workbook(book := io.BytesIO()) as sheets:
        sheet = sheets.add_worksheet()
        sheet.write_column("A1", ["title", "Fargo"])
        sheet.write("XFD1048576", 1)
    with pytest.raises(MatineeError, match="far more memory"):
        matched(finder, book.getvalue())
    part = gzip.compress(b"title\n" + (b"x" * 999 + b"\n") * 20_000, 1)
    with pytest.raises(MatineeError, match="more than 32 MiB"):
        matched(finder, zipped({f"part-{at}.csv.gz": part for at in range(9)}))
    with pytest.raises(MatineeError, match="too large for one person"):
        matched(finder, gzip.compress(b"title\n" + b"x\n" * 300_000))
