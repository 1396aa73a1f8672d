"""From format 1, which only SQLite had, to format 2."""

import json

from matinee.data.ids import as_id
from matinee.events.database import VERSION, create_tables
from matinee.events.items import put_changes
from matinee.events.records import PRESENCE, SECOND, ItemChange
from matinee.events.retries import digest, id_digest
from matinee.events.sqlite import ROW_KEY, SqliteFile

OLD_TABLES = ("store", "events", "erasures", "items")


def migrate(file: SqliteFile) -> None:
    """In one transaction, so a crash leaves the old format whole."""
    with file.writing() as db:
        if db.rows("PRAGMA user_version") != [(1,)]:  # Another process came first.
            return
        for name in OLD_TABLES:
            db.run(f"ALTER TABLE {name} RENAME TO old_{name}")
        ((store, last),) = db.rows("SELECT id, seq FROM old_store")
        create_tables(db, ROW_KEY, store)

        for part in db.batches("SELECT * FROM old_events WHERE user IS NOT NULL ORDER BY seq"):
            events, receipts = [], []
            for seq, user, item, rating, event, timestamp, hashed_id, request in part:
                user, timestamp = as_id(user), min(timestamp, seq // SECOND)  # A date ahead overrode all later ones.
                key = digest(user, request) if hashed_id is None else id_digest(user, hashed_id, rating, event)
                row = (seq, user, as_id(item), rating, event, timestamp, None, None, None, None if hashed_id else key)
                events.append(row)
                receipts.append((key, seq))
            db.insert("events", events)
            db.run_many("REPLACE INTO receipts VALUES (?, ?)", receipts)

        erased = {as_id(user): seq for user, seq in db.rows("SELECT user, seq FROM old_erasures ORDER BY seq")}
        db.insert("moves", [(user, 0, seq, None) for user, seq in erased.items()])
        changes = "SELECT user, seq FROM events UNION ALL SELECT user, seq FROM moves"
        db.run(f"INSERT INTO users SELECT user, max(seq) FROM ({changes}) GROUP BY user")

        for seq, item, fields in db.rows("SELECT seq, item, fields FROM old_items ORDER BY seq"):
            columns = {PRESENCE: True} | {name: value for name, value in json.loads(fields).items() if name != "item"}
            put_changes(db, [ItemChange(as_id(item), name, value, seq=seq) for name, value in columns.items()])
        db.run("UPDATE store SET seq = ?, items_seq = (SELECT ifnull(max(seq), 0) FROM items)", last)

        for name in OLD_TABLES:
            db.run(f"DROP TABLE old_{name}")
        db.run(f"PRAGMA user_version = {VERSION}")
    file.erased(store, list(erased.items()))
