"""Which settings to try next. A search is a generator of models, and is sent each one's score (more is better)."""

import itertools
from collections.abc import Generator, Iterable, Mapping
from typing import Any

from matinee.errors import MatineeError
from matinee.models.base import Model
from matinee.models.settings import Range, Setting, settings_of

Search = Generator[Model, float | None, None]
Grid = Mapping[str, Iterable[Any] | Any]
RANDOM_TRIALS = 8  # Drawn before the sampler starts to favor what did well.


def grid_axes(start: Model, grid: Grid) -> dict[str, list[Any]]:
    """The grid's values, checked and in their declared types."""
    axes = {}
    for key, given in grid.items():
        name = key.replace("-", "_")
        values = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        axes[name] = list(dict.fromkeys(getattr(start.with_settings({name: value}), name) for value in values))
        if not axes[name]:
            raise MatineeError(f"the grid has no value for {name}")
    return axes


def over_grid(start: Model, axes: dict[str, list[Any]]) -> Search:
    """The starting settings, then every combination.

    Whole numbers change fastest and fall, as a model can often be cut down but not grown.
    """
    counts = [name for name, values in axes.items() if all(type(value) is int for value in values)]
    ordered = {name: values for name, values in axes.items() if name not in counts}
    ordered |= {name: sorted(axes[name], reverse=True) for name in counts}
    yield start
    for values in itertools.product(*ordered.values()):
        yield start.with_settings(dict(zip(ordered, values, strict=True)))


def searchable(start: Model, fixed: Iterable[str]) -> list[Setting]:
    declared = settings_of(type(start))
    start.with_settings({name: getattr(start, name, None) for name in fixed})  # Refuses an unknown name.
    free = [setting for name, setting in declared.items() if setting.search is not None and name not in fixed]
    if not free:
        fix = f"give a grid over {', '.join(declared)}" if declared else "choose another model"
        raise MatineeError(f"{start.name} has no setting left to search; {fix}")
    return free


def over_ranges(start: Model, settings: list[Setting], seed: int) -> Search:
    """The starting settings, and then those that Optuna's tree-structured Parzen estimator proposes."""
    import optuna

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    optuna.logging.set_verbosity(verbosity)
    scores = [(yield start)]
    while True:
        trial = study.ask()
        score = yield start.with_settings({setting.name: _suggest(trial, setting) for setting in settings})
        scores.append(score)
        # Told as the worst so far, a failure steers the search away; as a failed trial it would be ignored.
        study.tell(trial, min((one for one in scores if one is not None), default=0.0) if score is None else score)


def _suggest(trial: Any, setting: Setting) -> Any:
    span = setting.search
    if not isinstance(span, Range):
        return trial.suggest_categorical(setting.name, span)
    if setting.number is int:
        return trial.suggest_int(setting.name, round(span.low), round(span.high), log=span.log)
    value = float(f"{trial.suggest_float(setting.name, span.low, span.high, log=span.log):.3g}")  # Fit to be retyped.
    return min(max(value, span.low), span.high)
