"""A recommender with the changes to its items up to some moment."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from xxhash import xxh3_64_hexdigest

from matinee.data.dataset import Dataset
from matinee.data.histories import Histories
from matinee.events import EventStore
from matinee.events.changes import as_rows, reviewed, with_rows
from matinee.events.records import FOREVER, PRESENCE, ItemChange
from matinee.recommender import Recommender

CACHED_USERS = 20_000
CACHED_ENTRIES = 2_000_000


class HistoryCache(dict[str, tuple[int, Histories]]):
    """Each history with the `seq` of its user's last change, which a request must match. It empties when full."""

    entries = 0

    def keep(self, user: str, seq: int, history: Histories) -> None:
        if len(self) >= CACHED_USERS or self.entries >= CACHED_ENTRIES:
            self.clear()
            self.entries = 0
        self[user] = seq, history
        self.entries += len(history.timeline.items)


@dataclass(frozen=True, eq=False)
class Edition:
    rec: Recommender  # As it answers, without the removed items.
    whole: Recommender
    seq: int = 0  # Of the last change.
    changes: dict[str, dict[str, ItemChange]] = field(default_factory=dict)  # By item, then by column.
    removed: frozenset[str] = frozenset()
    histories: HistoryCache = field(default_factory=HistoryCache)

    @classmethod
    def first(cls, rec: Recommender, changes: Sequence[ItemChange], mark: int | None, dated: int) -> Self:
        """Of the changes up to its `mark`, a fit has taken in all but those on items that it lacks.

        The catalog is from the `seq` that it is `dated`, and so outdates no later change.
        """
        catalog = rec.data.items
        if mark is None:
            earlier = reviewed([one for one in changes if one.seq <= dated], catalog, replaced_values(rec.data))
            standing = [one for one in (*earlier, *changes[len(earlier) :]) if not one.is_outdated]
        else:
            standing = [
                one
                for one in changes
                if one.seq > mark or one.column == PRESENCE or (one.item not in catalog.index and not one.is_outdated)
            ]
        return cls(rec, rec).following(standing, changes[-1].seq if changes else 0)

    def following(self, changes: Sequence[ItemChange], seq: int) -> Self:
        """The next edition. A new item's columns are all applied again, since they wait until it has a title."""
        touched: dict[str, dict[str, ItemChange]] = {}
        for one in changes:
            touched.setdefault(one.item, dict(self.changes.get(one.item, {})))[one.column] = one
        before = self.whole.data.items
        catalog = with_rows(before, as_rows(one for columns in touched.values() for one in columns.values()))
        whole = self.whole if catalog.table.equals(before.table) else self.whole.with_catalog(catalog)

        presence = {one.item: one.value for one in changes if one.column == PRESENCE}
        removed = frozenset(item for item in self.removed | presence.keys() if not presence.get(item))
        if whole is self.whole and removed == self.removed:
            rec = self.rec
        elif positions := [at for item in removed if (at := catalog.position(item)) is not None]:
            offered = np.ones(len(catalog), np.bool_)
            offered[positions] = False
            rec = whole.with_answers(whole.answers.restricted(offered))
        else:
            rec = whole
        histories = self.histories if len(catalog) == len(before) else HistoryCache()
        return type(self)(rec, whole, seq, self.changes | touched, removed, histories)


def replaced_values(data: Dataset) -> dict[str, dict[str, str]]:
    replaced: dict[str, dict[str, str]] = data.origin.get("replaced", {})
    return replaced


def mark_of(data: Dataset, store: EventStore) -> int | None:
    """The `seq` up to which a fit has read a store, if it has."""
    mark: int | None = data.origin.get("events", {}).get(store.id)
    return mark


def catalog_date(data: Dataset, store: EventStore, write: bool = False) -> int:
    """The `seq` of the fit, or else of the moment when its catalog was first served, as before a rollback."""
    if (seq := mark_of(data, store)) is None and (write or store.versions([]).items):
        table = data.items.table.drop(name for name, kind in data.items.kinds.items() if kind == "vector")
        seq = store.first_served(xxh3_64_hexdigest(table.sort("id").write_ndjson().encode()), write)
    return FOREVER if seq is None else seq


def outdated_by(data: Dataset, store: EventStore, dated: int) -> list[ItemChange]:
    """The changes that a model's catalog revises. Once that is stored, a file's return to a value revives none."""
    if "events" in data.origin and "replaced" not in data.origin:
        return []  # A model of format 1 does not say which of its values came from its file.
    changes = [one for one in store.items() if one.seq <= dated]
    now = reviewed(changes, data.items, replaced_values(data))
    return [new for old, new in zip(changes, now, strict=True) if new != old]
