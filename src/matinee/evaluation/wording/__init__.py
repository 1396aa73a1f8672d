"""A comparison in plain words and small tables, the same in a terminal, a notebook and a report."""

import math
from collections.abc import Iterable, Sequence

from matinee.evaluation.candidates import FREQUENT, POPULAR
from matinee.evaluation.estimates import FEWEST_USERS, Estimate
from matinee.evaluation.layout import Grid, Headline, Part
from matinee.evaluation.results import Results
from matinee.words import all_of, counted, listed

FASTER = 3  # How many times sooner a tied model must fit for that to be worth saying.
BASELINES = {POPULAR: "plain popularity", FREQUENT: "each user's most frequent items"}
# By the table of the deciding metric: others on which the verdict mentions a model that is clearly ahead of the leader.
SECOND_OPINIONS = {
    "likes": {"weighted-recall": "which popularity cannot win", "calibration": "which is about each user's own mix"},
    "lists": {"ndcg": "which is about finding likes"},
}


def evaluation_parts(result: Results, by: Sequence[str] = (), *, brief: bool = False) -> list[Part]:
    details = [] if brief or len(result.estimates) == 1 else [all_metrics(result)]
    cuts = [sliced(result, way) for way in by]
    return [method(result), standings(result), *details, *cuts, *notes(result, brief=brief), Headline(verdict(result))]


def verdict(result: Results) -> str:
    """Which model to ship, or that the data cannot tell."""
    (best, *rest), title, found = result.ranking, result.title(result.metric), result.deciding
    leads = {name: lead for name in rest if (lead := result.difference(best, name))}
    ties = [name for name, lead in leads.items() if not lead.is_clear]
    people, baseline = counted(found[best].users, _subject(result)), result.plan.baseline
    if not any(one.value for one in found.values()):
        return f"This data cannot tell which model to ship. Every model's {title} is 0."
    if not leads:
        return f"Only {best} was measured, so there is nothing to choose between."
    if found[best].users < FEWEST_USERS:
        return f"This data cannot tell which model to ship, with only {people} to test on."
    if (edge := result.over_chance) and not (edge.is_clear and edge.value > 0):
        chance = found[best].value - edge.value
        return (
            f"This data shows no model worth shipping. The best {title}, {found[best].text(digits(found.values()))} "
            f"for {best}, is not clearly above {f'the {chance:.3f} of chance' if chance else 0}."
        )
    if best == baseline:
        others = f"It cannot be told apart from {all_of(ties)}." if ties else "Every other model is clearly behind."
        said = f"Ship {best}: no model beats {BASELINES[best]} on {title}. {others}"
    elif baseline in ties:
        said = (
            f"This data cannot tell which model to ship. The best {title} is that of {best}, but over {people} its "
            f"lead on {BASELINES[baseline]} ({change(result, leads[baseline])}) could be chance. {_safer(result)}"
        )
    else:
        theirs = "plain popularity's" if baseline == POPULAR else f"that of {BASELINES[baseline]}"
        said = f"Ship {best}. Its {title} is {_relative(found[best], found[baseline])} {theirs}"
        if ties:
            said += f", though {people} are too few to tell it from {all_of(ties)}.{_quicker(result, ties)}"
        else:
            said += f", and its lead {'on every other model ' * (len(leads) > 1)}is clear."
    return " ".join([said, *_second_opinions(result)])


def _second_opinions(result: Results) -> list[str]:
    best, said = result.ranking[0], []
    for name, meaning in SECOND_OPINIONS.get(result.metric.table, {}).items():
        if best in (found := result.estimates.get(name, {})):
            metric, places = result.metrics[name], digits(found.values())
            leads = {model: one - found[best] for model, one in found.items()}
            if ahead := [model for model, lead in leads.items() if lead.is_clear and metric.gain(lead) > 0]:
                other = max(ahead, key=lambda model: metric.gain(found[model]))
                figures = f"{found[other].value:.{places}f} against {found[best].value:.{places}f}"
                said.append(f"On {result.title(metric)}, {meaning}, {other} is clearly better than {best}: {figures}.")
    return said


