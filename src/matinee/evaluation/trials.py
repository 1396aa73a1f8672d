"""What a search found: its trials, the settings to use, and how much each setting mattered."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from matinee.data.dataset import Dataset
from matinee.evaluation.candidates import as_text
from matinee.evaluation.estimates import Estimate
from matinee.evaluation.metrics import Metric
from matinee.evaluation.plan import Plan
from matinee.evaluation.results import Results
from matinee.models.base import Model

TUNED, UNTUNED = "tuned", "untuned"
LEVELS = 4  # A number with more values than this is judged by its lower, middle and upper third.


class Trial(NamedTuple):
    number: int
    model: Model
    score: Estimate | None
    seconds: float
    error: str | None = None


class Effect(NamedTuple):
    """How much better the trials with a setting's `best` values did, on average, than those with its `worst`."""

    best: str
    worst: str
    gain: Estimate


@dataclass(frozen=True, eq=False, repr=False)
class Trials:
    """The first trial is always the starting settings."""

    data: Dataset
    start: Model
    searched: list[str]
    validation: Plan
    trials: list[Trial]
    interrupted: bool
    test: Results | None = None  # The best trial and the starting settings; None if that was interrupted too.

    @property
    def metric(self) -> Metric:
        return self.validation.measured[0]

    @property
    def title(self) -> str:
        return self.metric.title.format(k=self.validation.k)

    @property
    def ranked(self) -> list[Trial]:
        """The trials, best first. A tie goes to the earlier."""
        return sorted(self.trials, key=lambda trial: -self.metric.gain(trial.score) if trial.score else math.inf)

    @property
    def change(self) -> Estimate | None:
        """The best trial's figure on test data less that of the starting settings, if they differ and both have one."""
        return self.test.difference(TUNED, UNTUNED) if self.test and UNTUNED in self.test.answers else None

    @property
    def best(self) -> Model:
        """The settings to use: the best on validation data, unless the test shows the starting ones clearly better."""
        is_loss = self.change is not None and self.change.is_clear and self.metric.gain(self.change) < 0
        return self.start if is_loss else self.ranked[0].model

    def effects(self) -> dict[str, Effect]:
        """By searched setting, the largest first. Other settings vary between the trials, and are averaged over."""
        trials = [trial for trial in self.trials if trial.score]
        values = {name: [getattr(trial.model.spelled_out(), name) for trial in trials] for name in self.searched}
        # Off a grid, the start's value of one setting would take the credit for its values of the others.
        skip = len(values) > 1 and any(column[0] not in column[1:] for column in values.values())
        found = {}
        for name, column in values.items():
            groups: dict[str, list[Estimate]] = {}
            for level, trial in zip(_levels(column[skip:]), trials[skip:], strict=True):
                groups.setdefault(level, []).extend(filter(None, [trial.score]))
            means = {level: Estimate.mean(scores) for level, scores in groups.items()}
            if len(means) > 1:
                worst, *_, best = sorted(means, key=lambda level: self.metric.gain(means[level]))
                found[name] = Effect(best, worst, means[best] - means[worst])
        return dict(sorted(found.items(), key=lambda pair: -abs(pair[1].gain.value)))

    def to_frame(self) -> pl.DataFrame:
        """A row for each trial, in order, with its settings and validation figure."""
        columns: dict[str, Any] = {"trial": [trial.number for trial in self.trials]}
        for name in self.searched:
            values = [getattr(trial.model.spelled_out(), name) for trial in self.trials]
            has_words = any(isinstance(value, str) for value in values)
            columns[name] = pl.Series(list(map(as_text, values)) if has_words else values, strict=False)
        figures = [
            (score.value, *score.bounds(self.metric.least, self.metric.most), seconds, None)
            if score
            else (None,) * 3 + (seconds, error)
            for _, _, score, seconds, error in self.trials
        ]
        schema = dict.fromkeys(["value", "low", "high", "seconds"], pl.Float64) | {"error": pl.String}
        return pl.DataFrame(columns).hstack(pl.DataFrame(figures, schema, orient="row"))


def _levels(values: list[Any]) -> list[str]:
    """A name for each value, shared by those that are judged together."""
    names = {value: as_text(value) for value in values}
    numbers = sorted(value for value in names if type(value) in (int, float))
    if len(numbers) > LEVELS:
        for third in np.array_split(numbers, 3):
            names |= dict.fromkeys(third.tolist(), " to ".join(dict.fromkeys(map(as_text, third[[0, -1]]))))
    return [names[value] for value in values]
