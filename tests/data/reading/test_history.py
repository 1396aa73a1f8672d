import polars as pl
import pytest

from matinee import MatineeError, MatineeWarning
from matinee.data.feedback import Feedback
from matinee.data.reading import read_history

FIVE, TEN = Feedback("stars", 0.5, 5), Feedback("stars", 1, 10)
LETTERBOXD = (
    "Date,Name,Year,Letterboxd URI,Rating\n"
    "2021-03-14,300,2006,https://boxd.it/a,0.5\n"
    "2020-01-02,Amélie,2001,https://boxd.it/b,4.5\n"
    "2022-01-02,Heat,1995,https://boxd.it/c,3\n"
)
IMDB = (
    "Const,Your Rating,Date Rated,Title,URL,Title Type,IMDb Rating,Year,Num Votes\n"
    "tt0113277,4,2020-01-02,Heat,https://example.com,movie,8.3,1995,700000\n"
)


def said(history):
    return [event or rating for rating, event in history["rating", "event"].rows()]


def test_letterboxd_is_oldest_first_and_its_titles_are_never_ids():
    assert read_history(LETTERBOXD.encode(), FIVE)["item", "imdb", "title", "year", "rating"].rows() == [
        (None, None, "Amélie", 2001, 4.5), (None, None, "300", 2006, 0.5), (None, None, "Heat", 1995, 3)
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("feedback", "expected"),
    [
        (TEN, [9, 1, 6]),
        (Feedback("stars", 1, 5), [4.5, 1, 3]),
        (Feedback("stars", -10, 10), [8, -8, 2]),
        (Feedback("thumbs"), ["like", "dislike", None]),
        (Feedback("counts"), ["like", "dislike", None]),
    ],
)
def test_ratings_go_onto_the_models_scale(feedback, expected):
    assert said(read_history(LETTERBOXD.encode(), feedback)) == expected


def test_imdb_is_out_of_ten_however_low_the_ratings():
    assert read_history(IMDB.encode(), FIVE)["imdb", "title", "year", "rating"].rows() == [("113277", "Heat", 1995, 2)]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Film;Score\nHeat;4,5\nAlien;\n", [("Heat", 4.5), ("Alien", None)]),
        ("title,rating\nHeat,9\nAlien,4\n", [("Heat", 4.5), ("Alien", 2)]),
        ("title,rating\nHeat,4/10\n", [("Heat", 2)]),
        ("title,rating\nHeat,★★★½\n", [("Heat", 3.5)]),
        ("title,rating\nHeat,1\n", [("Heat", 1)]),
        ("title,liked\nHeat,yes\nAlien,no\n", [("Heat", "like"), ("Alien", "dislike")]),
        ("Title,Thumbs\nAlien,1\nHeat,2\nUp,3\n", [("Alien", "dislike"), ("Heat", "like"), ("Up", "like")]),
        ("Title Name,Star Value,Thumbs Value\nAlien,0,1\nHeat,2,0\n", [("Alien", "dislike"), ("Heat", 2)]),
        ("title,opinion\nGrease,hated it\nHeat,Loved it!\n", [("Grease", "dislike"), ("Heat", "like")]),
        ("title,mine\nGrease,didn't like it\nHeat,meh\n", [("Grease", "dislike"), ("Heat", None)]),
        ("title,rating\nMatrix, The,4\nUp,2\n", [("Matrix, The", 4), ("Up", 2)]),
        ("300,2006,4\n", [("300", 4)]),
        ("Heat,1995,4\n300,2006,2\n", [("Heat", 4), ("300", 2)]),
        ("300,4\n2012,2\n1917,3\nHeat,1\n", [("300", 4), ("2012", 2), ("1917", 3), ("Heat", 1)]),
        ("Toy Story\nThe Matrix\n", [("Toy Story", None), ("The Matrix", None)]),
        ("Toy Story\nMatrix, The\nUp\n", [("Toy Story", None), ("Matrix, The", None), ("Up", None)]),
    ],
)
def test_any_table_of_titles(content, expected):
    history = read_history(content.encode(), FIVE)
    assert list(zip(history["title"], said(history), strict=True)) == expected


def test_ids_in_a_frame():
    history = read_history(pl.DataFrame({"movieId": [6.0, 1.0], "rating": [4, 2], "timestamp": [9, 8]}), FIVE)
    assert history.select("item", "title", "rating").rows() == [("1", None, 2), ("6", None, 4)]


def test_a_table_with_the_models_ids_is_on_its_scale():
    assert read_history(b"item,rating\n6,4\n", TEN)["rating"].to_list() == [4]
    assert read_history(b"title,rating\nHeat,4\n", TEN)["rating"].to_list() == [8]


@pytest.mark.parametrize(
    ("feedback", "expected"), [(Feedback("events"), ["purchase", "skip"]), (FIVE, ["purchase", "dislike"])]
)
def test_events(feedback, expected):
    history = read_history(b"item,event\n1,purchase\n2,impression\n3,Skip\n", feedback)
    assert history.select("item", "event").rows() == list(zip("13", expected, strict=True))


def test_an_event_counts_where_its_row_has_no_rating():
    history = read_history(b"item,rating,event\n1,,dislike\n2,4,impression\n3,,impression\n", FIVE)
    assert history["item", "rating", "event"].rows() == [("1", None, "dislike"), ("2", 4, None)]


def test_doubtful_dates_leave_the_order_as_it_is():
    with pytest.warns(MatineeWarning, match="taken in their order"):
        assert read_history(b"title,date\nB,02/01/2020\nA,01/02/2020\n", FIVE)["title"].to_list() == ["B", "A"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (LETTERBOXD.replace(",3\n", ",30\n"), 'line 4: rating "30" is not from 0 to 5'),
        ("title,rating\nHeat,soso?\n", 'line 2: rating "soso\\?" is not a number'),
        ("title,mine\nHeat,1\nAlien,5\n", '"mine" may hold ratings'),
        ("rating,year\n1,1995\n", "no title or id among rating, year"),
        pytest.param("userId,movieId\n" + "1,1\n" * 300 + "2,1\n", "several users", id="a second user far down"),
    ],
)
def test_a_bad_history_is_refused(content, message):
    with pytest.raises(MatineeError, match=message):
        read_history(content.encode(), FIVE)


def test_within_a_day_favorites_come_last_whatever_the_order_of_rows():
    rows = ["2024-05-01,Heat,5", "2024-05-01,Alien,3", "2024-05-01,Up,", "2024-05-01,Big,3", "2024-04-30,Jaws,4"]
    for order in (rows, rows[::-1]):
        history = read_history("\n".join(["Date,Name,Rating", *order]).encode(), FIVE)
        assert history["title"].to_list() == ["Jaws", "Up", "Alien", "Big", "Heat"]
    assert said(read_history(b"Date,Name,Rating\n2024-05-01,Heat,5\n2024-05-01,Heat,2\n", FIVE)) == [5, 2]
    assert said(read_history(b"Name,Rating\nHeat,5\nAlien,2\n", FIVE)) == [5, 2]