def _safer(result: Results) -> str:
    baseline = result.plan.baseline
    for name in result.ranking[: result.ranking.index(baseline)]:
        if (lead := result.difference(name, baseline)) and lead.is_clear:
            return f"The safer choice is {name}, whose lead is smaller but clear."
    simple = "Popularity" if baseline == POPULAR else "That baseline"
    return f"{simple} is the simple choice until more data says otherwise."


def _quicker(result: Results, ties: list[str]) -> str:
    seconds = {name: answers.fit_seconds or 0.0 for name, answers in result.answers.items()}
    leader, quickest = seconds[result.ranking[0]], min(ties, key=seconds.__getitem__)
    if not seconds[quickest] or leader < max(1.0, FASTER * seconds[quickest]):
        return ""
    return f" If time matters, {quickest} fits in {duration(seconds[quickest])} rather than {duration(leader)}."


def method(result: Results) -> str:
    """What was trained on and what was tested."""
    plan, title = result.plan, result.title(result.metric)
    left_out = "" if plan.repeats else ", less any pair that a model was trained on"
    how = plan.describe() if plan.split else f"Tested on the separate test data{left_out}."
    if plan.like is not None:
        how += f" A like is {plan.like:g} or more."
    each = {name: round(count / result.facts["folds"]) for name, count in result.facts.items()}
    sizes = f"Training had {counted(each['training_ratings'], pair(result))} and {counted(each['items'], 'item')}"
    basis = f"{title} rests on {counted(result.deciding[result.ranking[0]].users, _subject(result))}"
    if plan.sample and each.get("users", 0) > plan.sample and _subject(result) == "user":
        basis += f", from a sample of {plan.sample:,} of the {each['users']:,} users in the test data"
    reranking = [
        f"{name} {value:g}" for name, value in (("diversity", plan.diversity), ("novelty", plan.novelty)) if value
    ]
    reranked = f" Models' lists, but not a baseline's, were made with {all_of(reranking)}." if reranking else ""
    return f"{how} {sizes}; {basis}.{reranked}"


def standings(result: Results) -> Grid:
    def against(name: str, other: str) -> str:
        lead = None if name == other else result.difference(name, other)
        return "" if lead is None else "~ " * (not lead.is_clear) + change(result, lead)

    rows = []
    for name, figure in zip(result.ranking, _figures(result, result.deciding), strict=True):
        times = map(duration, (result.answers[name].fit_seconds, result.answers[name].scoring_seconds or None))
        rows.append([name, figure, against(name, result.ranking[0]), against(name, result.plan.baseline), *times])
    header = ["Model", result.title(result.metric), "Against best", f"Against {result.plan.baseline}", "Fit", "Scoring"]
    return Grid(header, rows)


def all_metrics(result: Results) -> Grid:
    rows = [
        [result.title(result.metrics[metric]), *_figures(result, found)] for metric, found in result.estimates.items()
    ]
    return Grid(["Metric", *result.ranking], rows)


def sliced(result: Results, by: str) -> Grid:
    rows = [
        [group, f"{next(iter(found.values())).users:,}", *_figures(result, found, result.deciding)]
        for group, found in result.sliced(by).items()
    ]
    return Grid([f"By {by}", f"{_subject(result).title()}s", *result.ranking], rows)


def notes(result: Results, *, brief: bool = False) -> list[str]:
    facts, said = result.facts, ["± is a 95% interval, and ~ marks a difference that could be chance."]
    if (chance := result.chance) is not None and (not brief or result.metric.table == "neighbors"):
        items = counted(result.estimates["genre-precision"][POPULAR].users, "item")
        items = "a sample of " * (facts["items"] > facts["folds"] * (result.plan.probes or math.inf)) + items
        title = result.title(result.metrics["genre-precision"])
        said.append(f"{title} is over {items}; by chance it would be {chance:.3f}.")
    if "ratings" in result.answers[POPULAR].tables and (not brief or result.metric.table == "ratings"):
        said.append(_shared_predictor(result))
    if result.metric.table == "neighbors":
        said.append(f"The similar items of {POPULAR} are those with the most alike audiences.")
    if unknown := facts.get("likes_of_unknown_items"):
        said.append(f"{unknown:,} of {facts['likes']:,} likes were of items that training lacked, and count as misses.")
    if cold := facts.get("pairs_without_history"):
        said.append(
            f"{cold:,} of {facts['pairs']:,} test {pair(result)}s came from users with no history that a model knew."
        )
    failures = [f"{name} could not be measured: {reason}." for name, reason in result.failures.items()]
    return [" ".join(said), *filter(None, [_timing(result), _repeats(result)]), *_short_lists(result), *failures]


