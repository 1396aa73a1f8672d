"""The options that `evaluate` and `tune` share."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np

from matinee.data.dataset import Dataset
from matinee.data.histories import Histories
from matinee.data.log import Log
from matinee.data.splits import Fold, Split
from matinee.errors import MatineeError, check_whole
from matinee.evaluation.candidates import FREQUENT, POPULAR
from matinee.evaluation.metrics import METRICS, Metric, MetricFunction, as_metric, length_in
from matinee.ranking.query import Query, check_share

LONGEST = 1000
CURVE = 20  # Lists are made at least this long, to show a metric against K.


@dataclass(frozen=True)
class Plan(Split):
    """How to split, and what to measure."""

    k: int = 10
    metric: str | MetricFunction | None = None  # The one that decides; "recall@20" also sets k.
    metrics: Sequence[str | MetricFunction] | None = None  # Others to measure; None is all that apply.
    like: float | None = None  # The least rating, or total of a pair, that counts as a like in the test data.
    list_column: str | None = None  # For genre precision, diversity and calibration.
    diversity: float = 0.0
    novelty: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.split == "none" and self.metric is None:
            object.__setattr__(self, "metric", "genre-precision")
        is_one = isinstance(self.metrics, str) or callable(self.metrics)
        others: list[Any] = [self.metrics] if is_one else list(self.metrics or ())
        lengths = {length_in(name) for name in (self.metric, *others) if name} - {None}
        if len(lengths) > 1:
            raise MatineeError("the metrics of one run share one k; the result's curve() gives shorter lists' figures")
        object.__setattr__(self, "k", next(iter(lengths), self.k))
        object.__setattr__(self, "metric", self.metric and _canonical(self.metric))
        object.__setattr__(self, "metrics", tuple(map(_canonical, others)) or None)
        if len({metric.name for metric in self.measured}) < len(self.measured):
            raise MatineeError("two metric functions have the same name; define each with def, under a name of its own")
        check_whole("k", self.k, 1, LONGEST)
        if self.like is not None and not (isinstance(self.like, float | Real) and np.isfinite(self.like)):
            raise MatineeError(f"like must be a rating, such as 3.5, not {self.like!r}")
        check_share("diversity", self.diversity)
        check_share("novelty", self.novelty)

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        known = [entry.name for entry in fields(cls)]
        for name in options.keys() - known:
            raise MatineeError(f'there is no option "{name}"; choose from {", ".join(known)}')
        return cls(**options)

    @cached_property
    def measured(self) -> list[Metric]:
        """In order of their claim to decide."""
        names = [self.metric, *(METRICS if self.metrics is None else self.metrics)]
        return [as_metric(name) for name in dict.fromkeys(names) if name]

    @property
    def baseline(self) -> str:
        """The label of what a model must beat to be worth shipping."""
        return FREQUENT if self.repeats and self.measured[0].table in ("likes", "lists") else POPULAR

    @property
    def depth(self) -> int:
        """After re-ranking, a longer list would start differently from the one that is served."""
        return self.k if self.diversity or self.novelty else max(self.k, CURVE)

    @property
    def probes(self) -> int | None:
        """The most items whose neighbors are judged. One costs more than a user's list does."""
        return self.sample and max(self.sample // 2, 2)

    def query(self, histories: Histories, data: Dataset, is_baseline: bool) -> Query:
        """What a model that was fitted on `data` is asked. A baseline's lists are never re-ranked."""
        allowed = data.counts == 0 if self.split == "new-arrivals" else None
        diversity, novelty = (0.0, 0.0) if is_baseline else (self.diversity, self.novelty)
        return Query(histories, self.depth, allowed, include_seen=self.repeats, diversity=diversity, novelty=novelty)

    def folds_of(self, log: Log) -> Iterator[Fold]:
        return (self.fold(log, held) for held in self.held(log))


def _canonical(metric: str | MetricFunction) -> str | MetricFunction:
    return metric if callable(metric) else as_metric(metric).name
