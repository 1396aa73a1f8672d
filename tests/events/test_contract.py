"""What an event store promises, on SQLite and on PostgreSQL."""

import time
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from databases import location  # noqa: F401

from matinee import MatineeError
from matinee.errors import StorageError
from matinee.events import copying, lists, open_store
from matinee.events.records import SECOND, ItemChange, LoggedList, Record

CLICK = Record("a", "x", event="click")


@pytest.fixture
def store(location):  # noqa: F811
    with open_store(location) as opened:
        yield opened


def stored(store, *columns):
    return store.snapshot().rows.select(columns or ("user", "item")).rows()


def each(store, *records):
    return [store.add([one]) for one in records]


def pass_time(store, seconds):
    with store.database.writing() as db:
        db.run("UPDATE store SET seq = seq + ?", seconds * SECOND)


def shown(user, name="l", at=None):
    return LoggedList(name, at or time.time(), user, "home", "m", None, ["x", "y"])


def test_rows_come_back_as_given_to_every_process(store, location):  # noqa: F811
    records = [Record("007", "1", 4.5, None, 9, None, "0..5", "b", "l"), Record("7", "'%s?\\\n", None, "click", 3)]
    assert store.add(records) == 2
    with open_store(location, write=False) as other:
        assert other.snapshot().rows.drop("seq").rows() == [(*one[:5], *one[6:]) for one in records]
        assert other.activity(limit=1).rows["user"].to_list() == ["7"]
        assert other.versions(["7", "07"]).users.keys() == {"7"}


def test_a_retry_is_stored_once(store):
    view = CLICK._replace(event="view")
    assert [store.add(batch) for batch in ([CLICK, CLICK], [view], [CLICK, CLICK])] == [2, 1, 0]
    records = [CLICK._replace(user="b"), CLICK._replace(timestamp=5), CLICK._replace(id="k")]
    assert each(store, *records, *records) == [1, 1, 1, 0, 0, 0]
    pass_time(store, 61)
    assert each(store, *records) == [1, 0, 0]


def test_an_id_names_one_event_of_one_user_on_one_item(store):
    one = CLICK._replace(id="1")
    others = [one._replace(id="2"), one._replace(user="b"), one._replace(item="y"), one._replace(event=None, rating=4)]
    assert each(store, one, *others, one, *others) == [1] * 5 + [0] * 5
    assert store.add([one._replace(id="3")] * 2) == 1


def test_a_change_of_mind_is_no_retry(store):
    assert each(store, *(Record("a", "x", stars, scale="0..5") for stars in (5, 5, 1, 5))) == [1, 0, 1, 1]
    for user, timestamp in (("b", None), ("c", 7)):
        bought = [Record(user, "x", count, None, timestamp, scale="count") for count in (1, -1, 1, 1)]
        assert each(store, *bought) == [1, 1, 1, 0]
    buy, back = (Record("d", "x", count, None, timestamp, scale="count") for count, timestamp in ((1, 7), (-1, 8)))
    assert each(store, buy, back, buy) == [1, 1, 0]  # A queue that delivers again.


def test_a_date_ahead_becomes_now(store):
    store.add([CLICK._replace(timestamp=4_000_000_000)])
    assert stored(store, "timestamp")[0][0] == pytest.approx(time.time(), abs=60)


def test_nothing_comes_back_after_an_erasure(store):
    old = [CLICK, CLICK._replace(id="k"), CLICK._replace(timestamp=5), CLICK._replace(timestamp=4_000_000_000)]
    each(store, *old)
    assert store.erase("a") == (4, 0, True)
    assert each(store, *old, CLICK._replace(timestamp=6)) == [0] * 5
    assert each(store, CLICK._replace(item="new"), CLICK._replace(user="b", timestamp=5)) == [1, 1]
    assert (stored(store), store.snapshot().erased) == ([("a", "new"), ("b", "x")], ["a"])


def test_a_retraction_takes_back_one_item_until_it_is_rated_again(store):
    rating = Record("a", "x", 1, scale="0..5")
    each(store, rating, CLICK, CLICK._replace(item="y"))
    assert [store.retract("a", "x"), store.retract("a", "x")] == [2, 0]
    assert stored(store) == [("a", "y")] == store.activity().rows.select("user", "item").rows()
    assert store.add([rating]) == 1
    assert stored(store) == [("a", "y"), ("a", "x")]


def test_merges_chain_and_an_erasure_follows_them(store):
    each(store, Record("g", "1", event="view"), Record("a", "2", event="view"))
    store.add_lists([shown("g")])
    assert [store.merge("g", "a"), store.merge("a", "b")] == [1, 2]
    each(store, Record("g", "after", event="view"), Record("g", "late", event="view", timestamp=5))
    assert stored(store) == [("b", "1"), ("b", "2"), ("g", "after"), ("b", "late")]
    assert [one.item for one in store.timeline("b", 0, 2)[1]] == ["2", "late"]
    assert store.lists(users=["b"])["user"].to_list() == ["b"]
    assert store.erase("b")[:2] == (3, 1)
    assert (stored(store), len(store.lists())) == ([("g", "after")], 0)


