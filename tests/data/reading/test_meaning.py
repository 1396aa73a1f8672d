"""What values, events and times are taken to mean."""

import subprocess
import sys
from datetime import datetime

import polars as pl
import pytest
from support import real

import matinee
from matinee import MatineeError, MatineeWarning
from matinee.data.reading import describe
from matinee.events import open_store
from matinee.events.records import ItemChange, Record


def log(name, values, separator=","):
    """One user a value. Without a name there is no header."""
    lines = [("user", "item", name)] * bool(name) + [(f"u{at:03}", "x", str(value)) for at, value in enumerate(values)]
    return "".join(separator.join(line) + "\n" for line in lines)


def strengths(data):
    return data.to_frame().sort("user", "item")["strength"].to_list()


TRAILING = [1] * 30 + [2] * 9 + [3] * 4 + [4, 5]


@pytest.mark.parametrize(
    ("name", "values", "kind", "scale"),
    [
        ("rating", [1, 3, 4], "stars", (1, 5)),
        ("rating", [2, 4.5], "stars", (0.5, 5)),
        ("rating", [0, 3, 9], "stars", (0, 10)),
        ("rating", [-9.5, 0.2, 7.3], "stars", (-10, 10)),
        ("rating", [20, 75, 90], "stars", (0, 100)),
        ("rating", [0.1, 0.8], "stars", (0, 1)),
        ("rating", list(range(1, 8)) * 150, "stars", (1, 7)),
        ("rating", TRAILING, "stars", (1, 5)),
        ("rating", [1, 1], "pairs", None),
        ("quantity", [3, 4, 5], "counts", None),
        ("Seconds Watched", [1, 0, 1], "counts", None),
        ("weight", [3, 51, 13883], "counts", None),
        (None, [5, 3, 4, 1], "stars", (1, 5)),
        (None, [1, 2, 1, 40], "counts", None),
        (None, [-9.5, 0.2, 7.3], "stars", (-10, 10)),
    ],
)
def test_the_kind_follows_the_name_and_then_the_values(read, name, values, kind, scale):
    feedback = read(log(name, values)).feedback
    assert (feedback.kind, (feedback.low, feedback.high) if kind == "stars" else None) == (kind, scale)


@pytest.mark.parametrize("name", ["rating", "liked", "feedback", None])
@pytest.mark.parametrize("words", ["up down", "Like DISLIKE", "true false", "1 0", "1 -1", "thumbs_up thumbs_down"])
def test_thumbs(read, name, words):
    data = read(log(name, words.split()))
    assert (data.feedback.kind, strengths(data)) == ("thumbs", [1, -1])


def test_small_counts_without_a_name_are_announced(read):
    with pytest.warns(MatineeWarning, match="read as counts; if they are ratings, pass --feedback stars"):
        assert read(log(None, TRAILING)).feedback.kind == "counts"
    assert read(log(None, TRAILING), feedback="stars").feedback.kind == "stars"
    assert read(log("rating", [3, 500]), feedback="counts").feedback.kind == "counts"
    assert read(log("rating", ["oops"]), feedback="pairs").feedback.kind == "pairs"


@pytest.mark.parametrize(
    ("name", "values", "options", "message"),
    [
        ("rating", [4, 5, 3] * 10 + [55], {}, 'line 32: the value "55" is beyond the 5'),
        (None, [4, 5, 3] * 10 + [55], {}, 'line 31: the value "55" is beyond the 5'),
        (None, [4, 5, 3] * 10 + [999], {}, 'line 31: the value "999"'),
        ("rating", [4, 5, 3] * 10 + [-4], {}, 'line 32: the value "-4" is below the scale'),
        ("rating", [3, 13883], {}, "--feedback counts"),
        ("score", [55, 70, 90], {}, "--feedback stars or --feedback counts"),
        ("liked", [0, 1, 2], {}, 'line 4: the value "2" is no thumb'),
        ("liked", ["up", "down", "meh"], {}, 'line 4: rating "meh" is no thumb'),
        ("rating", [1, 8], {"scale": "1..7"}, 'line 3: the value "8" is outside the scale, 1 to 7'),
        ("rating", [1, 2], {"scale": "7"}, "--scale takes"),
        ("rating", [1, 2], {"feedback": "star"}, "--feedback takes stars, thumbs"),
        ("rating", [1, 2], {"weight": ["share"]}, "--weight takes"),
        ("rating", [1, 2], {"min_item_ratings": -1}, "--min-item-ratings must be"),
        ("note", ["a", "b"], {"feedback": "stars"}, "--rating-column"),
        ("event", ["view", "Wish", "poke"], {}, "line 3: the events poke, wish have no weight"),
        ("plays", ['"1,234"', 5], {}, '"1,234" may have a decimal mark or a thousands mark; pass --decimal'),
    ],
)
def test_what_is_doubtful_is_refused(read, name, values, options, message):
    with pytest.raises(MatineeError, match=message):
        read(log(name, values), **options)


