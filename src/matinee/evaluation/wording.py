"""Results in plain words and small tables, the same in a terminal, a notebook and a report."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from matinee.evaluation.entrants import as_text
from matinee.evaluation.estimates import FEWEST_USERS, Estimate
from matinee.evaluation.layout import Grid, Headline, Part
from matinee.evaluation.metrics import METRICS
from matinee.words import all_of, counted

if TYPE_CHECKING:
    from matinee.evaluation.results import Evaluation
    from matinee.evaluation.tuning import Tuning

BASELINE, TUNED, UNTUNED = "popular", "tuned", "untuned"
FASTER = 3  # How many times sooner a tied model must fit for that to be worth saying.
SHOWN_TRIALS = 5
AT_RANDOM = ("random", "k-fold", "leave-one-out")


def evaluation_parts(result: "Evaluation", by: Sequence[str] = (), *, brief: bool = False) -> list[Part]:
    details = [] if brief or len(result.estimates) == 1 else [all_metrics(result)]
    cuts = [sliced(result, way) for way in by]
    return [method(result), standings(result), *details, *cuts, *notes(result, brief=brief), Headline(verdict(result))]


def verdict(result: "Evaluation") -> str:
    """Which model to ship, or that the data cannot tell."""
    (best, *rest), title, found = result.ranking, result.title(result.metric), result.deciding
    leads = {name: lead for name in rest if (lead := result.difference(best, name))}
    ties = [name for name, lead in leads.items() if not lead.is_clear]
    people = counted(found[best].users, _subject(result))
    if not leads:
        return f"Only {best} was measured, so there is nothing to choose between."
    if found[best].users < FEWEST_USERS:
        return f"This data cannot tell which model to ship, with only {people} to test on."
    if best == BASELINE:
        others = f"It cannot be told apart from {all_of(ties)}." if ties else "Every other model is clearly behind."
        return f"Ship {BASELINE}: no model beats plain popularity on {title}. {others}"
    if BASELINE in ties:
        return (
            f"This data cannot tell which model to ship. The best {title} is that of {best}, but over {people} its "
            f"lead on plain popularity ({_change(result, leads[BASELINE])}) could be chance. {_safer(result)}"
        )
    opening = f"Ship {best}. Its {title} is {_relative(found[best], found[BASELINE])} plain popularity's"
    if ties:
        return f"{opening}, though {people} are too few to tell it from {all_of(ties)}.{_quicker(result, ties)}"
    return f"{opening}, and its lead {'on every other model ' * (len(leads) > 1)}is clear."


def _safer(result: "Evaluation") -> str:
    for name in result.ranking[: result.ranking.index(BASELINE)]:
        if (lead := result.difference(name, BASELINE)) and lead.is_clear:
            return f"The safer choice is {name}, whose lead is smaller but clear."
    return "Popularity is the simple choice until more data says otherwise."


def _quicker(result: "Evaluation", ties: list[str]) -> str:
    seconds = {name: answers.fit_seconds or 0.0 for name, answers in result.answers.items()}
    leader, quickest = seconds[result.ranking[0]], min(ties, key=seconds.__getitem__)
    if not seconds[quickest] or leader < max(1.0, FASTER * seconds[quickest]):
        return ""
    return f" If time matters, {quickest} fits in {_seconds(seconds[quickest])} rather than {_seconds(leader)}."


def method(result: "Evaluation") -> str:
    """What was trained on and what was tested."""
    plan, title = result.plan, result.title(result.metric)
    how = plan.describe() if plan.split else "Tested on the separate test data, less any pair that training had too."
    each = {name: round(count / result.facts["folds"]) for name, count in result.facts.items()}
    sizes = f"Training had {counted(each['training_ratings'], 'rating')} and {counted(each['items'], 'item')}"
    basis = f"{title} rests on {counted(result.deciding[result.ranking[0]].users, _subject(result))}"
    if plan.sample and each.get("users", 0) > plan.sample and _subject(result) == "user":
        basis += f", from a sample of {plan.sample:,} of the {each['users']:,} users with test ratings"
    dials = [f"{name} {value:g}" for name, value in (("diversity", plan.diversity), ("novelty", plan.novelty)) if value]
    dialed = f" All lists but popularity's were made with {all_of(dials)}." if dials else ""
    return f"{how} {sizes}; {basis}.{dialed}"


def standings(result: "Evaluation") -> Grid:
    def against(name: str, other: str) -> str:
        lead = None if name == other else result.difference(name, other)
        return "" if lead is None else "~ " * (not lead.is_clear) + _change(result, lead)

    rows = []
    for name, figure in zip(result.ranking, _figures(result, result.deciding), strict=True):
        times = map(_seconds, (result.answers[name].fit_seconds, result.answers[name].scoring_seconds or None))
        rows.append([name, figure, against(name, result.ranking[0]), against(name, BASELINE), *times])
    return Grid(["Model", result.title(result.metric), "Against best", "Against popular", "Fit", "Scoring"], rows)


def all_metrics(result: "Evaluation") -> Grid:
    rows = [[result.title(METRICS[metric]), *_figures(result, found)] for metric, found in result.estimates.items()]
    return Grid(["Metric", *result.ranking], rows)


def sliced(result: "Evaluation", by: str) -> Grid:
    rows = [
        [group, f"{next(iter(found.values())).users:,}", *_figures(result, found, result.deciding)]
        for group, found in result.sliced(by).items()
    ]
    return Grid([f"By {by}", f"{_subject(result).title()}s", *result.ranking], rows)


def notes(result: "Evaluation", *, brief: bool = False) -> list[str]:
    facts, said = result.facts, ["± is a 95% interval, and ~ marks a difference that could be chance."]
    if (chance := result.chance) is not None and (not brief or result.metric.table == "neighbors"):
        items = counted(result.estimates["genre-precision"][BASELINE].users, "item")
        items = "a sample of " * (facts["items"] > facts["folds"] * (result.plan.probes or math.inf)) + items
        said.append(f"{result.title(METRICS['genre-precision'])} is over {items}; by chance it would be {chance:.3f}.")
    if "ratings" in result.answers[BASELINE].tables and (not brief or result.metric.table == "ratings"):
        said.append(_shared_predictor(result))
    if result.metric.table == "neighbors":
        said.append(f"The similar items of {BASELINE} are those with the most alike audiences.")
    has_blend = any(model.name == "blend" for model in result.models.values())
    if has_blend and facts["timed"] and result.plan.split in AT_RANDOM and result.metric.table == "likes":
        said.append(
            "This split asks for likes from anywhere in a history, but given times, blend learns what comes next. "
            "To fit it for this task, read the log with --time-column none."
        )
    if unknown := facts.get("likes_of_unknown_items"):
        said.append(f"{unknown:,} of {facts['likes']:,} likes were of items that training lacked, and count as misses.")
    if cold := facts.get("pairs_without_history"):
        said.append(f"{cold:,} of {facts['pairs']:,} test ratings came from users with no history that a model knew.")
    return [" ".join(said), *(f"{name} could not be measured: {reason}." for name, reason in result.failures.items())]


def _shared_predictor(result: "Evaluation") -> str:
    predicted = {name: result.answers[name].tables["ratings"]["prediction"] for name in result.ranking}
    alike = [name for name, column in predicted.items() if column.equals(predicted[BASELINE])]
    return f"For {all_of(alike)}, a predicted rating is the mean plus the item's and the user's bias."


def tuning_parts(result: "Tuning") -> list[Part]:
    parts: list[Part] = [search(result), trials(result, SHOWN_TRIALS)]
    if test := result.test:
        parts += [f"Test: {method(test)}", standings(test), *notes(test, brief=True)]
    return [*parts, Headline(tuning_verdict(result))]


def search(result: "Tuning") -> str:
    failed = sum(trial.score is None for trial in result.trials)
    ending = (f", of which {failed:,} failed" if failed else "") + (", then interrupted" if result.interrupted else "")
    tried = f"{counted(len(result.trials), 'trial')} of {result.start.name}{ending}"
    return f"{tried}. Validation, with the test data set aside: {result.validation.describe()}"


def trials(result: "Tuning", most: int | None = None) -> Grid:
    digits, rows = _digits(trial.score for trial in result.trials if trial.score), []
    for number, model, score, seconds, _ in result.ranked[:most]:
        settings = [as_text(getattr(model.spelled_out(), name)) for name in result.searched]
        rows.append([str(number), score.text(digits) if score else "failed", *settings, _seconds(seconds)])
    return Grid(["Trial", result.title, *result.searched, "Time"], rows)


def tuning_verdict(result: "Tuning") -> str:
    settings = ", ".join(f"{name}={as_text(getattr(result.best.spelled_out(), name))}" for name in result.searched)
    found, test = f"The best settings found are {settings}.", result.test
    if result.best == result.start:
        return f"No trial beat the settings that {result.start.name} started with: {settings}."
    if test is None or (gain := test.difference(TUNED, UNTUNED)) is None:
        return f"{found} They were not compared with the starting ones on test data."
    change = f"On untouched test data they change {result.title} by {_change(test, gain)}"
    if not gain.is_clear:
        return f"{found} {change}, which could be chance: the starting settings may do as well."
    if test.metric.gain(gain) > 0:
        return f"{found} {change}, a clear gain."
    return f"{found} {change}, a clear loss: keep the starting settings."


def _subject(result: "Evaluation") -> str:
    return "item" if result.metric.table == "neighbors" else "user"


def _relative(estimate: Estimate, baseline: Estimate) -> str:
    if estimate.value >= 2 * baseline.value:
        return f"{estimate.value / baseline.value:.1f} times" if baseline.value else "above"
    change = estimate.value / baseline.value - 1
    return f"{abs(change):.{0 if abs(change) >= 0.1 else 1}%} {'above' if change > 0 else 'below'}"


def _digits(estimates: Iterable[Estimate]) -> int:
    largest = max(estimate.value for estimate in estimates)
    return 4 if largest < 0.02 else 3 if largest < 2 else 2


def _figures(result: "Evaluation", found: dict[str, Estimate], scale: dict[str, Estimate] | None = None) -> list[str]:
    digits = _digits((scale or found).values())
    return [found[name].text(digits) if name in found else "–" for name in result.ranking]


def _change(result: "Evaluation", difference: Estimate) -> str:
    """With another digit where the interval would otherwise all but round away."""
    digits, margin = _digits(result.deciding.values()), result.deciding[result.ranking[0]].margin or 1
    return difference.text(digits + (margin < 5 * 10**-digits), "+")


def _seconds(seconds: float | None) -> str:
    return "–" if seconds is None else f"{seconds:.{2 if seconds < 10 else 0}f} s"
