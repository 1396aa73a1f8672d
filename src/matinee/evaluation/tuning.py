"""Choosing settings on validation data, and reporting on test data that the search never saw."""

import itertools
import math
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

from matinee import progress
from matinee.data.dataset import Dataset
from matinee.data.log import Log
from matinee.errors import MatineeError, check_whole
from matinee.evaluation import holdout, layout
from matinee.evaluation.candidates import changed
from matinee.evaluation.comparison import Evaluation, compare, reason
from matinee.evaluation.estimates import Estimate
from matinee.evaluation.evaluator import Answers, Evaluator, fit_quietly
from matinee.evaluation.plan import Plan
from matinee.evaluation.search import Grid, Search, grid_axes, over_grid, over_ranges, searchable
from matinee.evaluation.trials import TUNED, UNTUNED, Trial, Trials
from matinee.evaluation.wording import tuning as wording
from matinee.kernels import parallel
from matinee.models.base import Model, as_model
from matinee.models.registry import DEFAULT
from matinee.recommender import Recommender, fit

TRIALS = 30
REPEATS = 50  # So many proposals in a row that were tried before mean that there is nothing new left.


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(Trials):
    """The result of `matinee.tune`."""

    test: Evaluation | None = None

    @property
    def verdict(self) -> str:
        return wording.verdict(self)

    def refit(self) -> Recommender:
        """Fit `best` on all of the data that `tune` was given as `data`."""
        return fit(self.data, self.best)

    def __repr__(self) -> str:
        return layout.as_text(wording.parts(self))

    def _repr_html_(self) -> str:
        return layout.as_html(wording.parts(self))


def tune(
    data: Dataset,
    model: Model | str = DEFAULT,
    *,
    trials: int | None = None,
    seconds: float | None = None,
    grid: Grid | None = None,
    fixed: Iterable[str] | str = (),
    test: Any = None,
    **options: Any,
) -> Tuning:
    """Search a model's settings for the best `metric`: over the ranges that they declare, or over a `grid`.

    The first trial is `model` as given. The search stops after `trials` (30, or the whole grid) or `seconds`; Ctrl-C
    stops it too, and keeps the best so far. Settings that differ from their defaults, or are named in `fixed`, stay as
    they are. Options are as for `evaluate`.
    """
    if not isinstance(data, Dataset):
        raise MatineeError(f"tune takes the result of matinee.read(...), not a {type(data).__name__}")
    plan, start = Plan.of(options), as_model(model)
    metric = plan.measured[0].function or plan.measured[0].name
    plan = replace(plan, metric=metric)
    if trials is not None:
        check_whole("trials", trials, 1)
    if seconds is not None and not (isinstance(seconds, float | Real) and seconds > 0):
        raise MatineeError(f"seconds must be a number above 0, not {seconds!r}")
    if grid:
        axes = grid_axes(start, grid)
        searched, search = list(axes), over_grid(start, axes)
        size = math.prod(map(len, axes.values())) + any(getattr(start, name) not in axes[name] for name in axes)
        trials = min(trials or size, size)
    else:
        held = [fixed] if isinstance(fixed, str) else fixed
        free = searchable(start, {*changed(start), *(name.replace("-", "_") for name in held)})
        searched, search = [setting.name for setting in free], over_ranges(start, free, plan.seed)
        trials = trials or (None if seconds else TRIALS)

    test = test if test is None or isinstance(test, Dataset) else holdout.read_like(data, test)
    evaluator, rows = _set_test_aside(plan, data, test)
    evaluator.check_answerable()
    # Validation asks what the test asks.
    split = plan.split or evaluator.plan.split or ("random" if evaluator.is_later is False else None)
    validation = replace(plan, split=split, cut=None, metrics=[metric]).settled(rows)
    done, interrupted = _search(Validator(validation, rows), search, trials, seconds)
    result = Tuning(data, start, searched, validation, done, interrupted)
    if result.ranked[0].score is None:
        raise MatineeError(f"every trial failed: {done[0].error}")
    with suppress(KeyboardInterrupt):
        models = {TUNED: result.best} | ({} if result.best == start else {UNTUNED: start})
        return replace(result, test=compare([evaluator], models, data, test))
    return replace(result, interrupted=True)


