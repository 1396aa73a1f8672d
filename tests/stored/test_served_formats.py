"""Event stores and lookup tables written by earlier releases open whole. Never rewrite one: add a file a format.

`python tests/stored/test_served_formats.py` writes the files of the current formats, where there are none.
"""

import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest

import matinee
from matinee.events import database, open_store
from matinee.events.records import PRESENCE, ItemChange, LoggedList, Record
from matinee.export import export, layout

HERE = Path(__file__).parent
sys.path[:0] = map(str, HERE.parents[:2])

from servers import local, rows  # noqa: E402

EVENTS = [("ada", "007", 4.5, None, 100), ("ada", "7", None, "click", 200), ("bob", "7", 1.0, None, 4_000_000_000)]
RETRIED = Record(*EVENTS[1], id="first click")
ITEMS = [("007", PRESENCE, True), ("007", "title", "Dr. No (1962)"), ("007", "genres", ["Action"]), ("007", "stock", 0)]
LOG = [("a", "x"), ("a", "y"), ("b", "x"), ("b", "z"), ("c", "x"), ("c", "y"), ("d", "x")]


def archives(kind):
    return pytest.mark.parametrize("archive", sorted(HERE.glob(f"{kind}-*.zip")), ids=lambda path: path.stem)


def unpacked(archive, folder):
    return Path(zipfile.ZipFile(archive).extract("stored.sqlite", folder))


def write_events(path):
    with open_store(path) as store:
        store.add([Record(*EVENTS[0], scale="0..5"), RETRIED, Record("bob", "007", 5.0, timestamp=150)])
        store.erase("bob")
        store.add([Record("guest", *EVENTS[2][1:], scale="0..5", basket="b", list_id="l"), Record("ada", "9", 1.0)])
        store.add_lists([LoggedList("l", 300.0, "guest", "home", "m", None, ["7"])], lambda *_: "shown")
        store.merge("guest", "bob")
        store.retract("ada", "9")
        store.put_items([ItemChange(*one) for one in ITEMS])


def write_table(path):
    export(matinee.fit(matinee.read(LOG), "popular"), path, n=2)


@archives("events")
def test_a_released_event_store_keeps_its_events_erasures_items_and_retries(archive, tmp_path):
    before = (path := unpacked(archive, tmp_path)).read_bytes()
    for write in (False, True, True):
        with open_store(path, write) as store:
            found = store.snapshot()
        # A date ahead is that of the event's arrival.
        expected = [(*one[:4], min(one[4], seq // 10**6)) for one, seq in zip(EVENTS, found.rows["seq"], strict=True)]
        assert found.rows.select("user", "item", "rating", "event", "timestamp").rows() == expected
        assert (found.erased, [one[:3] for one in found.items]) == (["bob"], ITEMS)
        assert write or path.read_bytes() == before
    with open_store(path) as store:
        store.adopt("a model", "0..5")
        assert store.snapshot().rows["scale"].to_list() == ["0..5", None, "0..5"]
        assert store.add([Record(*EVENTS[0], scale="0..5"), RETRIED, Record("bob", "007", 5.0, timestamp=150)]) == 0
        assert store.add([RETRIED, Record("ada", "8", 3.0)]) == 1
        assert store.lists()["user"].to_list() == ([] if archive.stem == "events-1" else ["bob"])


READ_AS_NOBODY = """
import os, sys
from matinee.events import open_store
open_store(sys.argv[2], write=False).snapshot()  # Loads the modules, which `nobody` may not be able to read.
if os.getuid() == 0:
    os.setuid(65534)
with open_store(sys.argv[1], write=False) as store:
    print(len(store.snapshot().rows))
"""


@archives("events")
def test_a_released_event_store_is_read_in_a_read_only_folder(archive, tmp_path):
    with tempfile.TemporaryDirectory() as folder:
        (path := unpacked(archive, folder)).chmod(0o444)
        path.parent.chmod(0o555)
        command = [sys.executable, "-c", READ_AS_NOBODY, path, unpacked(archive, tmp_path)]
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"TMPDIR": "/tmp"})
        assert (done.stdout, list(path.parent.iterdir())) == ("3\n", [path]), done.stderr


@archives("table")
def test_a_released_lookup_table_is_served_and_can_be_read_as_documented(archive, tmp_path):
    client = local(path := unpacked(archive, tmp_path))
    assert rows(client, user="d") == [{"item": "y", "score": 2, "source": "popular"}, *rows(client, user="a")]
    assert [row["item"] for row in rows(client, user="unknown")] == ["x", "y"]
    assert rows(client, "/v1/similar", item="z") == [{"item": "x", "score": 0.5}]
    (text,) = sqlite3.connect(path).execute("SELECT value FROM lookup WHERE key = 'user:a'").fetchone()
    assert json.loads(text) == [{"item": "z", "score": 1, "source": "popular"}]


CURRENT = {HERE / f"events-{database.VERSION}.zip": write_events, HERE / f"table-{layout.VERSION}.zip": write_table}


def test_the_current_formats_have_their_files():
    assert all(path.exists() for path in CURRENT)


if __name__ == "__main__":
    for archive, write in CURRENT.items():
        if not archive.exists():
            with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(archive, "x", zipfile.ZIP_LZMA) as out:
                write(path := Path(folder, "stored.sqlite"))
                out.write(path, path.name)
