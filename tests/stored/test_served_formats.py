"""Event stores and lookup tables written by earlier releases open whole. Never rewrite one: add a file a format.

`python tests/stored/test_served_formats.py` writes the files of the current formats, where there are none.
"""

import json
import sqlite3
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest

import matinee
from matinee.events import sqlite as event_store
from matinee.events.sqlite import EventStore, Record
from matinee.export import export, layout

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))

from servers import local, rows  # noqa: E402

EVENTS = [("ada", "007", 4.5, None, 100), ("ada", "7", None, "click", 200), ("bob", "7", 1.0, None, 4_000_000_000)]
RETRIED = Record(*EVENTS[1], id="first click", adds_up=True)
ITEMS = [{"item": "007", "title": "Dr. No (1962)", "genres": ["Action"], "stock": 0}]
LOG = [("a", "x"), ("a", "y"), ("b", "x"), ("b", "z"), ("c", "x"), ("c", "y"), ("d", "x")]


def archives(kind):
    return pytest.mark.parametrize("archive", sorted(HERE.glob(f"{kind}-*.zip")), ids=lambda path: path.stem)


def unpacked(archive, folder):
    return Path(zipfile.ZipFile(archive).extract("stored.sqlite", folder))


def write_events(path):
    store = EventStore(path)
    store.add([Record(*EVENTS[0]), RETRIED, Record("bob", "007", 5.0, timestamp=150)])
    store.erase("bob")
    store.add([Record(*EVENTS[2])])
    with store.transaction():
        store.put_items(ITEMS)
    store.close()


def write_table(path):
    export(matinee.fit(matinee.read(LOG), "popular"), path, n=2)


@archives("events")
def test_a_released_event_store_keeps_its_events_erasures_items_and_retries(archive, tmp_path):
    found = event_store.read_events(path := unpacked(archive, tmp_path))
    assert (found.rows.rows(), found.erased, found.items) == (EVENTS, ["bob"], ITEMS)
    assert EventStore(path).add([RETRIED, Record("ada", "8", 3.0)]) == 1


@archives("table")
def test_a_released_lookup_table_is_served_and_can_be_read_as_documented(archive, tmp_path):
    client = local(path := unpacked(archive, tmp_path))
    assert rows(client, user="d") == [{"item": "y", "score": 2, "source": "popular"}, *rows(client, user="a")]
    assert [row["item"] for row in rows(client, user="unknown")] == ["x", "y"]
    assert rows(client, "/v1/similar", item="z") == [{"item": "x", "score": 0.5}]
    (text,) = sqlite3.connect(path).execute("SELECT value FROM lookup WHERE key = 'user:a'").fetchone()
    assert json.loads(text) == [{"item": "z", "score": 1, "source": "popular"}]


CURRENT = {HERE / f"events-{event_store.VERSION}.zip": write_events, HERE / f"table-{layout.VERSION}.zip": write_table}


def test_the_current_formats_have_their_files():
    assert all(path.exists() for path in CURRENT)


if __name__ == "__main__":
    for archive, write in CURRENT.items():
        if not archive.exists():
            with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(archive, "x", zipfile.ZIP_LZMA) as out:
                write(path := Path(folder, "stored.sqlite"))
                out.write(path, path.name)
