"""Which model to ship, in words."""

from matinee.evaluation.candidates import POPULAR
from matinee.evaluation.estimates import FEWEST_USERS, Estimate
from matinee.evaluation.results import Results
from matinee.evaluation.wording.terms import BASELINES, change, digits, duration, subject
from matinee.words import all_of, counted

FASTER = 3  # How many times sooner a tied model must fit for that to be worth saying.
# By the table of the deciding metric: others on which the verdict mentions a model that is clearly ahead of the leader.
SECOND_OPINIONS = {
    "likes": {"weighted-recall": "which popularity cannot win", "calibration": "which is about each user's own mix"},
    "lists": {"ndcg": "which is about finding likes"},
}


def verdict(result: Results) -> str:
    """Which model to ship, or that the data cannot tell."""
    (best, *rest), title, found = result.ranking, result.title(result.metric), result.deciding
    leads = {name: lead for name in rest if (lead := result.difference(best, name))}
    ties = [name for name, lead in leads.items() if not lead.is_clear]
    people, baseline = counted(found[best].users, subject(result)), result.plan.baseline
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


def _relative(estimate: Estimate, baseline: Estimate) -> str:
    if baseline.value <= 0:
        return "above"
    if (ratio := estimate.value / baseline.value) >= 2:
        return f"{ratio:.1f} times"
    return f"{abs(ratio - 1):.{0 if abs(ratio - 1) >= 0.1 else 1}%} {'above' if ratio > 1 else 'below'}"