@pytest.mark.parametrize(
    ("values", "separator", "decimal", "expected"),
    [
        (["1,5", "2"], ";", None, [1.5, 2]),
        (["1.234,5", "2"], ";", None, [1234.5, 2]),
        (["1,234.5", "1,234"], ";", None, [1234.5, 1234]),
        (["1\xa0234", "２"], ";", None, [1234, 2]),
        (["1.234", "2"], ";", ",", [1234, 2]),
        (["1.25", "2.125"], ";", None, [1.25, 2.125]),
        (["1.125", "2"], ",", None, [1.125, 2]),
    ],
)
def test_numbers(rows, values, separator, decimal, expected):
    assert [row[2] for row in rows(log("plays", values, separator), decimal=decimal)] == expected


@pytest.mark.parametrize("separator", [";", "\t"])
def test_a_point_that_may_group_thousands_is_refused(read, separator):
    with pytest.raises(MatineeError, match="--decimal"):
        read(log("plays", ["1.234", "2"], separator))


@pytest.mark.parametrize("values", [[0, 0, 0, 2, 8], [-1, "", -1, 2, 8]])
def test_seen_but_not_rated(read, values):
    data = read(log("rating", values))
    assert data.to_frame().sort("user")["rating"].to_list() == [None, None, None, 2, 8]
    assert "as stars from 1 to 10; 3 pairs seen but not rated" in describe(data)[1]


def test_the_latest_rating_stands(read):
    data = read("user,item,rating,time\na,x,5,200\na,x,1,100\n")
    assert data.to_frame().row(0)[:4] == ("a", "x", 5, 200)
    assert (
        describe(data)[1] == "2 rows became 1 pair of 1 user and 1 item, as stars from 1 to 5; merged 1 repeated row."
    )
    assert read("a,x,1,100\na,x,5,200\n").to_frame().row(0)[:4] == ("a", "x", 5, 200)


def test_every_row_is_accounted_for(read):
    content = "user,item,qty\na,x,6\na,x,4\na,y,2\na,y,-2\n,x,1\nb,,1\nb,x,\nb,z,1\n\n"
    data = read(content, min_item_ratings=2)
    assert sorted(data.to_frame().rows()) == [("a", "x", 10, 2), ("b", "x", 1, 1)]
    assert describe(data)[1] == (
        "8 rows became 2 pairs of 2 users and 1 item, as counts; skipped 1 row with no user; skipped 1 row with no "
        "item; skipped 1 empty row; merged 2 repeated rows; dropped 1 pair with no positive total; dropped 1 pair "
        "under the minimum counts; took 1 empty count as 1."
    )


def test_an_item_that_was_only_returned_is_not_in_the_catalog(read):
    assert read("user,item,qty\na,x,1\na,y,-1\n").items.ids.to_list() == ["x"]


def test_events(read):
    content = "user,item,event\na,x,view\na,x,Share\nb,x,skip\nc,x,impression\nd,x,impression\nd,x,click\n"
    data = read(content, weight=["share=9"])
    frame = data.to_frame().with_columns(seen=data.histories.seen).sort("user")
    assert data.feedback.kind == "events"
    assert frame["amount"].to_list() == pytest.approx([10, -1, -0.2, 2])
    assert frame["seen"].to_list() == [True, True, False, True]
    assert read(content.partition("\n")[2], weight={"share": 9}).to_frame().equals(data.to_frame())


