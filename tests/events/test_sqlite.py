"""What only a store in a file has to get right."""

import random
import shutil
import sqlite3
import time
from contextlib import closing

import pytest
from servers import wait_for

from matinee import MatineeError
from matinee.errors import StorageError
from matinee.events import open_store, sqlite
from matinee.events.records import LoggedList, Record

CLICK = Record("a", "x", event="click")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "events.sqlite"


@pytest.fixture
def store(path):
    with open_store(path) as opened:
        yield opened


def on_disk(path):
    """Never the index of the log: closing a file drops this process's locks on it."""
    return b"".join(one.read_bytes() for one in path.parent.iterdir() if not one.name.endswith("-shm"))


def test_the_files_are_private_and_fully_synced(store, path):
    store.add([CLICK])
    assert {one.stat().st_mode & 0o077 for one in path.parent.iterdir()} == {0}
    assert [store.database.read(f"PRAGMA {name}") for name in ("synchronous", "fullfsync")] == [[(2,)], [(1,)]]


def test_erasure_leaves_no_byte_however_rows_are_interleaved(store, path):
    rng, users = random.Random(0), [f"u{number}" for number in range(30)]

    def telltale(user):
        return f"<{user}>" + "x" * rng.randrange(400)

    for step in range(30):
        chosen = rng.choices(users, k=200)
        store.add([Record(user, telltale(user), 1, id=f"<{user}>{step}.{at}") for at, user in enumerate(chosen)])
        logged = [LoggedList("l", time.time(), user, "home", "m", None, [telltale(user)]) for user in chosen]
        store.add_lists(logged, lambda _, new: telltale(new[0].user), keep=1500)
    for user in users:
        assert f"<{user}>".encode() in on_disk(path)
        assert store.erase(user).scrubbed
        assert f"<{user}>".encode() not in on_disk(path)


def test_a_reader_delays_only_the_overwriting_of_an_erasure(store, path, monkeypatch):
    monkeypatch.setattr(sqlite, "SCRUB_TRIES", 1)
    store.add([Record("a", "telltale", 1)])
    with closing(sqlite3.connect(path)) as reader:
        reader.executescript("BEGIN; SELECT count(*) FROM events")
        assert store.erase("a") == (1, 0, False)
        assert store.add([CLICK]) == 1
    wait_for(lambda: b"telltale" not in on_disk(path), 10)


def test_no_commit_runs_beside_a_checkpoint(store, path, monkeypatch):
    """That is what SQLite's WAL-reset bug needs. An automatic checkpoint is part of a commit."""
    with open_store(path) as other, other.database._locked():
        monkeypatch.setattr(sqlite, "PATIENCE", 0.01)
        for work in (lambda: store.add([CLICK]), store.database._scrub):
            with pytest.raises(StorageError, match="locked by another writer"):
                work()


def test_the_work_for_an_event_does_not_grow_with_its_users_history(store):
    def steps(batch):
        counted = []
        (db,) = store.database._idle
        db.set_progress_handler(lambda: counted.append(1), 100)
        records = [Record("a", str(at), 1, None, batch * 1000 + at) for at in range(500)]
        assert [store.add(records), store.add(records)] == [500, 0]
        store.timeline("a", 0, 100)
        return len(counted)

    first, *_, last = map(steps, range(10))
    assert last < 1.1 * first


@pytest.mark.parametrize("ending", ["", "-wal"])
def test_nothing_is_acknowledged_into_a_removed_file(store, path, ending):
    store.add([CLICK])
    path.with_name(path.name + ending).unlink()
    for change in (lambda: store.add([Record("b", "x", 1)]), lambda: store.erase("a")):
        with pytest.raises(StorageError, match="moved or removed"):
            change()


def test_copying_a_backup_over_the_file_brings_nobody_back(path, tmp_path):
    with open_store(path) as store:
        store.add([CLICK, CLICK._replace(user="b")])
        store.database.read("VACUUM INTO ?", str(backup := tmp_path / "backup"))
        store.erase("a")
    shutil.copyfile(backup, path)
    for write in (False, True):
        with open_store(path, write) as store:
            assert (store.snapshot().erased, store.snapshot().rows["user"].to_list()) == (["a"], ["b"])
        assert (path.read_bytes() == backup.read_bytes()) != write


def test_other_files_and_later_formats_are_refused_untouched(store, path, tmp_path):
    (text := tmp_path / "ratings.csv").write_text("user,item\n" * 50)
    with closing(sqlite3.connect(other := tmp_path / "shop.db")) as db:
        db.execute("CREATE TABLE orders (id)")
    for one in (text, other):
        before = one.read_bytes()
        with pytest.raises(MatineeError, match=f"{one.name} is not an event store"):
            open_store(one)
        assert (one.read_bytes(), len(list(tmp_path.glob(f"{one.name}*")))) == (before, 1)
    store.database.read("PRAGMA user_version = 3")
    with pytest.raises(MatineeError, match="upgrade"):
        open_store(path, write=False)
