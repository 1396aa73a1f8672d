"""Every list that a recommender can precompute, as a stream of frames or of table entries."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import polars as pl

from matinee import progress
from matinee.data.histories import Histories
from matinee.export import layout
from matinee.kernels.top import Top
from matinee.ranking.lists import BLOCK, SOURCES, Lists, Request
from matinee.recommender import Recommender, long_frame

COLUMNS = {
    "list": pl.String,
    "user": pl.String,
    "similar_to": pl.String,
    "rank": pl.Int64,
    "item": pl.String,
    "title": pl.String,
    "score": pl.Float64,
    "source": pl.String,
}


@dataclass(frozen=True)
class AllLists:
    rec: Recommender
    request: Request
    where: list[str]
    titles: bool
    people: tuple[pl.Series, Histories] | None = None  # Ids and histories to list in place of the model's own.

    def _labeled(self, frame: pl.DataFrame, positions: np.ndarray) -> pl.DataFrame:
        titles = self.rec.data.items.titles
        return frame.with_columns(titles.gather(positions)) if self.titles and titles is not None else frame

    def _frame(self, users: pl.Series, lists: Lists) -> pl.DataFrame:
        listed = lists.items >= 0
        frame = long_frame(users.alias("user"), Top(lists.items, lists.scores), self.rec.data.items)
        sources = pl.Series("source", SOURCES).gather(lists.sources[listed].astype(np.uint32))
        return self._labeled(frame.with_columns(sources), lists.items[listed])

    def popular(self) -> pl.DataFrame:
        data = self.rec.data
        lists = self.rec.ranker.rank(Histories.empty(1, len(data.items), data.feedback), self.request)
        return self._frame(pl.Series([None], dtype=pl.String), lists)

    def for_users(self) -> Iterator[tuple[pl.Series, pl.DataFrame]]:
        users, histories = self.people or (self.rec.data.users.ids, self.rec.data.histories)
        ranked = self.rec.ranker.stream(histories, self.request)
        for block, lists in progress.track(ranked, "Recommending", -(-len(users) // BLOCK)):
            yield users[block], self._frame(users[block], lists)

    def for_items(self) -> Iterator[pl.DataFrame]:
        for frame in self.rec.similar_batches(self.request.n, where=self.where):
            yield self._labeled(frame, self.rec.data.items.positions(frame["item"])).rename({"of": "similar_to"})

    def frames(self) -> Iterator[pl.DataFrame]:
        """One row an entry, with the same columns throughout."""
        blank = pl.DataFrame(schema=COLUMNS).drop([] if "title" in (popular := self.popular()).columns else "title")

        def shaped(kind: str, frame: pl.DataFrame) -> pl.DataFrame:
            return pl.concat([blank, frame.with_columns(list=pl.lit(kind))], how="diagonal")

        yield shaped("popular", popular)
        yield from (shaped("user", frame) for _, frame in self.for_users())
        yield from (shaped("item", frame) for frame in self.for_items())

    def user_entries(self) -> Iterator[layout.Entries]:
        for users, frame in self.for_users():
            yield layout.entries(frame, "user", layout.USER)
            yield layout.empty_entries(set(users) - set(frame["user"].unique()), layout.USER)

    def entries(self) -> Iterator[layout.Entries]:
        """One entry a list."""
        made = datetime.now(UTC).isoformat(timespec="seconds")
        yield layout.head_entries(self.popular(), n=self.request.n, model=self.rec.model.name, made=made)
        yield from self.user_entries()
        lonely = set(self.rec.data.items.ids)
        for frame in self.for_items():
            lonely.difference_update(frame["similar_to"].unique())
            yield layout.entries(frame, "similar_to", layout.ITEM)
        yield layout.empty_entries(lonely, layout.ITEM)