def _set_test_aside(plan: Plan, data: Dataset, test: Dataset | None) -> tuple[Evaluator, Log]:
    """The final test, and the rows that are left to choose on."""
    log = data.log
    if test is not None:
        return Evaluator.of_test(plan, data, test), log
    if plan.split == "none":
        raise MatineeError("tuning needs data to validate on; choose a split other than none")
    plan = plan.settled(log)
    outer = replace(plan, split="random", holdout=1 / plan.folds) if plan.split == "k-fold" else plan
    held = next(outer.held(log))
    return Evaluator.of_split(outer, outer.fold(log, held)), log.select(~held)


class Validator:
    """Scores settings. Folds and queries are prepared once, and a model may start from the last one's work."""

    def __init__(self, plan: Plan, log: Log) -> None:
        self.metric, self.k = plan.measured[0], plan.k
        self.evaluators = [Evaluator.of_split(plan, fold, number) for number, fold in enumerate(plan.folds_of(log))]
        self.latest: dict[Evaluator, Recommender] = {}
        for evaluator in self.evaluators:
            evaluator.check_answerable()

    def score(self, model: Model) -> Estimate:
        answers = Answers.pooled([evaluator.answers(self._fitted(evaluator, model)) for evaluator in self.evaluators])
        if (estimate := self.metric.estimate(answers.tables.get(self.metric.table), self.k)) is None:
            raise MatineeError(f"{model.name} gives no {self.metric.name} on this data; choose another metric")
        return estimate

    def _fitted(self, evaluator: Evaluator, model: Model) -> Recommender:
        """Only the scorer depends on the settings, so the rest of a recommender is fitted once."""
        data = evaluator.training_for(model)
        if (earlier := self.latest.pop(evaluator, None)) is None:
            self.latest[evaluator] = fit_quietly(data, model, evaluator.plan.repeats)
            return self.latest[evaluator]
        with progress.listening(progress.Collector()), parallel.serial_blas():
            if scorer := model.refit(data.trusted, earlier.model, earlier.scorer):
                self.latest[evaluator] = earlier
                return replace(earlier, model=model, scorer=scorer)
            earlier = replace(earlier, scorer=earlier.popularity)  # Make room first.
            self.latest[evaluator] = replace(earlier, model=model, scorer=model.fit(data.trusted))
        return self.latest[evaluator]


def _search(validator: Validator, search: Search, most: int | None, seconds: float | None) -> tuple[list[Trial], bool]:
    """The trials, and whether Ctrl-C ended them. A proposal that was tried before is answered from memory."""
    done: dict[Model, Trial] = {}
    deadline, model = time.monotonic() + (seconds or math.inf), next(search)

    def gain(trial: Trial) -> float | None:
        return validator.metric.gain(trial.score) if trial.score else None

    try:
        for number in progress.track(itertools.islice(itertools.count(1), most), "Tuning", most):
            done[model] = _try(validator, model, number)
            for _ in range(REPEATS):
                if (model := search.send(gain(done[model]))) not in done:
                    break
            if model in done or time.monotonic() > deadline:
                break
    except StopIteration:
        pass
    except KeyboardInterrupt:
        if not any(trial.score for trial in done.values()):
            raise
        progress.note("Stopped searching. Testing the best settings so far; Ctrl-C again skips that.")
        return list(done.values()), True
    return list(done.values()), False


def _try(validator: Validator, model: Model, number: int) -> Trial:
    start = time.perf_counter()
    try:
        return Trial(number, model, validator.score(model), time.perf_counter() - start)
    except (MatineeError, MemoryError) as error:
        return Trial(number, model, None, time.perf_counter() - start, reason(error))