def _timing(result: Results) -> str:
    if not result.facts["timed"] or result.is_later or result.metric.table not in ("likes", "lists"):
        return ""
    if result.is_later is None:
        return (
            "The test data has no times, and is taken to be what came next. If it was drawn at random, read the "
            "training data with --time-column none."
        )
    said = (
        "The test is not later than the training, so it asks for likes from anywhere in a history, not what comes next."
    )
    if any(answers.fit_seconds for name, answers in result.answers.items() if name != POPULAR):
        said += " Models were fitted for that, as with --time-column none."
    if timed := [name for name in result.fitted_with_times if name != POPULAR]:
        said += f" What came fitted with times ({all_of(timed)}) may look worse than it is: test on later data."
    return said


def _repeats(result: Results) -> str:
    share = f"{result.facts.get('repeats', 0):,} of {counted(result.facts.get('test_rows', 0), 'test row')}"
    if result.plan.repeats:
        return f"Repeats count, and lists may hold seen items: {share} repeat an item that the user had in training."
    if not result.facts.get("repeats"):
        return ""
    return f"{share} repeat an item that the user had in training, and were left out. To score them, use --repeats."


def _short_lists(result: Results) -> list[str]:
    said, k = [], result.plan.k
    for name, answers in result.answers.items():
        if (lengths := answers.lengths) is not None and (short := int((lengths < k).sum())):
            said.append(
                f"Of {counted(len(lengths), 'test user')}, {name} has no list for {(lengths == 0).sum():,}, and one of "
                f"fewer than {k} {'' if result.plan.repeats else 'unseen '}items for {short - (lengths == 0).sum():,}. "
                "Empty places count as misses."
            )
    return said


def _shared_predictor(result: Results) -> str:
    tables = {name: result.answers[name].tables for name in result.ranking}
    predicted = {name: found["ratings"]["prediction"] for name, found in tables.items() if "ratings" in found}
    alike = [name for name, column in predicted.items() if column.equals(predicted[POPULAR])]
    return f"For {all_of(alike)}, a predicted rating is the mean plus the item's and the user's bias."


def data_named(result: Results) -> str:
    """Such as "ratings.csv, tested on later.csv"."""
    names = listed(result.sources, 3) or "the data"
    is_separate = result.test_sources not in ([], result.sources)
    return f"{names}, tested on {listed(result.test_sources, 3)}" if is_separate else names


def pair(result: Results) -> str:
    """A purchase is no rating."""
    return "rating" if result.facts["rated"] else "pair"


def _subject(result: Results) -> str:
    return "item" if result.metric.table == "neighbors" else "user"


def _relative(estimate: Estimate, baseline: Estimate) -> str:
    if baseline.value <= 0:
        return "above"
    if (ratio := estimate.value / baseline.value) >= 2:
        return f"{ratio:.1f} times"
    return f"{abs(ratio - 1):.{0 if abs(ratio - 1) >= 0.1 else 1}%} {'above' if ratio > 1 else 'below'}"


def digits(estimates: Iterable[Estimate]) -> int:
    largest = max(abs(estimate.value) for estimate in estimates)
    return 4 if largest < 0.02 else 3 if largest < 2 else 2


def _figures(result: Results, found: dict[str, Estimate], scale: dict[str, Estimate] | None = None) -> list[str]:
    places = digits((scale or found).values())
    return [found[name].text(places) if name in found else "–" for name in result.ranking]


def change(result: Results, difference: Estimate) -> str:
    """With another digit where the interval would otherwise all but round away."""
    places, margin = digits(result.deciding.values()), result.deciding[result.ranking[0]].margin or 1
    return difference.text(places + (margin < 5 * 10**-places), "+")


def duration(seconds: float | None) -> str:
    return "–" if seconds is None else f"{seconds:.{2 if seconds < 10 else 0}f} s"
