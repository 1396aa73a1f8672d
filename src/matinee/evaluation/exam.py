"""Putting a fold's queries to a recommender, by the paths that serve it, and noting the answers in tables.

    likes      a row for each liked target: its `query`, and its `place` in that query's list
    ratings    a row for each rated target: `liked`, `prediction` and `error`
    lists      a row for each query with a liked target: the items `listed`, their popularity, novelty and diversity
    neighbors  a row for each of a sample of items: the share of its similar items that are `good`, and `chance`

`user` numbers whoever an interval is over, which in the last table is the item. Slices go by `history` (its length),
`item` and `fame` (the share of training ratings that went to better-known items).
"""

import time
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from matinee.arrays import Floats, Ints
from matinee.data.dataset import Dataset
from matinee.data.splits import Fold
from matinee.evaluation.likeness import Labels, list_column
from matinee.evaluation.metrics import Table
from matinee.evaluation.plan import Plan
from matinee.evaluation.queries import Queries, fame
from matinee.kernels import parallel
from matinee.ranking.lists import BLOCK
from matinee.recommender import Recommender


@dataclass(frozen=True, eq=False)
class Answers:
    tables: dict[Table, pl.DataFrame]
    fit_seconds: float | None = None
    scoring_seconds: float = 0.0  # Spent on making lists.

    @classmethod
    def pooled(cls, folds: list["Answers"]) -> "Answers":
        """The answers of all folds together, with their times averaged."""
        names = dict.fromkeys(name for fold in folds for name in fold.tables)
        tables = {name: pl.concat(fold.tables[name] for fold in folds if name in fold.tables) for name in names}
        if "neighbors" in tables:  # Folds number their items differently.
            tables["neighbors"] = tables["neighbors"].with_columns(user=pl.col("item").rank("dense").cast(pl.Int64))
        fits = [fold.fit_seconds for fold in folds if fold.fit_seconds is not None]
        scoring = sum(fold.scoring_seconds for fold in folds) / len(folds)
        return cls(tables, sum(fits) / len(fits) if fits else None, scoring)


class Exam:
    """Whatever does not depend on the model is worked out once, however many models sit it."""

    def __init__(self, plan: Plan, train: Dataset, fold: Fold | None, number: int = 0) -> None:
        self.plan, self.train, self.number = plan, train, number
        self.column = list_column(train.items, plan.list_column)
        self.wanted = {metric.table for metric in plan.measured}
        self.queries = None if fold is None else Queries(fold, number)

    @classmethod
    def of(cls, plan: Plan, fold: Fold, number: int = 0) -> "Exam":
        return cls(plan, fold.train, fold, number)

    def facts(self) -> dict[str, int]:
        """Counts that add up over folds."""
        sizes = {"training_ratings": len(self.train.histories.items), "items": len(self.train.items)}
        sizes["timed"] = self.train.histories.times is not None
        return sizes | (self.queries.facts() if self.queries else {})

    @property
    def tables(self) -> set[Table]:
        """The tables that are wanted and that this data can fill."""
        possible: dict[Table, bool] = {"neighbors": "neighbors" in self.wanted and len(self._probes) > 0}
        if self.queries:
            has_likes = len(self.queries.asked) > 0
            possible |= {"likes": has_likes, "lists": has_likes, "ratings": bool(self.queries.is_rated.any())}
        return {name for name in self.wanted if possible.get(name)}

    def answers(self, recommender: Recommender, *, dialed: bool = True) -> Answers:
        tables: dict[Table, pl.DataFrame] = {}
        wanted, queries, seconds = self.tables, self.queries, 0.0
        if queries and wanted & {"likes", "lists"}:
            start = time.perf_counter()
            lists = queries.rank(recommender, self.plan if dialed else replace(self.plan, diversity=0, novelty=0))
            seconds = time.perf_counter() - start
            if "likes" in wanted:
                tables["likes"] = queries.likes(lists)
            if "lists" in wanted:
                tables["lists"] = queries.askers.with_columns(**self._traits(lists[:, : self.plan.k]))
        if queries and "ratings" in wanted:
            tables["ratings"] = queries.ratings(recommender)
        if "neighbors" in wanted:
            tables["neighbors"] = self._neighbors(recommender)
        return Answers(tables, scoring_seconds=seconds)

    @cached_property
    def _labels(self) -> Labels:
        return Labels.of(self.train, self.column)

    def _traits(self, lists: Ints) -> dict[str, pl.Series | pl.Expr]:
        def mean(values: Floats) -> pl.Series:
            return pl.Series(np.where(lists >= 0, values[lists], 0).sum(1) / np.maximum((lists >= 0).sum(1), 1))

        counts, users = self.train.counts, max(len(self.train.users), 1)
        traits: dict[str, pl.Series | pl.Expr] = {
            "fold": pl.lit(self.number),
            "catalog": pl.lit(len(counts)),
            "listed": pl.Series(lists).arr.to_list(),
            "popularity": mean(counts / users),
            "novelty": mean(np.log2((users + 1) / (counts + 1))),
        }
        if any(metric.name == "diversity" for metric in self.plan.measured):
            traits["diversity"] = pl.Series(self._labels.diversity(lists))
        return traits

    @cached_property
    def _probes(self) -> pl.DataFrame:
        """The items whose neighbors are judged: those of a fair sample that have labels."""
        if self.column is None:
            return pl.DataFrame()
        items = self.train.items
        among = np.argsort(items.hashes)[: self.plan.probes].astype(np.int32)
        if not len(probes := among[self._labels.sizes[among] > 0]):
            return pl.DataFrame()
        columns = {"position": probes, "item": items.ids.gather(probes), "fame": fame(self.train)[probes]}
        return pl.DataFrame(columns | {"chance": self._labels.chance(probes, among)})

    def _neighbors(self, recommender: Recommender) -> pl.DataFrame:
        probes, k = self._probes["position"].to_numpy(writable=True), self.plan.k
        allowed = np.ones(len(self.train.items), np.bool_)

        def judge(block: slice) -> Floats:
            top = recommender.scorer.neighbors(probes[block], min(k, len(allowed)), allowed, self.train)
            return self._labels.good_neighbors(probes[block], top.items)

        first, *rest = parallel.blocks(len(probes), BLOCK // 4)  # Alone, so that a model prepares itself only once.
        good = np.concatenate([judge(first), *parallel.run(judge, rest, "Finding neighbors")])
        return self._probes.with_columns(good=pl.Series(good / k))
