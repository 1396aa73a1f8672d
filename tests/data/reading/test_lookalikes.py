"""Files that look like a plain log or catalog and are not. Each is read right, or refused with its cause."""

import numpy as np
import polars as pl
import pytest

import matinee
from matinee import MatineeError, MatineeWarning, progress

STARS = np.random.default_rng(0).integers(1, 6, (30, 4))


def lines(table):
    return "".join(",".join(map(str, row)) + "\n" for row in table)


@pytest.mark.parametrize(
    "table",
    [STARS, STARS[:, :3] - 0.5, [[user, *row[:3]] for user, row in enumerate(STARS)]],
    ids=["no users", "halves", "users"],
)
def test_a_narrow_pivot_without_a_header_is_no_log(read, table):
    with pytest.raises(MatineeError, match="second column looks like ratings too; pass --pivot"):
        read(lines(table))
    assert len(read(lines(table), pivot=True).users) == 30
    assert len(read(lines(table), user_column=1, item_column=2, feedback="pairs").items) == 5


def test_a_log_that_is_sorted_by_item_is_no_pivot(rows):
    log = [(user, 1 + user // 10, stars) for user, stars in enumerate(STARS[:, 0].tolist())]
    assert rows(lines(log)) == sorted((str(user), str(item), stars) for user, item, stars in log)


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [("rating", [1, 3, 5, 7, 9], "stars"), ("weight", [1] * 10 + [2] * 4 + [3, 3, 4, 5, 9], "counts")],
)
def test_a_9_that_is_a_rating_or_a_count_stays(read, name, values, kind):
    log = [(user, item, value) for user in range(60) for item, value in enumerate(values)]
    with progress.listening(progress.Collector()):
        data = read(lines([("user", "item", name), *log]))
    assert data.feedback.kind == kind
    assert (data.histories.column("ratings" if kind == "stars" else "amounts") == 9).sum() == 60


def test_a_9_beside_five_stars_is_no_rating(read):
    cells = np.where(np.arange(STARS.size).reshape(STARS.shape) % 3, STARS, 9)
    pivot = read(lines([["user", *"abcd"], *([user, *row] for user, row in enumerate(cells))]), pivot=True)
    with pytest.warns(matinee.MatineeWarning, match="9 is no rating"):
        log = read(lines([["user", "item", "rating"], *([*at, cell] for at, cell in np.ndenumerate(cells))]))
    for data in (pivot, log):
        assert data.feedback.high == 5
        assert data.to_frame()["rating"].drop_nulls().sort().to_list() == sorted(cells[cells != 9])
    assert read("user,item,rating\na,x,9\na,y,9\nb,x,9\nb,y,4\nb,z,5\n").feedback.high == 10


@pytest.mark.parametrize(
    "text",
    [
        "1|2\n507\t90\n137\t50\n2|1\n507\t30\n",
        "1|ann\n507\t5\n137\t2\n2|bob\n507\t3\n",
        "1,2\n507,5\n137,2\n2,1\n507,3\n3,2\n137,4\n88,1\n",
        "ann:\nHeat,5\nAlien,2\nbob:\nHeat,3\n",
    ],
)
def test_blocks_of_two_columns_are_refused(read, text):
    with pytest.raises(MatineeError, match="heads a block of lines"):
        read(text)


def test_small_pairs_are_no_blocks(rows):
    assert len(rows("1,1\n1,2\n2,1\n2,2\n3,1\n3,2\n")) == 6


def test_a_score_under_an_unknown_name_is_not_passed_over(read):
    log = "user,item,{}\na,x,{}\na,y,{}\nb,x,{}\nb,y,{}\n".format
    with pytest.raises(MatineeError, match='"points" may hold ratings'):
        read(log("points", 90, 15, 70, 100))
    with pytest.raises(MatineeError, match='"watched" may hold ratings'):
        read(log("watched", "yes", "no", "no", "yes"))
    with pytest.raises(MatineeError, match='"played" may hold ratings'):
        read(log("played", 540, 20, 50, 600))
    assert read(log("played", 540, 20, 50, 600), rating_column="played").to_frame()["strength"].min() > 0
    for of_one in ((31, 31, 58, 58), (90, 45, 90, 45)):  # They describe the user, or the item.
        assert read(log("points", *of_one)).feedback.kind == "pairs"
    watched = read(log("watched", 5400, 20, 5000, 6000)).to_frame().sort("user", "item")
    assert (watched["strength"] > 0).to_list() == [True, False, True, True]


@pytest.mark.parametrize("times", [("2024-01-30", "2024-01-31"), (1_700_000_000, 1_700_090_000)])
def test_a_column_of_when_it_was_watched_may_be_left_out(read, times):
    data = read("user,item,watched\na,x,{}\na,y,{}\n".format(*times), time_column="none")
    assert data.feedback.kind == "pairs"


def test_a_flag_on_a_returned_purchase_leaves_the_other_purchase(rows):
    log = "user,item,{}\na,x,true\na,x,false\nb,y,false\n".format
    assert [row[:2] for row in rows(log("returned"))] == [("a", "x"), ("b", "y")]
    assert [row[:2] for row in rows(log("is_refund"))] == [("b", "y")]


def test_a_refund_on_a_row_of_its_own_undoes_its_purchase(rows):
    head = "user,item,quantity,status\na,x,1,paid\na,y,3,paid\nb,x,1,paid\n"
    ledger = head + "a,x,1,refunded\na,y,1,refunded\nb,x,1,failed\n"
    assert [row[:2] for row in rows(ledger)] == [("a", "y"), ("b", "x")]
    # Here refunds mostly have no other row, so each is itself the purchase, and the second order of x stands.
    statuses = head + "a,x,1,refunded\nb,y,1,refunded\nb,z,1,refunded\n"
    assert rows(statuses) == [("a", "x", 1), ("a", "y", 3), ("b", "x", 1)]


def test_a_catalog_whose_ids_match_by_chance_is_refused():
    rng = np.random.default_rng(0)
    ours, theirs = (rng.choice(1000, 300, replace=False) for _ in range(2))

    def titled(logged, listed, key="id"):
        catalog = pl.DataFrame({key: listed, "title": [f"Film {one}" for one in listed]})
        return matinee.read(pl.DataFrame({"user": 1, "movieId": logged}), catalog).items.titles.count()

    for key in ("id", "tmdb_id"):
        with pytest.raises(MatineeError, match=r"by chance; .* links\.csv, and otherwise call that column movieId"):
            titled(ours, theirs, key)
    with pytest.raises(MatineeError, match="by chance"):
        titled(ours, range(300))  # Row numbers.
    assert titled(ours, theirs, "movieId") == 300
    assert titled(ours, ours[:50]) == 50  # Details of a few.
    assert titled(ours * 1000, theirs * 1000) == 300  # Too sparse for chance.
    assert titled(range(300), range(200, 500)) == 300  # An old log, and today's catalog.
    assert titled(ours, range(700, 2000)) == 1300  # Likewise, where few items sold.
    with pytest.warns(MatineeWarning, match="column tmdb_id"):
        assert titled(ours, ours[:50], "tmdb_id") == 50
    users = pl.DataFrame({"id": theirs, "age": 30})  # Many never rated, and many who did gave no age.
    assert matinee.read(pl.DataFrame({"userId": ours, "item": 1}), users=users).users.table["age"].count() == 300