def test_a_click_column_tells_clicks_from_impressions(read):
    data = read(log("clicked", [1, 0]))
    assert sorted(zip(data.histories.amounts.round(1).tolist(), data.histories.seen, strict=True)) == [
        (pytest.approx(-0.2), False), (2, True)
    ]  # fmt: skip


def test_a_rating_overrides_events(write):
    events = "user,item,event,time\na,x,purchase,9\nb,x,purchase,9\n"
    together = "user,item,event,rating\na,x,rate,1\na,x,purchase,\nb,x,purchase,\nc,x,rate,5\n"
    for sources in (write(together), [write("user,item,rating\na,x,1\nc,x,5\n"), write(events)]):
        data = matinee.read(sources)
        assert (data.feedback.kind, strengths(data)) == ("stars", pytest.approx([-2, 1.90309, 2]))


def test_files_on_different_scales_are_refused(write):
    files = [write(log("rating", [3, 4, 5] * 7), "five.csv"), write(log("rating", [6, 8, 10] * 7), "ten.csv")]
    with pytest.raises(MatineeError, match=r"five.csv is out of 5 and .*ten.csv is out of 10"):
        matinee.read(files)


MOMENT = int(datetime.fromisoformat("2024-01-31T15:04:05Z").timestamp())
DAY = MOMENT // 86_400 * 86_400


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *[(str(MOMENT * 1000**power), MOMENT) for power in range(4)],
        (f"{MOMENT}.25", MOMENT),
        ("2024-01-31 15:04:05", MOMENT),
        ("2024-01-31T15:04:05.120Z", MOMENT),
        ("2024-01-31T10:04:05-05:00", MOMENT),
        ("2024-01-31 15:04:05 UTC", MOMENT),
        ("1/31/2024 3:04:05 PM", MOMENT),
        ("1/31/24 12:00 AM", DAY),
        ("31.01.2024 15:04", MOMENT - 5),
        ("Wed, 31 Jan 2024 16:04:05 +0100", MOMENT),
        ("20240131150405", MOMENT),
        *[
            (text, DAY)
            for text in ("2024/01/31", "31-Jan-24", "January 31st, 2024", "01 31, 2024", "20240131", "45322")
        ],
    ],
)
def test_times(rows, text, expected):
    assert rows(f"user;item;date\na;x;{text}\n") == [("a", "x", expected)]


def test_the_file_or_an_option_settles_the_order_of_day_and_month(rows):
    content = "user,item,date\na,x,01/02/2024\n"
    with pytest.raises(MatineeError, match=r'line 2: the date "01/02/2024" may be day-first .* --time-format'):
        rows(content)
    assert rows(content + "b,x,31/01/2024\n")[0][2] == DAY + 86_400
    assert rows(content + "b,x,01/31/2024\n")[0][2] == DAY - 29 * 86_400
    assert rows(content, time_format="day-first") == rows(content, time_format="%d/%m/%Y") == [("a", "x", DAY + 86_400)]
    with pytest.raises(MatineeError, match=r"line \d: time .* is not a time"):
        rows(content + "b,x,31/01/2024\nc,x,01/31/2024\n")
    with pytest.raises(MatineeError, match=r"line 2: .* does not fit --time-format"):
        rows(content, time_format="%Y-%m-%d")


def test_a_date_and_a_time_in_two_columns(rows):
    assert rows("user,item,date,time\na,x,2024-01-31,15:04:05\n") == [("a", "x", MOMENT)]


def test_times_can_be_left_out(rows):
    assert rows("user,item,day\na,x,Monday\n", time_column="none") == [("a", "x")]


def test_a_genre_flag_is_no_event(rows):
    assert rows("user,item,rating,Action\na,x,4,1\nb,x,,0\n") == [("a", "x", 4), ("b", "x", None)]


def test_a_row_without_a_time_is_the_oldest(read):
    data = read("user,item,rating,time\na,x,5,100\na,x,1,\n")
    assert data.to_frame()["rating"].to_list() == [5]
    assert "took 1 row with no time as the oldest" in describe(data)[1]


