"""Event stores as sources of a fit: their own rows, and what they change in the other sources."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from matinee import progress
from matinee.data.catalog import Catalog
from matinee.data.feedback import Feedback, Kind
from matinee.data.ids import as_ids
from matinee.data.reading.archives import SQLITE, File
from matinee.data.reading.coded import Coded
from matinee.data.reading.columns import Columns
from matinee.data.reading.rows import Rows
from matinee.data.reading.sniffing import sample
from matinee.data.reading.sources import Bundle
from matinee.data.reading.tables import Table, blanked
from matinee.errors import MatineeError
from matinee.events import Location, open_store
from matinee.events.changes import with_changes
from matinee.events.scales import NO_RATING, converted, feedback_of
from matinee.events.snapshot import Snapshot
from matinee.words import counted, listed

# Seconds or less since 1970, or a time of day with its zone.
ZONED = r"^[0-9]{9,}(\.[0-9]*)?$|[0-9]:[0-9:.,]+ ?(Z|UTC|GMT|[+-][0-9]{2}(:?[0-9]{2})?)$"
EASTMOST = 14 * 3600  # Seconds by which a local time may be ahead of UTC.


def read_stores(bundle: Bundle, named: list[Location]) -> "Stores":
    """The `named` stores, and those among the bundle's files, which are taken out of it."""
    files = [one for one in bundle.main if isinstance(one, File) and one.magic().startswith(SQLITE)]
    bundle.main[:] = [one for one in bundle.main if all(one is not file for file in files)]
    if packed := [file.name for file in files if file.path is None]:
        raise MatineeError(f"{packed[0]} is an SQLite file; give an event store by its own path")
    snapshots, seen = {}, set()
    for location in [*named, *(file.path for file in files if file.path)]:
        with open_store(location, write=False) as store:
            if store.id not in seen:  # Named twice, its events must not count twice.
                snapshots[str(store)] = store.snapshot()
                seen.add(store.id)
    return Stores(snapshots)


@dataclass
class Stores:
    snapshots: dict[str, Snapshot]
    origin: dict[str, Any] = field(default_factory=dict)  # What `Dataset.origin` needs, once `catalog` has run.

    @property
    def erased(self) -> list[str]:
        """Users whose attributes and tags are to be left out."""
        return [user for store in self.snapshots.values() for user in store.erased]

    def revised(self, part: Rows) -> Rows:
        """A log's rows without those that were erased or taken back, and with a guest's under their account."""
        for store in self.snapshots.values():
            if users := store.revised_users:
                part = _revised(part, store, users)
        return part

    def without_events(self) -> "Stores":
        """Only what `revised` needs, which is small enough to send to every task of a cluster."""
        return Stores({name: replace(one, rows=one.rows.clear(), items=[]) for name, one in self.snapshots.items()})

    def catalog(self, items: Catalog) -> Catalog:
        """The catalog with the stored changes that it has not outdated."""
        if self.snapshots:
            changes = [change for store in self.snapshots.values() for change in store.items]
            items, replaced, outdated = with_changes(items, changes)
            marks = {name: seq for store in self.snapshots.values() for name, seq in store.mark.items()}
            self.origin = {"events": marks, "replaced": replaced}
            if outdated:
                progress.note(f"The catalog has newer values for {counted(outdated, 'stored change')} to items.")
        return items

    def parts(self, feedback: Feedback | None = None, items: Catalog | None = None) -> list[Rows]:
        """Each store's events on the scale of `feedback`, or else on that of its latest rating.

        Those on an item that is not among `items` wait in the store until it is.
        """
        parts = []
        for name, store in self.snapshots.items():
            rows = store.rows
            if items is not None and (is_unknown := items.positions(rows["item"]) < 0).any():
                unknown = listed(rows["item"].filter(is_unknown).unique(maintain_order=True).to_list(), 5)
                events = counted(int(is_unknown.sum()), "event")
                progress.warn(f"{name} holds {events} on items that no log or catalog names, left out: {unknown}")
                rows = rows.filter(~is_unknown)
            scales = rows["scale"].filter(rows["scale"] != NO_RATING)
            wanted = feedback or (feedback_of(scales[-1]) if len(scales) else None)
            kind: Kind = "stars" if wanted is None else wanted.kind
            parts.append(_as_rows(name, rows if wanted is None else _on_scale(name, rows, wanted), kind))
        return parts


def _on_scale(name: str, rows: pl.DataFrame, feedback: Feedback) -> pl.DataFrame:
    """An event without a weight, or a rating without a scale, stays as it is, for the reader to refuse by its row."""
    meant = converted(rows, feedback)
    rest = rows.join(meant, on="seq", how="anti")
    if lost := rest["scale"].count():
        progress.warn(f"{name} holds {counted(lost, 'return')}, left out: only a log of counts has those")
    return pl.concat([meant, rest.filter(pl.col("scale").is_null())]).sort("seq")


def _as_rows(name: str, rows: pl.DataFrame, kind: Kind) -> Rows:
    return Rows(
        table=Table(name, rows.select("user", "item", "rating", "event", "timestamp").lazy()),
        columns=Columns("user", "item", "rating", "event", "timestamp"),
        user=Coded.of(rows["user"]),
        item=Coded.of(rows["item"]),
        keep=None,
        skipped={},
        values=rows["rating"].cast(pl.Float32),
        named_as=kind,
        events=rows["event"] if rows["event"].count() else None,
        times=rows["timestamp"] if rows["timestamp"].count() else None,
        baskets=Coded.of(rows["basket"]) if rows["basket"].count() else None,
    )


def _lead(part: Rows) -> int:
    """How far ahead a log's times may be. A local one from before an erasure must not pass for a later one."""
    return 0 if part.columns.time and sample(part.table, part.columns.time).str.contains(ZONED).all() else EASTMOST


def _revised(part: Rows, store: Snapshot, users: list[str]) -> Rows:
    keep = np.ones(len(part), np.bool_) if part.keep is None else part.keep.copy()
    if not len(at := np.flatnonzero(part.user.among(users) & keep)):
        return part
    names = {role: getattr(part, role) for role in ("user", "item")}
    before = pl.DataFrame({role: as_ids(ids.ids).gather(ids.codes[at]) for role, ids in names.items()})
    times = pl.lit(None, pl.Int64) if part.times is None else part.times.gather(at) - _lead(part)
    after = store.revised(before.with_columns(row=at, timestamp=times, was="user"))

    keep[at] = False
    keep[after["row"].to_numpy()] = True
    if dropped := len(at) - len(after):
        parsed = {name: getattr(part, name) for name in ("values", "events", "times", "watched", "lengths")}
        gone = pl.Series(~keep)
        columns: dict[str, Any] = {name: blanked(one, gone) for name, one in parsed.items() if one is not None}
        if "times" in columns and not columns["times"].count():
            columns["times"] = None
        part = replace(part, keep=keep, skipped=dict(Counter(part.skipped) + Counter(erased=dropped)), **columns)
    if len(moved := after.filter(pl.col("user") != pl.col("was"))):
        owners, codes = Coded.of(pl.concat([part.user.ids, moved["user"]])), part.user.codes.copy()
        codes[moved["row"].to_numpy()] = owners.codes[len(part.user.ids) :]
        renamed = Coded(codes, owners.ids)
        part = replace(part, user=renamed, keep=keep)  # With a `keep`, the guests' ids go with their last rows.
    return part
