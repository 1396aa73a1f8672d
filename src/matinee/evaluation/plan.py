"""The options that `evaluate` and `tune` share."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from matinee.data.dataset import Dataset
from matinee.data.log import Log
from matinee.data.splits import Fold, Split, held_out, training_data
from matinee.errors import MatineeError, check_whole
from matinee.evaluation.metrics import METRICS, Metric, length_in, metric_named
from matinee.ranking.lists import Request

LONGEST = 1000
CURVE = 20  # Lists are made at least this long, to show a metric against K.


@dataclass(frozen=True)
class Plan(Split):
    """How to split, and what to measure."""

    k: int = 10
    metric: str | None = None  # The one that decides; "recall@20" also sets k.
    metrics: Sequence[str] | None = None  # Others to measure; None is all that apply.
    list_column: str | None = None  # For genre precision and diversity.
    diversity: float = 0.0
    novelty: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.split == "none" and self.metric is None:
            object.__setattr__(self, "metric", "genre-precision")
        others = [self.metrics] if isinstance(self.metrics, str) else list(self.metrics or ())
        lengths = {length_in(name) for name in (self.metric, *others) if name} - {None}
        if len(lengths) > 1:
            raise MatineeError("the metrics of one run share one k; the result's curve() gives shorter lists' figures")
        object.__setattr__(self, "k", next(iter(lengths), self.k))
        object.__setattr__(self, "metric", None if self.metric is None else metric_named(self.metric).name)
        object.__setattr__(self, "metrics", tuple(metric_named(name).name for name in others) or None)
        check_whole("k", self.k, 1, LONGEST)
        Request(1, np.ones(1, np.bool_), diversity=self.diversity, novelty=self.novelty)  # Refuses bad dials early.

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        known = [entry.name for entry in fields(cls)]
        for name in options.keys() - known:
            raise MatineeError(f'there is no option "{name}"; choose from {", ".join(known)}')
        return cls(**options)

    @property
    def measured(self) -> list[Metric]:
        """In order of their claim to decide."""
        names = [self.metric, *(METRICS if self.metrics is None else self.metrics)]
        return [METRICS[name] for name in dict.fromkeys(names) if name]

    @property
    def depth(self) -> int:
        """With a dial turned, a longer list would start differently from the one that is served."""
        return self.k if self.diversity or self.novelty else max(self.k, CURVE)

    @property
    def probes(self) -> int | None:
        """The most items whose neighbors are judged. One costs more than a user's list does."""
        return self.sample and max(self.sample // 2, 2)

    def request(self, train: Dataset) -> Request:
        allowed = train.counts == 0 if self.split == "new-arrivals" else np.ones(len(train.items), np.bool_)
        return Request(self.depth, allowed, diversity=self.diversity, novelty=self.novelty)

    def folds_of(self, log: Log) -> Iterator[Fold]:
        return (self.fold(log, held) for held in self.held(log))

    def fold_of_test(self, data: Dataset, test: Any, *, is_fitted: bool = False) -> Fold:
        """Test on separate data: a dataset, or anything that `matinee.read` takes."""
        if (self.split, self.holdout, self.cut) != (None, None, None):
            raise MatineeError("give either test data or a split, not both")
        rows = _on_scale_of(data, test if isinstance(test, Dataset) else read_like(data, test))
        if is_fitted:
            return held_out(data, None, rows, self.sample)
        return held_out(training_data(data.log, rows), data.unmerged, rows, self.sample)


def read_like(data: Dataset, test: Any, **options: Any) -> Dataset:
    """Read test data to mean what the training data does: on their own, a few stars could pass for counts."""
    from matinee.data.reading import read

    feedback = data.feedback
    options = {"weight": feedback.weights} | options
    meaning: dict[str, Any] = {"feedback": None if feedback.kind == "pairs" else feedback.kind, "scale": feedback.scale}
    try:
        found = read(test, **(meaning | options))
    except MatineeError:
        with suppress(MatineeError):  # A bare list of pairs lacks the values, and stands for likes.
            if (pairs := read(test, **options)).feedback.kind == "pairs":
                return pairs
        raise
    if not found.feedback.kind == feedback.kind == "stars":
        return found
    return replace(found, histories=replace(found.histories, feedback=feedback))


def _on_scale_of(data: Dataset, test: Dataset) -> Log:
    """The test rows, unfiltered. A like is what it is in training, whatever range the test ratings happen to span."""
    log, scale = test.log, data.feedback
    if not (scale.is_rated and log.feedback.is_rated) or log.ratings is None:
        return log
    outside = log.ratings[(log.ratings < scale.floor) | (log.ratings > scale.high)]
    if len(outside):
        span = f"{scale.low:g} to {scale.high:g}"
        raise MatineeError(f"the test rating {outside[0]:g} is outside the training scale, {span}; use the same scale")
    return replace(log, feedback=scale)
