"""A search in plain words and small tables."""

import shlex
from collections.abc import Sequence

from matinee.evaluation import wording
from matinee.evaluation.candidates import as_text, changed
from matinee.evaluation.holdout import source_names
from matinee.evaluation.layout import Grid, Headline, Part
from matinee.evaluation.trials import TUNED, UNTUNED, Trials
from matinee.models.base import Model
from matinee.models.settings import settings_of
from matinee.words import all_of, counted

SHOWN_TRIALS = 5


def parts(result: Trials) -> list[Part]:
    found: list[Part] = [search(result), trials(result, SHOWN_TRIALS), *filter(None, [what_mattered(result)])]
    if test := result.test:
        found += [f"Test: {wording.method(test)}", wording.standings(test), *wording.notes(test, brief=True)]
    return [*found, Headline(verdict(result))]


def search(result: Trials) -> str:
    failed = sum(trial.score is None for trial in result.trials)
    ending = (f", of which {failed:,} failed" if failed else "") + (", then interrupted" if result.interrupted else "")
    tried = f"{counted(len(result.trials), 'trial')} of {result.start.name}{ending}"
    how = result.validation.describe()
    return f"{tried}; the first is the starting settings. Validation, with the test data set aside: {how}"


def _digits(result: Trials) -> int:
    return wording.digits(trial.score for trial in result.trials if trial.score)


def trials(result: Trials, most: int | None = None) -> Grid:
    digits, start, rows = _digits(result), result.trials[0].score, []
    for number, model, score, seconds, _ in result.ranked[:most]:
        lead = score - start if score and start and number > 1 else None
        figures = [
            score.text(digits) if score else "failed",
            "~ " * (not lead.is_clear) + lead.text(digits, "+") if lead else "",
        ]
        settings = [as_text(getattr(model.spelled_out(), name)) for name in result.searched]
        rows.append([str(number), *figures, *settings, wording.duration(seconds)])
    return Grid(["Trial", result.title, "Against start", *result.searched, "Time"], rows)


def effects(result: Trials) -> Grid:
    rows = [
        [name, "~ " * (not gain.is_clear) + gain.text(_digits(result), "+"), best, worst]
        for name, (best, worst, gain) in result.effects().items()
    ]
    return Grid(["Setting", "Best against worst", "Best values", "Worst values"], rows)


def what_mattered(result: Trials) -> str:
    if not (found := result.effects()):
        return ""
    if not (clear := [name for name, effect in found.items() if effect.gain.is_clear]):
        return "No setting made a clear difference in validation."
    best, worst, gain = found[clear[0]]
    said = (
        f"{clear[0]} mattered{' most' * (len(clear) > 1)}: {gain.text(_digits(result), '+')} at {best} against {worst}."
    )
    unclear = [name for name in found if name not in clear]
    return said + (f" {all_of(unclear)} made no clear difference." if unclear else "")


def settings(result: Trials) -> Grid:
    """Every setting of the model to use."""
    best, start = result.best.spelled_out(), result.start.spelled_out()
    roles = dict.fromkeys(changed(result.start), "held") | dict.fromkeys(result.searched, "searched")
    rows = [
        [name, as_text(getattr(best, name)), as_text(getattr(start, name)), roles.get(name, "default")]
        for name in settings_of(type(best))
    ]
    return Grid(["Setting", "Use", "Started at", "Was"], rows)


def fit_command(result: Trials, reading: Sequence[str] = ()) -> str:
    """The command that fits the settings to use. `reading` is the arguments that read the data."""
    sets = [word for name, value in changed(result.best).items() for word in ("--set", f"{name}={as_text(value)}")]
    reading = reading or source_names(result.data) or ["RATINGS"]
    return shlex.join(["matinee", "fit", *reading, "--model", result.best.name, *sets, "-o", "tuned.matinee"])


def verdict(result: Trials) -> str:
    def spelled(model: Model) -> str:
        return ", ".join(f"{name}={as_text(getattr(model.spelled_out(), name))}" for name in result.searched)

    winner, test, gain = result.ranked[0].model, result.test, result.change
    if winner == result.start:
        return f"No trial beat the settings that {winner.name} started with: {spelled(winner)}.{_behind(result, TUNED)}"
    found = f"The best settings found are {spelled(winner)}."
    if test is None or gain is None:
        return f"{found} They were not compared with the starting ones on test data."
    change = f"{result.title} by {wording.change(test, gain)}"
    if result.best == result.start:
        return (
            f"Keep the starting settings: {spelled(result.start)}. The best trial had {spelled(winner)}, but on "
            f"untouched test data that changes {change}, a clear loss.{_behind(result, UNTUNED)}"
        )
    judged = "a clear gain" if gain.is_clear else "which could be chance: the starting settings may do as well"
    return f"{found} On untouched test data they change {change}, {judged}.{_behind(result, TUNED)}"


def _behind(result: Trials, label: str) -> str:
    if not (test := result.test) or not (lead := test.difference(label, test.plan.baseline)):
        return ""
    is_behind = lead.is_clear and test.metric.gain(lead) < 0
    return f" Even so, they are clearly behind {wording.BASELINES[test.plan.baseline]}." * is_behind
