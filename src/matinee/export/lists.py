"""Every list that a recommender can precompute, as a stream of frames or of table entries."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import polars as pl

from matinee.data.histories import Histories
from matinee.export import layout
from matinee.query.answer import long_frame
from matinee.query.batches import in_runs, neighbor_runs
from matinee.ranking.lists import SOURCES, Lists
from matinee.ranking.query import Query
from matinee.recommender import Recommender

RUN = 1 << 16  # About how many entries are turned into text at once.
OPTIONAL = ("title", "reason")
COLUMNS = {
    "list": pl.String,
    "user": pl.String,
    "similar_to": pl.String,
    "rank": pl.Int64,
    "item": pl.String,
    "title": pl.String,
    "score": pl.Float64,
    "source": pl.String,
    "reason": pl.String,
}


@dataclass(frozen=True)
class AllLists:
    rec: Recommender
    query: Query  # That of someone unknown, whose list is the popular one.
    titles: bool
    people: tuple[pl.Series, Histories] | None = None  # Ids and histories to list in place of the model's own.

    def _frame(self, ids: pl.Series, lists: Lists, offset: int = 0) -> pl.DataFrame:
        catalog, listed = self.rec.data.items, lists.items >= 0
        frame = long_frame(ids, lists, catalog, offset)
        if ids.name == "user":
            frame = frame.with_columns(pl.Series("source", SOURCES).gather(lists.sources[listed].astype(np.uint32)))
        if self.titles and catalog.titles is not None:
            frame = frame.with_columns(catalog.titles.gather(lists.items[listed]))
        return frame

    def popular(self) -> pl.DataFrame:
        return self._frame(pl.Series("user", [None], pl.String), self.rec.ranker.rank(self.query), self.query.offset)

    def for_users(self) -> Iterator[tuple[pl.Series, pl.DataFrame]]:
        users = self.rec.answers.users
        ids = (self.people[0] if self.people else users.ids).alias("user")

        def rank(block: slice) -> Lists:
            histories = self.people[1][block] if self.people else users.histories(ids[block].to_list())
            return self.rec.ranker.rank(self.query.of(histories))

        for run, lists in in_runs(len(ids), rank, self.query.n, "Recommending", RUN):
            yield ids[run], self._frame(ids[run], lists, self.query.offset)

    def for_items(self) -> Iterator[tuple[pl.Series, pl.DataFrame]]:
        ids = self.rec.data.items.ids.alias("similar_to")
        for run, lists in neighbor_runs(self.rec.ranker, self.query, RUN):
            yield ids[run], self._frame(ids[run], lists)

    def frames(self) -> Iterator[pl.DataFrame]:
        """One row an entry, with the same columns throughout."""
        popular = self.popular()
        blank = pl.DataFrame(schema=COLUMNS).drop(name for name in OPTIONAL if name not in popular.columns)

        def shaped(kind: str, frame: pl.DataFrame) -> pl.DataFrame:
            return pl.concat([blank, frame.with_columns(list=pl.lit(kind))], how="diagonal")

        yield shaped("popular", popular)
        yield from (shaped("user", frame) for _, frame in self.for_users())
        yield from (shaped("item", frame) for _, frame in self.for_items())

    def user_entries(self) -> Iterator[layout.Entries]:
        return (layout.entries(frame, users, layout.USER) for users, frame in self.for_users())

    def entries(self) -> Iterator[layout.Entries]:
        """One entry a list."""
        made = datetime.now(UTC).isoformat(timespec="seconds")
        yield layout.head_entries(self.popular(), n=self.query.n, model=self.rec.model.name, made=made)
        yield from self.user_entries()
        yield from (layout.entries(frame, items, layout.ITEM) for items, frame in self.for_items())
