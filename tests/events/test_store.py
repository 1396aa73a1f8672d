import random
import sqlite3
import time
from contextlib import closing

import pytest

from matinee import MatineeError
from matinee.errors import StorageError
from matinee.events import sqlite as event_store
from matinee.events.sqlite import EventStore, Record, read_events

CLICK = Record("a", "x", event="click", adds_up=True)


@pytest.fixture
def store(tmp_path):
    return EventStore(tmp_path / "events.sqlite")


def on_disk(store):
    return b"".join(path.read_bytes() for path in store.path.parent.iterdir() if not path.name.endswith("-shm"))


def test_rows_come_back_as_given_and_the_file_is_private(store):
    store.add([Record("007", "1", 4.5, timestamp=9), Record("7", "01", event="click", timestamp=3)])
    assert read_events(store.path).rows.rows() == [("007", "1", 4.5, None, 9), ("7", "01", None, "click", 3)]
    assert {path.stat().st_mode & 0o077 for path in store.path.parent.iterdir()} == {0}


def test_a_retry_is_stored_once(store):
    view = CLICK._replace(event="view")
    assert [store.add(batch) for batch in ([CLICK, CLICK], [view], [CLICK, CLICK])] == [2, 1, 0]


def test_the_same_click_much_later_is_another_unless_it_has_a_timestamp_or_id(store, monkeypatch):
    records = [CLICK, CLICK._replace(timestamp=5), CLICK._replace(id="k")]
    assert [store.add([one]) for one in records] == [1, 1, 1]
    later = time.time_ns() + 61 * 10**9
    monkeypatch.setattr(time, "time_ns", lambda: later)
    assert [store.add([one]) for one in records] == [1, 0, 0]


def test_ids_tell_equal_events_apart_and_belong_to_their_user(store):
    named = [CLICK._replace(id="1"), CLICK._replace(id="2"), CLICK._replace(id="1", user="b"), CLICK._replace(id="1")]
    assert [store.add([one]) for one in named] == [1, 1, 1, 0]


def test_going_back_to_an_earlier_rating_is_no_retry(store):
    assert [store.add([Record("a", "x", stars)]) for stars in (5, 5, 1, 5)] == [1, 0, 1, 1]


def test_erasure_leaves_no_byte_however_rows_are_interleaved(store):
    rng, users = random.Random(0), [f"u{number}" for number in range(30)]
    for step in range(30):
        chosen = enumerate(rng.choices(users, k=200))
        store.add(
            [Record(user, f"<{user}>" + "x" * rng.randrange(400), 1, id=f"<{user}>{step}.{at}") for at, user in chosen]
        )
    for user in users:
        assert f"<{user}>".encode() in on_disk(store)
        assert store.erase(user) > 0
        assert f"<{user}>".encode() not in on_disk(store)


def test_an_erasure_that_a_reader_holds_up_is_not_acknowledged(tmp_path, monkeypatch):
    monkeypatch.setattr(event_store, "PATIENCE", 0.01)
    (store := EventStore(tmp_path / "events.sqlite")).add([Record("a", "telltale", 1)])
    with closing(sqlite3.connect(store.path)) as reader:
        reader.executescript("BEGIN; SELECT count(*) FROM events")
        with pytest.raises(StorageError, match="traces remain"):
            store.erase("a")
    store.erase("a")
    assert b"telltale" not in on_disk(store)


def test_a_user_who_returns_keeps_only_what_came_after(store):
    store.add([Record("a", "old", 1)])
    store.erase("a")
    store.add([Record("a", "new", 2)])
    stored = read_events(store.path)
    assert (stored.erased, stored.rows["item"].to_list()) == (["a"], ["new"])


def test_what_happened_before_an_erasure_does_not_come_back(store):
    old = [CLICK._replace(timestamp=5), CLICK._replace(timestamp=6, id="k")]
    store.add(old)
    store.erase("a")
    now = int(time.time())
    assert store.add([*old, CLICK._replace(timestamp=now), CLICK._replace(user="b", timestamp=5)]) == 2
    assert read_events(store.path).rows.select("user", "timestamp").rows() == [("a", now), ("b", 5)]


@pytest.mark.parametrize("ending", ["", "-wal"])
def test_nothing_is_acknowledged_into_a_removed_file(store, ending):
    store.add([CLICK])
    store.path.with_name(store.path.name + ending).unlink()
    for change in (lambda: store.add([Record("b", "x", 1)]), lambda: store.erase("a")):
        with pytest.raises(StorageError, match="moved or removed"):
            change()


def test_changes_to_an_item_pile_up(store):
    for row in ({"item": "1", "title": "A", "stock": 1}, {"item": "2"}, {"item": "1", "stock": None}):
        with store.transaction():
            store.put_items([row])
    assert read_events(store.path).items == [{"item": "2"}, {"item": "1", "title": "A", "stock": None}]


def test_events_after_a_restore_from_backup_come_after_the_mark(store, tmp_path):
    with closing(sqlite3.connect(store.path)) as db:
        db.execute("VACUUM INTO ?", [str(backup := tmp_path / "backup.sqlite")])
    store.add([CLICK, CLICK])
    mark = read_events(store.path).mark[store.id]
    (restored := EventStore(backup)).add([CLICK])
    assert len(restored.events("a", mark, 10)) == 1


def test_other_files_and_later_formats_are_refused_untouched(store, tmp_path):
    (text := tmp_path / "ratings.csv").write_text("user,item\n" * 50)
    with closing(sqlite3.connect(other := tmp_path / "shop.db")) as db:
        db.execute("CREATE TABLE orders (id)")
    for path in (text, other):
        before = path.read_bytes()
        with pytest.raises(MatineeError, match=path.name):
            EventStore(path)
        assert path.read_bytes() == before
    with store.transaction() as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(MatineeError, match="upgrade"):
        read_events(store.path)
