"""Putting a fold's queries to a model, by the paths that serve it, and noting the answers in tables.

    likes      a row for each liked target: its `query`, and its `place` in that query's list
    ratings    a row for each rated target: `liked`, `prediction` and `error`
    lists      a row for each query with a liked target: the items `listed`, and each metric that is a mean over lists
    neighbors  a row for each of a sample of items: the share of its similar items that are `good`, and `chance`

`user` numbers whoever an interval is over, which in the last table is the item. Slices go by `history` (its length),
`item` and `more_popular` (the share of training ratings that went to more popular items).
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from matinee import progress
from matinee.arrays import Floats, Ints
from matinee.data.catalog import Catalog
from matinee.data.dataset import Dataset
from matinee.data.splits import IN_ORDER, Fold, held_out, training_data
from matinee.errors import MatineeError
from matinee.evaluation import holdout
from matinee.evaluation.candidates import Candidate, MostFrequent, OutsideLists
from matinee.evaluation.labels import Labels, list_column
from matinee.evaluation.metrics import Table
from matinee.evaluation.plan import Plan
from matinee.evaluation.queries import Listing, Queries, more_popular
from matinee.kernels import parallel
from matinee.models.base import Model, Predictor
from matinee.models.popular import Popular
from matinee.ranking.lists import BLOCK
from matinee.recommender import Recommender, fit

NEEDS = {
    "likes": "a liked item in the test data that is new to its user",
    "lists": "a liked item in the test data that is new to its user",
    "ratings": "stars or thumbs in training, and in the test data for a pair that training lacks",
    "neighbors": "a catalog with a list column such as genres",
}


@dataclass(frozen=True, eq=False)
class Answers:
    tables: dict[Table, pl.DataFrame]
    fit_seconds: float | None = None
    scoring_seconds: float = 0.0  # Spent on making lists.
    lengths: Ints | None = None  # Of another system's lists, which may be short or missing. Cold starts are left out.

    @classmethod
    def pooled(cls, folds: list["Answers"]) -> "Answers":
        """The answers of all folds together, with their times averaged."""
        names = dict.fromkeys(name for fold in folds for name in fold.tables)
        tables = {name: pl.concat(fold.tables[name] for fold in folds if name in fold.tables) for name in names}
        if "neighbors" in tables:  # Folds number their items differently.
            tables["neighbors"] = tables["neighbors"].with_columns(user=pl.col("item").rank("dense").cast(pl.Int64))
        fits = [fold.fit_seconds for fold in folds if fold.fit_seconds is not None]
        scoring = sum(fold.scoring_seconds for fold in folds) / len(folds)
        return cls(tables, sum(fits) / len(fits) if fits else None, scoring, folds[0].lengths)


class Evaluator:
    """Whatever does not depend on the model is worked out once, however many models are run.

    Settings are fitted on `train`. `known` adds what fitted models were trained on, and is what queries come from.
    `is_later` says whether the test follows the training in time, and is None where there are no times to tell by.
    """

    _popular: Listing  # The baseline's lists. It is run before any other.

    def __init__(
        self, plan: Plan, train: Dataset, fold: Fold | None, is_later: bool | None = None, number: int = 0
    ) -> None:
        self.plan, self.train, self.is_later, self.number = plan, train, is_later, number
        self.known = train if fold is None else fold.train
        self.column = list_column(self.known.items, plan.list_column)
        self.queries = None if fold is None else Queries(plan, fold, number)

    @classmethod
    def of_split(cls, plan: Plan, fold: Fold, number: int = 0) -> Self:
        return cls(plan, fold.train, fold, plan.split in IN_ORDER if fold.train.histories.is_timed else None, number)

    @classmethod
    def of_test(cls, plan: Plan, data: Dataset | None, test: Dataset, fitted: Sequence[Dataset] = ()) -> Self:
        """Test on separate data, less the pairs in `data` or in what any model was `fitted` on."""
        if (plan.split, plan.holdout, plan.cut) != (None, None, None):
            raise MatineeError("give either test data or a split, not both")
        rows = holdout.on_scale_of(data or fitted[0], test)
        own = [] if data is None else [training_data(data.log, rows)]
        known = holdout.union([*own, *fitted])
        unfiltered = data.unmerged if data and known is own[0] else None
        fold = held_out(known, unfiltered, rows, plan.sample, repeats=plan.repeats)
        return cls(plan, own[0] if own else known, fold, holdout.is_later(known, rows))

    def facts(self) -> dict[str, int]:
        """Counts that add up over folds."""
        sizes = {"training_ratings": len(self.known.histories.items), "items": len(self.known.items)}
        sizes["timed"] = self.known.histories.is_timed
        sizes["rated"] = self.known.feedback.is_rated
        return sizes | (self.queries.facts() if self.queries else {})

    @cached_property
    def tables(self) -> set[Table]:
        """The tables that are wanted and that this data can fill."""
        wanted = {metric.table for metric in self.plan.measured}
        possible: dict[Table, bool] = {"neighbors": "neighbors" in wanted and len(self._probes) > 0}
        if self.queries:
            has_likes = len(self.queries.asked) > 0
            possible |= {"likes": has_likes, "lists": has_likes, "ratings": bool(self.queries.is_rated.any())}
        return {name for name in wanted if possible.get(name)}

    def check_answerable(self) -> None:
        """Refuse, before any fit, data that cannot give the deciding metric."""
        plan, first = self.plan, self.plan.measured[0]
        if not self.tables & ({first.table} if plan.metric or plan.metrics else {"likes", "ratings"}):
            fix = "give other test data" if plan.split is None else "try another split or metric"
            if first.table in ("likes", "lists") and not plan.repeats and self.facts().get("repeats"):
                fix = "score repeats with --repeats"
            raise MatineeError(f"nothing to measure: {first.name} needs {NEEDS[first.table]}; {fix}")
        if first.name == "calibration" and self.column is None:
            raise MatineeError(f"nothing to measure: calibration needs {NEEDS['neighbors']}; name one with --items")

    def training_for(self, model: Model) -> Dataset:
        """Given times, a model may learn what comes next. So it gets none for a test that is not later.

        Times still serve popularity's half-life, and predicting a rating at the time when it was given.
        """
        keeps_times = self.is_later is not False or isinstance(model, Popular) or not self.tables & {"likes", "lists"}
        return self.train if keeps_times else self._timeless

    @cached_property
    def _timeless(self) -> Dataset:
        return holdout.without_times(self.train)

    def run(self, candidate: Candidate, *, is_baseline: bool = False) -> Answers:
        """Fit it, if it is settings, and note its answers."""
        if not isinstance(candidate, Model):
            return self.answers(candidate, is_baseline=is_baseline)
        data, start = self.known if is_baseline else self.training_for(candidate), time.perf_counter()
        recommender = fit_quietly(data, candidate, self.plan.repeats)
        seconds = time.perf_counter() - start
        answers = self.answers(recommender, is_baseline=is_baseline)
        ratings_decide = self.plan.measured[0].table == "ratings" and isinstance(recommender.scorer, Predictor)
        if self.queries and ratings_decide and data not in (self.train, self.known):  # They are worth a fit with times.
            answers.tables["ratings"] = self.queries.ratings(fit_quietly(self.train, candidate, False))
        return replace(answers, fit_seconds=seconds)

    def answers(self, model: Recommender | OutsideLists | MostFrequent, *, is_baseline: bool = False) -> Answers:
        tables: dict[Table, pl.DataFrame] = {}
        queries, seconds, lengths = self.queries, 0.0, None
        if queries and self.tables & {"likes", "lists"}:
            if isinstance(model, OutsideLists):
                listing, lengths = queries.with_cold_start(queries.look_up(model), self._popular)
            else:
                start = time.perf_counter()
                listing = (
                    queries.rank(model, is_baseline) if isinstance(model, Recommender) else queries.by_frequency(model)
                )
                seconds = time.perf_counter() - start
                if is_baseline and isinstance(model, Recommender):
                    self._popular = listing
            if "likes" in self.tables:
                tables["likes"] = queries.likes(listing)
            if "lists" in self.tables:
                tables["lists"] = queries.askers.with_columns(**self._traits(queries, listing))
        if isinstance(model, Recommender):
            if queries and "ratings" in self.tables:
                tables["ratings"] = queries.ratings(model)
            if "neighbors" in self.tables:
                tables["neighbors"] = self._neighbors(model)
        if not isinstance(model, Recommender) and (first := self.plan.measured[0]).table in ("ratings", "neighbors"):
            raise MatineeError(f"lists alone give no {first.name}")
        return Answers(tables, None, seconds, lengths)

    @cached_property
    def _labels(self) -> Labels:
        return Labels.of(self.known, self.column)

    def _renumbered(self, items: Ints, catalog: Catalog) -> Ints:
        """From positions in a model's catalog to those in `known`, where one past the end is any unknown item."""
        positions = self.known.items.positions(catalog.ids)
        return np.append(np.where(positions < 0, len(self.known.items), positions), -1).astype(np.int32)[items]

    def _traits(self, queries: Queries, listing: Listing) -> dict[str, Any]:
        lists = self._renumbered(listing.items[:, : self.plan.k], listing.catalog)

        def mean(values: Floats) -> pl.Series:
            return pl.Series(np.where(lists >= 0, values[lists], 0).sum(1) / np.maximum((lists >= 0).sum(1), 1))

        def calibration(block: slice) -> Floats:
            return self._labels.calibration(queries.fold.histories(queries.asked[block]), lists[block])

        counts, users = np.append(self.known.counts, 0), max(len(self.known.users), 1)
        traits = {
            "fold": pl.lit(self.number),
            "catalog": pl.lit(len(self.known.items)),
            "listed": pl.Series(lists).arr.to_list(),
            "popularity": mean(counts / users),
            "novelty": mean(np.log2((users + 1) / (counts + 1))),
        }
        for metric in self.plan.measured:
            if metric.function:
                traits[metric.name] = queries.judged(listing, metric)
            elif metric.name == "diversity":
                traits[metric.name] = pl.Series(self._labels.diversity(lists))
            elif metric.name == "calibration" and self.column:
                traits[metric.name] = pl.Series(queries.each_block(calibration), nan_to_null=True)
        return traits

    @cached_property
    def _probes(self) -> pl.DataFrame:
        """The items whose neighbors are judged: those of a fair sample that have labels."""
        if self.column is None:
            return pl.DataFrame()
        items = self.known.items
        among = np.argsort(items.hashes)[: self.plan.probes].astype(np.int32)
        if not len(probes := among[self._labels.sizes[among] > 0]):
            return pl.DataFrame()
        columns = {"position": probes, "item": items.ids.gather(probes), "chance": self._labels.chance(probes, among)}
        return pl.DataFrame(columns | {"more_popular": more_popular(self.known)[probes]})

    def _neighbors(self, recommender: Recommender) -> pl.DataFrame:
        """An item that the model does not know has no good neighbors."""
        data, k = recommender.data, self.plan.k
        own, allowed = data.items.positions(self._probes["item"]), np.ones(len(data.items), np.bool_)
        asked, good = np.flatnonzero(own >= 0), np.zeros(len(own))

        def find(block: slice) -> Ints:
            return recommender.scorer.neighbors(own[asked[block]], min(k, len(allowed)), allowed, data).items

        if len(asked):
            first, *rest = parallel.blocks(len(asked), BLOCK // 4)  # Alone, so that a model prepares itself only once.
            found = np.concatenate([find(first), *parallel.run(find, rest, "Finding neighbors")])
            probes = self._probes["position"].to_numpy()[asked]
            good[asked] = self._labels.good_neighbors(probes, self._renumbered(found, data.items))
        return self._probes.with_columns(good=pl.Series(good / k))


def fit_quietly(data: Dataset, model: Model, repeats: bool) -> Recommender:
    """What `fit` remarks on the data would be said again for every model, fold and trial."""
    with progress.listening(progress.Collector()):
        return fit(data, model, repeats=repeats)
