"""How a comparison was made, and what a reader must know to judge its figures."""

import math

from matinee.evaluation.candidates import POPULAR
from matinee.evaluation.results import Results
from matinee.evaluation.wording.terms import pair, subject
from matinee.words import all_of, counted


def method(result: Results) -> str:
    """What was trained on and what was tested."""
    plan, title = result.plan, result.title(result.metric)
    left_out = "" if plan.repeats else ", less any pair that a model was trained on"
    how = plan.describe() if plan.split else f"Tested on the separate test data{left_out}."
    if plan.like is not None:
        how += f" A like is {plan.like:g} or more."
    each = {name: round(count / result.facts["folds"]) for name, count in result.facts.items()}
    sizes = f"Training had {counted(each['training_ratings'], pair(result))} and {counted(each['items'], 'item')}"
    basis = f"{title} rests on {counted(result.deciding[result.ranking[0]].users, subject(result))}"
    if plan.sample and each.get("users", 0) > plan.sample and subject(result) == "user":
        basis += f", from a sample of {plan.sample:,} of the {each['users']:,} users in the test data"
    reranking = [
        f"{name} {value:g}" for name, value in (("diversity", plan.diversity), ("novelty", plan.novelty)) if value
    ]
    reranked = f" Models' lists, but not a baseline's, were made with {all_of(reranking)}." if reranking else ""
    return f"{how} {sizes}; {basis}.{reranked}"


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
        if (lengths := answers.lengths) is None:
            continue
        if cold := result.facts["queries"] - len(lengths):
            said.append(
                f"Test users with neither a history nor a list from {name} ({cold:,}) got the popular list, as they do "
                "from a model."
            )
        if short := int((lengths < k).sum()):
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
