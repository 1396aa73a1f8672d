"""`evaluate`: running several models on the same queries."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from matinee import progress
from matinee.data.dataset import Dataset
from matinee.data.splits import BY_ITEM
from matinee.errors import MatineeError
from matinee.evaluation import holdout, layout, wording
from matinee.evaluation.candidates import FREQUENT, POPULAR, Candidate, MostFrequent, OutsideLists, labeled
from matinee.evaluation.evaluator import Answers, Evaluator
from matinee.evaluation.plan import Plan
from matinee.evaluation.results import Results
from matinee.models.base import Model
from matinee.models.popular import Popular
from matinee.models.registry import DEFAULT
from matinee.recommender import Recommender


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Results):
    """The result of `matinee.evaluate`. Models go by their labels."""

    @property
    def verdict(self) -> str:
        """Which model to ship, or that the data cannot tell."""
        return wording.verdict(self)

    def __repr__(self) -> str:
        return layout.as_text(wording.evaluation_parts(self, brief=True))

    def _repr_html_(self) -> str:
        return layout.as_html(wording.evaluation_parts(self))


def evaluate(data: Any, models: Any = None, *, test: Any = None, **options: Any) -> Evaluation:
    """Compare models on data that they have not seen. Popularity is always among them.

    `data` is what `matinee.read` returned, and is split unless there is `test` data. `models` is one, a list, or a dict
    by label, of settings, names such as "als:factors=32", fitted recommenders, and frames or files of another system's
    lists. The last two are measured as they stand, so they need `test`. With a fitted recommender among them, the
    models may come in place of `data`.

    The options are `split`, `holdout`, `cut`, `folds`, `seed`, `sample`, `repeats`, `k`, `metric`, `metrics`, `like`,
    `list_column`, `diversity` and `novelty`. A metric may be a function of a list's ids and the set of liked ids.
    """
    plan, given = Plan.of(options), [] if models is None else [models]
    if not isinstance(data, Dataset | Recommender | Mapping | list | tuple):
        raise MatineeError(f"evaluate takes the result of matinee.read(...) or of fit, not a {type(data).__name__}")
    own = data if isinstance(data, Dataset) else None
    candidates = labeled(*given) if own else labeled(data, *given)
    fitted = [one.data for one in candidates.values() if isinstance(one, Recommender)]
    if not (own or fitted):
        raise MatineeError("the baseline needs training data; give it first, as in evaluate(train, lists, test=test)")
    data = own or max(fitted, key=lambda one: len(one.histories.items))

    evaluators: Iterable[Evaluator]
    if test is not None:
        test = test if isinstance(test, Dataset) else holdout.read_like(data, test)
        evaluators = [Evaluator.of_test(plan, own, test, fitted)]
    elif plan.split == "none":
        evaluators = [Evaluator(plan, data, None)]
    elif fitted:
        raise MatineeError("a fitted model has seen all of its data; give test=..., or evaluate the data instead")
    elif any(isinstance(one, OutsideLists) for one in candidates.values()):
        raise MatineeError("lists need test data that their system has not seen; make it with split, and give test=...")
    else:
        plan = plan.settled(log := data.log)
        evaluators = (Evaluator.of_split(plan, fold, number) for number, fold in enumerate(plan.folds_of(log)))
    return compare(evaluators, shortlist(plan) if own and models is None else candidates, data, test)


def shortlist(plan: Plan) -> dict[str, Candidate]:
    """The default model and its likeliest rivals at the task."""
    if plan.measured[0].table == "ratings":
        return labeled([DEFAULT, "bayesian-fm", "funk-svd", "item-knn"])
    if plan.split in BY_ITEM:
        return labeled([DEFAULT, "content", "like-classifier"])
    trending = ["popular:half_life=30"] if plan.cut is not None else []
    return labeled([DEFAULT, "ease", "als", "item-knn", *trending])


def compare(
    evaluators: Iterable[Evaluator], candidates: Mapping[str, Candidate], data: Dataset, test: Dataset | None = None
) -> Evaluation:
    """Run every model on every fold. One that cannot be fitted is noted, and the rest go on."""
    settings = {name: one.model if isinstance(one, Recommender) else one for name, one in candidates.items()}
    answers: dict[str, list[Answers]] = {}
    failures: dict[str, str] = {}
    facts: Counter[str] = Counter()
    for evaluator in evaluators:
        evaluator.check_answerable()
        facts.update(evaluator.facts(), folds=1)
        baselines = _baselines(evaluator, candidates)
        for name in baselines.keys() & settings.keys():
            if (name, settings[name]) != (POPULAR, Popular()):
                raise MatineeError(f'the label "{name}" is kept for the baseline; choose another')
        for name in progress.track(list(baselines | dict(candidates)), "Comparing models"):
            try:
                if name not in failures:
                    found = evaluator.run(baselines.get(name) or candidates[name], is_baseline=name in baselines)
                    answers.setdefault(name, []).append(found)
            except (MatineeError, MemoryError) as error:
                if name in baselines:
                    raise
                failures[name] = reason(error)
    result = Evaluation(
        evaluator.plan,
        {POPULAR: Popular()} | {name: one for name, one in settings.items() if isinstance(one, Model)},
        {name: Answers.pooled(folds) for name, folds in answers.items() if name not in failures},
        failures,
        dict(facts),
        (data.unmerged or data).items,
        evaluator.column,
        evaluator.is_later,
        [name for name, one in candidates.items() if isinstance(one, Recommender) and one.data.histories.is_timed],
        holdout.source_names(data),
        [] if test is None else holdout.source_names(test),
    )
    first = evaluator.plan.measured[0].name
    if not result.estimates or (evaluator.plan.metric and first not in result.estimates):
        needs = "both likes and other ratings in the test data" if first == "auc" else "users with a history"
        raise MatineeError(f"{first} needs {needs}; choose another metric")
    return result


def _baselines(evaluator: Evaluator, candidates: Mapping[str, Candidate]) -> dict[str, Candidate]:
    found: dict[str, Candidate] = {POPULAR: Popular()}
    for one in candidates.values():  # A model that was fitted on a cluster has the counts, but not the histories.
        if isinstance(one, Recommender) and one.data is evaluator.known:
            found[POPULAR] = replace(one, model=Popular(), scorer=one.popularity)
    if evaluator.plan.baseline == FREQUENT:
        found[FREQUENT] = MostFrequent(Popular().fit(evaluator.known).scores)
    return found


def reason(error: MatineeError | MemoryError) -> str:
    return "out of memory" if isinstance(error, MemoryError) else str(error)
