"""What a comparison found. Figures are worked out from the kept answers when they are first asked for."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from matinee.data.catalog import Catalog
from matinee.errors import MatineeError
from matinee.evaluation import slices
from matinee.evaluation.candidates import POPULAR
from matinee.evaluation.estimates import Estimate
from matinee.evaluation.evaluator import Answers
from matinee.evaluation.metrics import Metric, MetricFunction, as_metric, length_in
from matinee.evaluation.plan import Plan
from matinee.models.base import Model


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """The figures of a comparison. Models go by their labels."""

    plan: Plan
    models: dict[str, Model]  # The settings of those that have any.
    answers: dict[str, Answers]
    failures: dict[str, str]  # Why each model without answers has none.
    facts: dict[str, int]  # Counts, summed over folds.
    catalog: Catalog
    list_column: str | None
    is_later: bool | None  # Whether the test followed the training in time; None if there were no times to tell by.
    fitted_with_times: list[str]  # Of the models that came fitted.
    sources: list[str]  # The names of the training data, and of any separate test data.
    test_sources: list[str]

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        """Those that could be measured, by name."""
        return {metric.name: metric for metric in self.plan.measured if metric.name in self.estimates}

    @cached_property
    def estimates(self) -> dict[str, dict[str, Estimate]]:
        """By metric and then by model, wherever the figure is defined. The deciding metric comes first."""
        found = {
            metric.name: {
                name: estimate
                for name, answers in self.answers.items()
                if (estimate := metric.estimate(answers.tables.get(metric.table), self.plan.k))
            }
            for metric in self.plan.measured
        }
        return {name: by_model for name, by_model in found.items() if by_model}

    @property
    def metric(self) -> Metric:
        """The metric that decides."""
        return next(iter(self.metrics.values()))

    @property
    def deciding(self) -> dict[str, Estimate]:
        """That metric, by model."""
        return self.estimates[self.metric.name]

    @cached_property
    def ranking(self) -> list[str]:
        """The models that were measured, best first. An exact tie goes to the baseline."""
        metric, found = self.metric, self.deciding
        return sorted(self.answers, key=lambda name: -metric.gain(found[name]) if name in found else float("inf"))

    @property
    def best(self) -> Model:
        """The leader's settings, ready for `matinee.fit`. `verdict` says whether its lead is clear."""
        if (leader := self.ranking[0]) not in self.models:
            raise MatineeError(f"the leader, {leader}, is not a model to fit; choose from .models by .ranking")
        return self.models[leader]

    @property
    def over_chance(self) -> Estimate | None:
        """The leader's figure less that of knowing nothing, for a metric that has one."""
        leader = self.deciding[self.ranking[0]]
        if self.metric.table == "neighbors":
            rows = self.answers[POPULAR].tables["neighbors"]
            return leader - Estimate.per_user(rows["chance"].to_numpy(), rows["user"].to_numpy())
        if self.metric.name == "auc":
            return Estimate(leader.value - 0.5, leader.influence)
        return leader if self.metric.table == "likes" else None

    @cached_property
    def chance(self) -> float | None:
        """The genre precision of neighbors drawn at random."""
        rows = self.answers[POPULAR].tables.get("neighbors")
        return None if rows is None else float(rows["chance"].to_numpy().mean())

    def title(self, metric: Metric) -> str:
        if metric.table == "neighbors" and not str(self.list_column).lower().startswith("genre"):
            return f"Precision by {self.list_column}"
        return metric.title.format(k=self.plan.k)

    def difference(self, model: str, other: str, metric: str | MetricFunction | None = None) -> Estimate | None:
        """One model's figure less another's, paired user by user."""
        labels = [*self.answers, *self.failures]
        for name in {model, other} - set(labels):
            raise MatineeError(f'there is no model "{name}" in this comparison; it has {", ".join(labels)}')
        found = self.estimates[self._measured(metric).name]
        return found[model] - found[other] if model in found and other in found else None

    def to_frame(self) -> pl.DataFrame:
        """A row for each model, best first, with every figure and the ends of its interval."""
        rows = []
        for name in [*self.ranking, *self.failures]:
            row: dict[str, Any] = {"model": name}
            for metric, found in self.estimates.items():
                limits = self.metrics[metric].least, self.metrics[metric].most
                row |= _spelled(metric.replace("-", "_"), found.get(name), *limits)
            if self.chance is not None:
                row["genre_chance"] = self.chance
            row |= _spelled("vs_best", self.difference(name, self.ranking[0]))
            row |= self._against_baselines(name, self.metric)
            answers = self.answers.get(name)
            times = {
                "fit_seconds": answers and answers.fit_seconds,
                "scoring_seconds": answers and answers.scoring_seconds,
            }
            rows.append(row | times | {"error": self.failures.get(name)})
        return pl.DataFrame(rows, dict.fromkeys(rows[0], pl.Float64) | {"model": pl.String, "error": pl.String})

    def comparisons(self) -> pl.DataFrame:
        """A row for each metric and model, with its paired differences from that metric's best and from popularity."""
        rows = []
        for metric, found in zip(self.metrics.values(), self.estimates.values(), strict=True):
            best = max(found.values(), key=metric.gain)
            for name in filter(found.__contains__, self.ranking):
                row = {"metric": metric.name, "model": name} | _figure(found[name], metric)
                row |= _spelled("vs_best", found[name] - best)
                rows.append(row | self._against_baselines(name, metric))
        return pl.DataFrame(rows, infer_schema_length=None)

    def _against_baselines(self, name: str, metric: Metric) -> dict[str, float | None]:
        return {
            column: value
            for baseline in (POPULAR, self.plan.baseline)
            for column, value in _spelled(f"vs_{baseline}", self.difference(name, baseline, metric.name)).items()
        }

    def sliced(self, by: str, metric: str | MetricFunction | None = None) -> dict[str, dict[str, Estimate]]:
        """As `slices`, by slice and then by model."""
        chosen = self._measured(metric)
        slices.check(by, self.catalog, chosen)
        groups = slices.slices_of(self.answers[POPULAR].tables[chosen.table], by, self.catalog)
        tables = {name: self.answers[name].tables[chosen.table] for name in self._having(chosen)}
        found = {
            group: {
                name: one for name, rows in tables.items() if (one := chosen.estimate(rows.filter(kept), self.plan.k))
            }
            for group, kept in groups.items()
        }
        return {group: by_model for group, by_model in found.items() if by_model}

    def slices(self, by: str, metric: str | MetricFunction | None = None) -> pl.DataFrame:
        """A metric by "history" length, item "popularity", "decade", a catalog column or a condition."""
        rows = [
            {"slice": group, "model": name} | _figure(estimate, self._measured(metric))
            for group, found in self.sliced(by, metric).items()
            for name, estimate in found.items()
        ]
        return pl.DataFrame(rows, {"slice": pl.String, "model": pl.String} | FIGURE)

    def curve(self, metric: str | MetricFunction | None = None) -> pl.DataFrame:
        """A ranking metric for lists of every length `k`, up to 20 or the length that was asked for."""
        if (chosen := self._measured(metric)).table != "likes":
            raise MatineeError(f"{chosen.name} has no curve; choose a ranking metric such as ndcg")
        rows = [
            {"model": name, "k": k} | _figure(estimate, chosen)
            for name in self._having(chosen)
            for k in range(1, self._depth(name) + 1)
            if (estimate := chosen.estimate(self.answers[name].tables["likes"], k))
        ]
        return pl.DataFrame(rows, {"model": pl.String, "k": pl.Int64} | FIGURE)

    def _having(self, metric: Metric) -> list[str]:
        return [name for name in self.ranking if name in self.estimates[metric.name]]

    def _depth(self, name: str) -> int:
        lengths = self.answers[name].lengths
        return self.plan.depth if lengths is None else max(int(lengths.max()), self.plan.k)

    def _measured(self, metric: str | MetricFunction | None) -> Metric:
        chosen = self.metric if metric is None else self.metrics.get(str(metric)) or as_metric(metric)
        if chosen.name not in self.estimates:
            raise MatineeError(f"{chosen.name} was not measured; choose from {', '.join(self.estimates)}")
        if metric and length_in(metric) not in (None, self.plan.k):
            raise MatineeError(f"{metric} was not measured, as k was {self.plan.k}; evaluate again with that metric")
        return chosen


FIGURE = {"value": pl.Float64, "low": pl.Float64, "high": pl.Float64, "users": pl.Int64}


def _figure(estimate: Estimate, metric: Metric) -> dict[str, Any]:
    return dict(zip(FIGURE, (estimate.value, *estimate.bounds(metric.least, metric.most), estimate.users), strict=True))


def _spelled(name: str, estimate: Estimate | None, *limits: float) -> dict[str, float | None]:
    values = (estimate.value, *estimate.bounds(*limits)) if estimate else (None, None, None)
    return dict(zip((name, f"{name}_low", f"{name}_high"), values, strict=True))
