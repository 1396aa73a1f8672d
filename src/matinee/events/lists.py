"""The lists that servers gave out, and how often each item was shown and clicked."""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import polars as pl

from matinee.events.database import Session
from matinee.events.records import SECOND, LoggedList
from matinee.events.tables import Tables, frame_of, moves_since, owner_finder, with_owners

Fold = Callable[[str | None, list[LoggedList]], str | None]
KEEP = 1_000_000
COLUMNS = dict.fromkeys(LoggedList._fields, pl.String) | {"time": pl.Float64}
BLANK_LISTS = "UPDATE lists SET " + ", ".join(f'"{name}" = NULL' for name in [*COLUMNS, "shown"])
# Deleting rows makes SQLite move those on the pages beside them, and leave copies that an erasure would miss.
# So old lists are first blanked where they are, and deleted only once this many blank rows follow them.
MARGIN = 2000


class LoggedLists(Tables):
    def add_lists(self, lists: Sequence[LoggedList], fold: Fold | None = None, keep: int = KEEP) -> None:
        """Log lists, but none that was made before its user's erasure, and drop all but the latest `keep`.

        `fold` sums up a user's new lists and its own earlier text as a new text, which `versions` then gives out.
        """
        with self._writing() as db:
            owner = owner_finder(db, (one.user for one in lists if one.user is not None))
            kept = [
                one if one.user is None or user == one.user else one._replace(user=user)
                for one in lists
                if (user := one.user) is None or (user := owner(user, one.time * SECOND)) is not None
            ]
            shown = _folded(db, kept, fold) if fold else {}
            count = db.rows("SELECT lists FROM store")[0][0]
            # The text rides on the user's latest list, so it is erased and trimmed with that.
            rows = [(count + at, *one[:-1], json.dumps(one.items), shown.get(at)) for at, one in enumerate(kept)]
            db.insert("lists", rows)
            db.run("UPDATE store SET lists = ?", count := count + len(kept))
            if count > keep:
                db.run(f"{BLANK_LISTS} WHERE number < ? AND id IS NOT NULL", count - keep)
                db.run("DELETE FROM lists WHERE number < ?", count - keep - MARGIN)

    def lists(self, since: float = 0, users: Sequence[str] | None = None) -> pl.DataFrame:
        """Everyone's lists from a time on, or those of some `users`: oldest first, in the columns of `LoggedList`."""
        query = "SELECT " + ", ".join(f'"{name}"' for name in COLUMNS) + " FROM lists WHERE time >= ?"
        with self.database.reading() as db:
            if users is None:
                found = frame_of(db, COLUMNS, query, float(since))
            else:
                guests = [guest for (guest,) in db.rows('SELECT "user" FROM moves WHERE owner IN ?', list(users))]
                found = frame_of(db, COLUMNS, f'{query} AND "user" IN ?', float(since), [*users, *guests])
            moves = moves_since(db, int(since * SECOND))
        found = with_owners(found, (pl.col("time") * SECOND).cast(pl.Int64), moves)
        if users is not None:
            found = found.filter(pl.col("user").is_in(list(users)))
        items = pl.col("items").str.json_decode(pl.List(pl.String))
        return found.sort("time", maintain_order=True).with_columns(items)

    def add_item_counts(self, counts: Mapping[str, tuple[float, float]]) -> None:
        """Add to how often each item was shown and clicked."""
        add = """INSERT INTO item_counts VALUES (?, ?, ?) ON CONFLICT (item) DO UPDATE
            SET shown = item_counts.shown + excluded.shown, clicked = item_counts.clicked + excluded.clicked"""
        with self._writing() as db:
            db.run_many(add, [(item, float(shown), float(clicked)) for item, (shown, clicked) in counts.items()])

    def item_counts(self) -> dict[str, tuple[float, float]]:
        return {item: (shown, clicked) for item, shown, clicked in self.database.read("SELECT * FROM item_counts")}


def _folded(db: Session, lists: list[LoggedList], fold: Fold) -> dict[int, str | None]:
    """Take away the users' texts, and give the new ones by the position of each user's last list."""
    places = defaultdict(list)
    for at, one in enumerate(lists):
        if one.user is not None:
            places[one.user].append(at)
    holders = 'WHERE "user" IN ? AND shown IS NOT NULL'
    before: dict[str, str] = dict(db.rows(f'SELECT "user", shown FROM lists {holders}', list(places)))
    db.run(f"UPDATE lists SET shown = NULL {holders}", list(before))
    return {own[-1]: fold(before.get(user), [lists[at] for at in own]) for user, own in places.items()}