def test_a_logs_rows_follow_by_their_times(store):
    store.erase("erased")
    store.merge("guest", "account")
    store.retract("account", "x")
    later = int(time.time()) + 100
    rows = [(user, item, at) for user in ("erased", "guest") for item in "xy" for at in (None, 5, later, 4 * 10**9)]
    revised = store.snapshot().revised(pl.DataFrame(rows, ["user", "item", "timestamp"], orient="row"))
    assert revised.rows() == [
        *[("erased", "x", later), ("erased", "y", later), ("guest", "x", later)],
        *[("account", "y", None), ("account", "y", 5), ("guest", "y", later), ("account", "y", 4 * 10**9)],
    ]


def test_logged_lists_are_bounded_and_erased(store, monkeypatch):
    def count(before, new):
        return str(int(before or 0) + len(new))

    monkeypatch.setattr(lists, "MARGIN", 1)
    for at, user in enumerate(["gone", "b", "a", None, "a"]):
        store.add_lists([shown(user, str(at))], count, keep=3)
    assert store.lists().select("id", "user").rows() == [("2", "a"), ("3", None), ("4", "a")]
    assert store.database.read("SELECT count(*) FROM lists") == [(4,)]
    assert store.versions(["a", "gone"]) == (0, {}, {"a": "2"})
    assert store.lists(users=["a", "b"]).select("id", "items").rows() == [("2", ["x", "y"]), ("4", ["x", "y"])]
    queued = shown("a", at=time.time() - 0.01)
    assert store.erase("a").lists == 2
    store.add_lists([queued], count)
    assert (store.lists()["id"].to_list(), store.versions(["a"]).shown) == (["3"], {})


def test_item_changes_and_counts_pile_up(store):
    first = store.put_items([ItemChange("1", "title", "A"), ItemChange("1", "stock", 1)])
    assert store.put_items([ItemChange("1", "stock", 2)], expected=0) is None
    assert store.put_items([ItemChange("1", "stock", None)], expected=first[1])[1] == store.versions([]).items
    assert [one[:3] for one in store.items()] == [("1", "title", "A"), ("1", "stock", None)]
    for _ in range(2):
        store.add_item_counts({"1": (3, 1)})
    assert store.item_counts() == {"1": (6, 2)}


def test_writers_and_erasers_at_once_lose_nothing(store, location):  # noqa: F811
    def work(number):
        with open_store(location) as own:
            for step in range(10):
                own.add([Record("kept", "x", event="view", id=str(step)), Record(f"u{number}", str(step), 1)])
                own.erase(f"u{number}")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    assert stored(store) == [("kept", "x")] * 10


def test_a_restore_keeps_later_erasures(store, location, tmp_path):  # noqa: F811
    each(store, CLICK, CLICK._replace(user="guest"), CLICK._replace(user="b"))
    assert [copying.back_up(location, backup := tmp_path / "backup.sqlite") for _ in range(2)] == [3, 3]
    assert backup.stat().st_mode & 0o077 == 0
    store.merge("guest", "a")
    store.erase("a")
    store.add([CLICK._replace(user="lost")])
    mark = store.snapshot().mark[store.id]
    assert copying.restore(backup, location) == (3, 2)
    assert (stored(store), store.snapshot().erased) == ([("b", "x")], ["a", "guest"])
    store.add([CLICK._replace(user="new")])
    assert len(store.timeline("new", mark, 10)[1]) == 1


def test_a_move_carries_everything_and_closes_the_old_store(store, location, tmp_path):  # noqa: F811
    with open_store(path := tmp_path / "old.sqlite") as old:
        each(old, CLICK._replace(id="k"), CLICK._replace(user="b"))
        old.erase("b")
        old.put_items([ItemChange("1", "title", "A")])
        old.add_lists([shown("a")])
        before, logged = old.snapshot(), old.lists()
        assert copying.move(path, location) == 1
        for use in (lambda: old.add([CLICK]), lambda: old.versions([]), old.snapshot):
            with pytest.raises(StorageError, match="was moved to"):
                use()
    with open_store(location) as new:
        after = new.snapshot()
        assert after.rows.equals(before.rows)
        assert new.lists().equals(logged)
        assert (after.erased, after.items, new.add([CLICK._replace(id="k")])) == (["b"], before.items, 0)
    open_store(other := tmp_path / "other.sqlite").close()
    with pytest.raises(MatineeError, match="another store's events"):
        copying.move(other, location)
