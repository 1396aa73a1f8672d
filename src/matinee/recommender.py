"""A fitted model as people use it: ids and titles in, frames out."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from matinee import model_file, progress
from matinee.arrays import Floats, Ints
from matinee.data.catalog import Catalog, as_id
from matinee.data.dataset import Dataset
from matinee.errors import MatineeError, NotFoundError
from matinee.kernels import parallel
from matinee.kernels.top import Top, select
from matinee.models.base import Model, Predictor, Scorer, as_model
from matinee.models.baseline import Baseline
from matinee.models.popular import Popular, Popularity
from matinee.models.widened import Widened
from matinee.query.history import GivenHistory, entries_of, history_of
from matinee.query.items import ItemFinder, Several, several
from matinee.ranking import predictions, reasons
from matinee.ranking.lists import BLOCK, INTERESTS, PERSONAL, SOURCES, Ranker, Request, checked_length
from matinee.stored import Stored

BATCH_ROWS = 1 << 20  # About how many rows each frame of `recommend_batches` holds.


def fit(data: Dataset, model: Model | str | None = None) -> "Recommender":
    """Fit a model, given as settings or by name, on what `matinee.read` returned. The default is `Blend()`."""
    if not isinstance(data, Dataset):
        raise MatineeError(f"fit takes the result of matinee.read(...), not a {type(data).__name__}")
    model, data = as_model(model), replace(data, unmerged=None)
    with parallel.serial_blas():  # The recommender gets its own copy, without the tables that fitting caches on `data`.
        return Recommender(model, replace(data), model.fit(data), Popular().fit(data))


def load(path: str | os.PathLike[str]) -> "Recommender":
    """Open a file written by `Recommender.save` or `matinee fit`. Its arrays are mapped, not copied."""
    if not isinstance(loaded := model_file.read(path), Recommender):
        raise MatineeError(f"{path} does not hold a recommender")
    return loaded


@dataclass(frozen=True, eq=False, repr=False)
class Recommender(Stored, tag="recommender"):
    """The result of `fit` or `load`. It never changes, so threads can share it."""

    model: Model
    data: Dataset
    scorer: Scorer
    popularity: Popularity
    baseline: Baseline | None = None  # Where `data` holds no histories to work it out from.

    def recommend(
        self,
        user: Any = None,
        n: int = 10,
        *,
        history: GivenHistory = None,
        interests: Several = None,
        where: Several = None,
        exclude: Several = None,
        among: Several = None,
        include_seen: bool = False,
        diversity: float = 0.0,
        novelty: float = 0.0,
        why: bool = False,
    ) -> pl.DataFrame:
        """The `n` best items for a known `user`, a `history` (oldest first), `interests`, or any mix of them.

        A history is `{item: rating}`, a list of liked items or of `Event`s, a frame, or an exported file.
        `where` and `interests` take conditions such as "genres=Comedy"; `exclude` and `among` take items.
        """
        entries = entries_of(history, self.finder, self.data.feedback)
        person = history_of(self.data, user, entries)
        wanted = [self.finder.matching(text) for text in several(interests)]
        allowed = self.finder.allowed(where, exclude, among)
        request = Request(n, allowed, include_seen, tuple(mask for _, mask in wanted), diversity, novelty)
        lists = self.ranker.rank(person, request)
        listed = lists.items[0] >= 0
        items, scores, sources = (column[0, listed] for column in lists)
        extra = {"source": [SOURCES[source] for source in sources.tolist()]}
        if why:
            thumbs = {entry.position for entry in entries if entry.name >= 0}
            clauses = reasons.explain(self.scorer, self.data, person, items, thumbs) if len(items) else []
            for item, source, said in zip(items, sources, clauses, strict=True):
                if source == INTERESTS:
                    said.append("matches " + " and ".join(interest.wording for interest, has in wanted if has[item]))
                elif not said:
                    said.append("fits your taste as a whole" if source == PERSONAL else "popular")
            extra["reason"] = ["; ".join(said) for said in clauses]
        texts = (pl.Series(name, column, pl.String) for name, column in extra.items())
        return self._item_frame(items, _numbers("score", scores), *texts)

    def recommend_all(self, n: int = 10, *, users: Several = None, **options: Any) -> pl.DataFrame:
        """`user`, `rank`, `item` and `score` for every user or some. Options are as for `recommend_batches`."""
        return pl.concat(self.recommend_batches(n, users=users, **options))

    def recommend_batches(
        self,
        n: int = 10,
        *,
        users: Several = None,
        where: Several = None,
        exclude: Several = None,
        among: Several = None,
        include_seen: bool = False,
        diversity: float = 0.0,
        novelty: float = 0.0,
    ) -> Iterator[pl.DataFrame]:
        """`recommend_all` in bounded memory: frames of whole lists, one after another."""
        request = Request(n, self.finder.allowed(where, exclude, among), include_seen, (), diversity, novelty)
        if users is None:
            ids = self.data.users.table.select(pl.col("id").sort_by(pl.col("id").str.len_bytes(), "id"))["id"]
        else:
            ids = pl.Series(list(dict.fromkeys(map(as_id, several(users, "user")))), dtype=pl.String)
        rows = self.data.users.positions(ids)

        def rank(block: slice) -> Top:
            return Top(*self.ranker.rank(self.data.histories.of_users(rows[block]), request)[:2])

        return self._batches(ids.alias("user"), rank, request.n, "Recommending")

    def similar(
        self, item: Any, n: int = 10, *, where: Several = None, exclude: Several = None, include_self: bool = False
    ) -> pl.DataFrame:
        """The `n` items most like one, given by id or title; with `include_self`, that item comes first."""
        position = np.array([self.finder.find(item)], np.int32)
        n, allowed = checked_length(n, len(self.data.items)), self.finder.allowed(where, exclude)
        top = self.scorer.neighbors(position, n, allowed, self.data)
        items, scores = (column[0, top.items[0] >= 0] for column in top)
        if include_self:
            items, scores = np.append(position, items)[:n], np.append(self.scorer.self_similarity(), scores)[:n]
        return self._item_frame(items, *self._measures(scores))

    def similar_batches(self, n: int = 10, *, where: Several = None) -> Iterator[pl.DataFrame]:
        """Every item's neighbors in bounded memory: frames of `of`, `rank`, `item` and `score`."""
        n, allowed = checked_length(n, len(self.data.items)), self.finder.allowed(where)

        def rank(block: slice) -> Top:
            return self.scorer.neighbors(np.arange(block.start, block.stop, dtype=np.int32), n, allowed, self.data)

        return self._batches(self.data.items.ids.alias("of"), rank, n, "Finding neighbors")

    def similar_users(self, user: Any = None, n: int = 10, *, history: GivenHistory = None) -> pl.DataFrame:
        """The `n` training users whose taste is most like that of a known `user` or of a `history`."""
        n = checked_length(n, len(self.data.users))
        person = history_of(self.data, user, entries_of(history, self.finder, self.data.feedback))
        if person.rows is None and history is None:
            raise NotFoundError(f'there is no user "{user}" in the model')
        likeness = self.scorer.user_similarity(person, self.data)
        own, top = np.zeros(0, np.int32) if person.rows is None else person.rows, Top.blank(1, n)
        select(likeness[None], np.ones(len(likeness), np.bool_), np.array([0, len(own)]), own, *top)
        listed = top.items >= 0
        users = self.data.users.ids.gather(top.items[listed]).alias("user")
        return pl.DataFrame([users, *self._measures(top.scores[listed])])

    def predict(self, pairs: Any, **columns: Any) -> pl.DataFrame:
        """Add `prediction` to a frame, file or list of `user`, `item` and perhaps `timestamp`, keeping its order."""
        from matinee.data.reading import read_pairs

        table = read_pairs(pairs, **columns)
        users = self.data.users.positions(table["user"])
        rows, owners = np.unique(users, return_inverse=True)
        times = table["timestamp"].to_numpy(writable=True) if "timestamp" in table.columns else None
        items = self.finder.positions(table["item"])
        predicted = predictions.predict(self.predictor, self.data.histories.of_users(rows), owners, items, times)
        if unknown := np.count_nonzero((users < 0) | (items < 0)):
            progress.note(f"{unknown:,} of {len(table):,} pairs name a user or an item that the model does not know.")
        return table.drop(list(predicted), strict=False).hstack(pl.DataFrame(predicted))

    def predict_for(self, items: Several, user: Any = None, *, history: GivenHistory = None) -> pl.DataFrame:
        """One person's `prediction` for each of `items`, where the person is given as for `recommend`."""
        person = history_of(self.data, user, entries_of(history, self.finder, self.data.feedback))
        found = np.array([self.finder.find(item) for item in several(items)], np.int32)
        predicted = predictions.predict(self.predictor, person, np.zeros_like(found), found, None)
        return self._item_frame(found, *pl.DataFrame(predicted))

    def search(self, text: str, n: int = 10) -> pl.DataFrame:
        """Items whose titles are close to `text`, typos and unfinished words included."""
        items, closeness = self.finder.search(str(text), checked_length(n, len(self.data.items)))
        return self._item_frame(items, _numbers("score", closeness))

    def with_catalog(self, items: Catalog) -> "Recommender":
        """A recommender for the catalog with changed rows or new ones at its end, without refitting."""
        added = len(items) - len(self.data.items)
        data = replace(self.data, items=items, histories=replace(self.data.histories, n_items=len(items)))
        scorer = self.scorer.with_catalog(items) or self.scorer
        if scorer is self.scorer and added and not isinstance(scorer, Widened):
            scorer = Widened(scorer, self.predictor, self.data)
        return replace(self, data=data, scorer=scorer, popularity=self.popularity.with_catalog(items))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file that holds everything. An existing file is replaced whole or not at all."""
        model_file.write(self, path)

    def info(self) -> dict[str, Any]:
        """The model, its settings, what it learned and what it was fitted on, as plain values."""
        data, scale = self.data, self.data.feedback
        return {
            "model": self.model.name,
            "settings": {field.name: getattr(self.model, field.name) for field in fields(self.model)},
            "ratings": len(data.histories.items),
            "users": len(data.users),
            "items": len(data.items),
            "feedback": scale.kind,
            "scale": [scale.low, scale.high] if scale.is_rated else None,
            "columns": data.items.kinds,
            **data.origin.get("cluster", {}),  # The sizes of a log that stayed there.
            **self.scorer.facts(),
        }

    def __repr__(self) -> str:
        return f"Recommender({self.model!r}, {self.data!r})"

    def is_sound(self) -> bool:
        return len(self.popularity.scores) == len(self.data.items)

    @cached_property
    def finder(self) -> ItemFinder:
        return ItemFinder(self.data.items)

    @cached_property
    def ranker(self) -> Ranker:
        return Ranker(self.scorer, self.popularity, self.data)

    @cached_property
    def predictor(self) -> Predictor:
        return self.scorer if isinstance(self.scorer, Predictor) else self.baseline or Baseline.fit(self.data.histories)

    def _item_frame(self, items: Ints, *columns: pl.Series) -> pl.DataFrame:
        picked, labels = items.tolist(), self.data.items.labels
        named = [pl.Series(name, [texts[at] for at in picked], pl.String) for name, texts in labels.items()]
        return pl.DataFrame([*named, *columns])

    def _measures(self, similarities: Floats) -> list[pl.Series]:
        distances = self.scorer.distance(similarities)
        return [_numbers("score", similarities), *([] if distances is None else [_numbers("distance", distances)])]

    def _batches(self, owners: pl.Series, rank: Callable[[slice], Top], n: int, label: str) -> Iterator[pl.DataFrame]:
        """Run `rank` over blocks of `owners` on all cores, and turn the lists into long frames."""
        blocks = parallel.blocks(len(owners), BLOCK)
        tops, first = [Top.blank(0, n)], 0
        for at, top in enumerate(progress.track(parallel.stream(rank, blocks), label, len(blocks))):
            tops.append(top)
            if len(tops) * BLOCK * n >= BATCH_ROWS and at < len(blocks) - 1:
                yield long_frame(owners[first : blocks[at].stop], Top.stack(tops), self.data.items)
                tops, first = [], blocks[at].stop
        yield long_frame(owners[first:], Top.stack(tops), self.data.items)


def _numbers(name: str, values: Floats) -> pl.Series:
    return pl.Series(name, values.astype(np.float64))


def long_frame(owners: pl.Series, top: Top, items: Catalog) -> pl.DataFrame:
    """One row for each entry of each owner's list."""
    rows, ranks = np.nonzero(listed := top.items >= 0)
    return pl.DataFrame(
        {
            owners.name: owners.gather(rows),
            "rank": ranks + 1,
            "item": items.ids.gather(top.items[listed]),
            "score": top.scores[listed].astype(np.float64),
        }
    )
