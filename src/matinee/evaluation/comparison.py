"""Fitting several models on the same folds, and examining each."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from matinee import progress
from matinee.data.catalog import Catalog
from matinee.data.dataset import Dataset
from matinee.data.splits import BY_ITEM
from matinee.errors import MatineeError
from matinee.evaluation.entrants import Models, label, labeled
from matinee.evaluation.exam import Answers, Exam
from matinee.evaluation.plan import Plan
from matinee.evaluation.results import Evaluation
from matinee.evaluation.wording import BASELINE
from matinee.models.base import Model
from matinee.models.popular import Popular
from matinee.models.registry import DEFAULT
from matinee.recommender import Recommender, fit

NEEDS = {
    "likes": "a liked item in the test data that is new to its user",
    "lists": "a liked item in the test data that is new to its user",
    "ratings": "stars or thumbs in training, and in the test data for a pair that training lacks",
    "neighbors": "a catalog with a list column such as genres",
}


def evaluate(
    data: Dataset | Recommender, models: Models | None = None, *, test: Any = None, **options: Any
) -> Evaluation:
    """Compare models on data that they have not seen. Popularity is always among them.

    `data` is what `matinee.read` returned, and is split unless there is `test` data; or it is a fitted recommender,
    which is measured as it stands. `models` are settings, names such as "als:factors=32", or a dict of either by label.
    The options are `split`, `holdout`, `cut`, `folds`, `seed`, `sample`, `k`, `metric`, `metrics`, `list_column`,
    `diversity` and `novelty`.
    """
    plan, entrants = Plan.of(options), labeled([] if models is None else models)
    if isinstance(data, Recommender):
        if test is None and plan.split != "none":
            raise MatineeError("a fitted model has seen all of its data; give test=..., or evaluate the data instead")
        fold = None if test is None else plan.fold_of_test(data.data, test, is_fitted=True)
        own = label(data.model)
        fitted = {BASELINE: replace(data, model=Popular(), scorer=data.popularity), own: data}
        return compare([Exam(plan, data.data, fold)], {own: data.model} | entrants, data.data.items, fitted)
    if not isinstance(data, Dataset):
        raise MatineeError(f"evaluate takes the result of matinee.read(...) or of fit, not a {type(data).__name__}")
    exams: Iterable[Exam]
    if test is not None:
        exams = [Exam.of(plan, plan.fold_of_test(data, test))]
    elif plan.split == "none":
        exams = [Exam(plan, data, None)]
    else:
        plan = plan.settled(log := data.log)
        exams = (Exam.of(plan, fold, number) for number, fold in enumerate(plan.folds_of(log)))
    catalog = data.items if data.unmerged is None else data.unmerged.items
    return compare(exams, shortlist(plan) if models is None else entrants, catalog)


def shortlist(plan: Plan) -> dict[str, Model]:
    """The default model and its likeliest rivals at the task."""
    if plan.measured[0].table == "ratings":
        return labeled([DEFAULT, "bayesian-fm", "funk-svd", "item-knn"])
    if plan.split in BY_ITEM:
        return labeled([DEFAULT, "content", "like-classifier"])
    trending = ["popular:half_life=30"] if plan.cut is not None else []
    return labeled([DEFAULT, "ease", "als", "item-knn", *trending])


def compare(
    exams: Iterable[Exam], models: Mapping[str, Model], catalog: Catalog, fitted: Mapping[str, Recommender] = {}
) -> Evaluation:
    """Put every model through every exam. One that cannot be fitted is noted, and the rest go on."""
    models = {BASELINE: Popular(), **models}
    if models[BASELINE] != Popular():
        raise MatineeError(f'the label "{BASELINE}" is kept for the baseline; choose another')
    answers: dict[str, list[Answers]] = {name: [] for name in models}
    failures: dict[str, str] = {}
    facts: Counter[str] = Counter()
    for exam in exams:
        check_answerable(exam)
        facts.update(exam.facts(), folds=1)
        for name, model in progress.track(models.items(), "Comparing models"):
            try:
                if name not in failures:
                    answers[name].append(_sit(exam, model, fitted.get(name), is_baseline=name == BASELINE))
            except (MatineeError, MemoryError) as error:
                if name == BASELINE:
                    raise
                failures[name] = reason(error)
    pooled = {name: Answers.pooled(folds) for name, folds in answers.items() if name not in failures}
    result = Evaluation(exam.plan, models, pooled, failures, dict(facts), catalog, exam.column)
    if (exam.plan.metric or next(iter(result.estimates), None)) not in result.estimates:
        raise MatineeError("auc needs both likes and other ratings in the test data; choose another metric")
    return result


def reason(error: MatineeError | MemoryError) -> str:
    return "out of memory" if isinstance(error, MemoryError) else str(error)


def check_answerable(exam: Exam) -> None:
    """Refuse, before any fit, data that cannot give the deciding metric."""
    plan, first = exam.plan, exam.plan.measured[0]
    if not exam.tables & ({first.table} if plan.metric or plan.metrics else {"likes", "ratings"}):
        fix = "give other test data" if plan.split is None else "try another split or metric"
        raise MatineeError(f"nothing to measure: {first.name} needs {NEEDS[first.table]}; {fix}")


def _sit(exam: Exam, model: Model, fitted: Recommender | None, *, is_baseline: bool) -> Answers:
    start = time.perf_counter()
    recommender = fitted or fit(exam.train, model)
    seconds = None if fitted else time.perf_counter() - start
    return replace(exam.answers(recommender, dialed=not is_baseline), fit_seconds=seconds)