def test_an_event_store_adds_events_and_erases_users(tmp_path, write):
    with open_store(path := tmp_path / "events.sqlite") as store:
        store.add([Record("a", "x", 1.0), Record("c", "new", event="like"), Record("c", "x", event="click")])
        store.erase("b")
        store.put_items([ItemChange("new", "title", "Heat (1995)")])
    people = write("user,age\na,30\nb,40\n")
    data = matinee.read([write("user,item,rating,time\na,x,9,100\nb,x,4,100\nb,y,4,100\n"), path], users=people)
    assert sorted(data.to_frame().select("user", "item", "rating").rows()) == [
        ("a", "x", 1), ("c", "new", 10), ("c", "x", None)
    ]  # fmt: skip
    assert sorted(data.users.ids) == ["a", "c"]
    assert data.items.table.filter(id="new")["title"].item() == "Heat (1995)"
    assert data.origin["skipped"] == {"erased": 2}
    assert list(data.origin["events"]) == [store.id]


@pytest.mark.parametrize(
    ("records", "kind"),
    [([Record("a", "x", event="click")], "events"), ([Record("a", "x", 4.0), Record("a", "y", event="view")], "stars")],
)
def test_an_event_store_alone_or_empty(tmp_path, records, kind):
    with open_store(path := tmp_path / "events.sqlite") as store:
        assert matinee.read([pl.DataFrame({"user": [1], "item": [2]}), path]).feedback.kind == "pairs"
        store.add(records)
    assert matinee.read(path).feedback.kind == kind


@pytest.mark.parametrize(
    ("name", "kind", "pairs", "said"),
    [
        ("as-found/book-crossing.csv", "stars", 39_268, "24,157 pairs seen but not rated"),
        ("as-found/lastfm-plays.dat", "counts", 92_834, "1,892 users"),
        ("as-found/amazon-reviews.jsonl", "stars", 2_302, "2,375 rows"),
        ("as-found/online-retail.csv", "counts", 1_772, "skipped 1,140 rows with no user"),
        ("ml-latest-small", "stars", 100_836, "9,724 items, as stars from 0.5 to 5"),
        ("ml-100k", "stars", 100_000, "943 users and 1,682 items"),
        ("ml-1m", "stars", 1_000_209, "6,040 users and 3,706 items"),
        ("movietweetings-100k", "stars", 100_000, "from 0 to 10"),
    ],
)
def test_real_data_needs_no_options(name, kind, pairs, said):
    data = matinee.read(real(name))
    assert (data.feedback.kind, len(data.histories.items)) == (kind, pairs)
    assert said in describe(data)[1]


def test_a_minimum_count_on_real_data():
    assert len(matinee.read(real("ml-latest-small"), min_item_ratings=11).items) == 2_121


def test_the_latest_like_or_dislike_overrides_a_total():
    said = {"x": "purchase dislike view", "y": "dislike dislike like", "z": "purchase like"}
    data = matinee.read(
        [("a", item, event, 10**9 + at) for item in said for at, event in enumerate(said[item].split())]
    )
    assert data.to_frame().sort("item")["strength"].to_list() == pytest.approx([-1, 1, 1.95424], abs=1e-5)


def test_a_refit_on_counts_keeps_what_was_disliked_or_skipped(tmp_path, write):
    events = [("much", "dislike"), ("much", "skip"), ("once", "skip"), ("new", "dislike"), ("other", "skip")]
    with open_store(path := tmp_path / "events.sqlite") as store:
        store.add([Record("a", item, event=event) for item, event in events])
    orders = write("user,item,quantity\na,much,9\na,once,1\na,returned,1\na,returned,-1\n")
    strengths = dict(matinee.read([orders, path], write("id\nnew\nother\n")).to_frame()["item", "strength"].rows())
    assert strengths == {"much": -1, "once": 0, "new": -1, "other": -1}


def test_stored_ids_are_taken_as_they_are_and_a_store_in_use_keeps_its_locks(tmp_path):
    with open_store(path := tmp_path / "events.sqlite") as store:
        store.add([Record("NULL", "NA", event="click"), Record("7", "1", event="click")])
        assert sorted(matinee.read(path).to_frame()["user", "item"].rows()) == [("7", "1"), ("NULL", "NA")]
        # Were the locks gone, another process would take itself for the last user, and remove the write-ahead log.
        visit = "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.execute('PRAGMA table_list'); db.close()"
        subprocess.run([sys.executable, "-c", visit, path], check=True)
        assert store.add([Record("7", "2", event="click")]) == 1
