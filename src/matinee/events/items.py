"""Changes to the catalog, one for each column of each item."""

import json
from collections.abc import Sequence

from matinee.events.database import Row, Session
from matinee.events.records import ItemChange
from matinee.events.tables import Tables, reserve

CHANGES_AFTER = "SELECT item, name, value, base, outdated, seq FROM items WHERE seq > ? ORDER BY seq"


class ItemChanges(Tables):
    def put_items(self, changes: Sequence[ItemChange], expected: int | None = None) -> tuple[int, int] | None:
        """Store changes, and return the `seq` of the last change to items before and after.

        If the first is not the `expected` one, nothing is stored.
        """
        with self._writing() as db:
            if expected not in (None, before := db.rows("SELECT items_seq FROM store")[0][0]):
                return None
            first = reserve(db, len(changes))
            put_changes(db, [one._replace(seq=seq) for seq, one in enumerate(changes, first)])
            db.run("UPDATE store SET items_seq = seq")
        return before, first + len(changes) - 1

    def items(self, after: int = 0) -> list[ItemChange]:
        """The changes that were stored after a `seq`, oldest first."""
        return as_changes(self.database.read(CHANGES_AFTER, after))

    def revise_items(self, changes: Sequence[ItemChange]) -> None:
        """Keep the new `base` and `is_outdated` of stored changes, unless they have been replaced meanwhile."""
        if changes:
            with self._writing() as db:
                revised = [(one.base, int(one.is_outdated), one.item, one.column, one.seq) for one in changes]
                db.run_many("UPDATE items SET base = ?, outdated = ? WHERE item = ? AND name = ? AND seq = ?", revised)


def put_changes(db: Session, changes: Sequence[ItemChange]) -> None:
    put = """INSERT INTO items VALUES (?, ?, ?, ?, 0, ?) ON CONFLICT (item, name) DO UPDATE
        SET value = excluded.value, base = excluded.base, outdated = 0, seq = excluded.seq"""
    db.run_many(put, [(one.item, one.column, json.dumps(one.value), one.base, one.seq) for one in changes])


def as_changes(rows: list[Row]) -> list[ItemChange]:
    return [
        ItemChange(item, name, json.loads(value), base, bool(old), seq) for item, name, value, base, old, seq in rows
    ]
