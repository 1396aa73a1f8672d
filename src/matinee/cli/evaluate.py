"""The commands that measure: `evaluate` and `tune`."""

import shutil
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from matinee.cli.options import Json, ModelName, Report, Settings, Source, assignments, check_output, with_source
from matinee.cli.output import printable, say, show_json
from matinee.errors import MatineeError
from matinee.models import DEFAULT

if TYPE_CHECKING:
    from matinee.data.dataset import Dataset
    from matinee.evaluation import Evaluation, Tuning
    from matinee.evaluation.layout import Part
    from matinee.models.base import Model


def testing(help: str, metavar: str, *names: str) -> Any:
    return Option(*names, help=help, metavar=metavar, rich_help_panel="Testing")


SPLITS = "replay (the default with times), time, random, k-fold, leave-one-out, leave-last-out, new-users, new-items"
METRICS = "ndcg (the default), precision, recall, f-score, map, mrr, hit-rate, rmse, mae, auc, coverage, popularity"
SplitName = Annotated[str | None, testing(f"{SPLITS} or none.", "NAME")]
Test = Annotated[list[str] | None, testing("Test on this log instead of splitting.", "FILE")]
Holdout = Annotated[float | None, testing("The share held out: 0.2 by time, otherwise 0.1.", "SHARE")]
Cut = Annotated[str | None, testing("Test on what happened from this date on.", "DATE")]
Folds = Annotated[int, testing("How many folds k-fold has.", "N")]
Seed = Annotated[int, testing("The seed of random splits and of the search.", "N")]
Sample = Annotated[int, testing("The most users to test; 0 tests all.", "N")]
K = Annotated[int, testing("The length of the lists.", "N", "-k", "--k")]
MetricName = Annotated[str | None, testing(f"What decides: {METRICS}, novelty, diversity or genre-precision.", "NAME")]
ListColumn = Annotated[str | None, testing("The catalog column that stands for genres.", "NAME")]
Diversity = Annotated[float, testing("Measure lists made with this much diversity.", "0..1")]
Novelty = Annotated[float, testing("Measure lists made with this much novelty.", "0..1")]
Models = Annotated[
    list[str] | None, Option("--model", metavar="NAME", help="A model to compare, such as ease or als:factors=32.")
]
By = Annotated[
    list[str] | None, Option(metavar="WHAT", help='Also cut by history, popularity, decade, a column or "year<1960".')
]


@with_source
def evaluate(
    source: Source,
    models: Models = None,
    settings: Settings = None,
    by: By = None,
    report: Report = None,
    as_json: Json = False,
    split: SplitName = None,
    test: Test = None,
    holdout: Holdout = None,
    cut: Cut = None,
    folds: Folds = 5,
    seed: Seed = 0,
    sample: Sample = 5000,
    k: K = 10,
    metric: MetricName = None,
    list_column: ListColumn = None,
    diversity: Diversity = 0.0,
    novelty: Novelty = 0.0,
) -> None:
    """Compare models on held-out data, and say which to ship."""
    options = _plan_options(locals())
    from matinee import evaluation
    from matinee.evaluation import slices, wording
    from matinee.evaluation.plan import Plan

    _protect(source, test, report)
    chosen, data = _chosen(models, settings), source.read()
    for way in by or []:
        slices.check(way, data.items, Plan(**options).measured[0])
    result = evaluation.evaluate(data, chosen, test=_read_test(source, test, data), **options)
    if as_json:
        rows = result.to_frame().to_dicts()
        cuts = {way: result.slices(way) for way in by or []}
        for row in rows if by else []:
            row["slices"] = {way: cut.filter(model=row["model"]).drop("model").to_dicts() for way, cut in cuts.items()}
        show_json(rows)
        for line in (wording.method(result), result.verdict):
            say(line)
    else:
        _show(wording.evaluation_parts(result, by or []))
    _write_report(result, report, by or [])


@with_source
def tune(
    source: Source,
    model: ModelName = DEFAULT,
    settings: Settings = None,
    grid: Annotated[
        list[str] | None, Option(metavar="KEY=A,B,C", help="Try these values instead of searching.")
    ] = None,
    trials: Annotated[int | None, Option(metavar="N", help="How many settings to try: 30, or the whole grid.")] = None,
    seconds: Annotated[float | None, Option(metavar="S", help="Start no trial after so many seconds.")] = None,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="MODEL", help="Save the winner, refitted on everything.")
    ] = None,
    report: Report = None,
    as_json: Json = False,
    split: SplitName = None,
    test: Test = None,
    holdout: Holdout = None,
    cut: Cut = None,
    folds: Folds = 5,
    seed: Seed = 0,
    sample: Sample = 5000,
    k: K = 10,
    metric: MetricName = None,
    list_column: ListColumn = None,
    diversity: Diversity = 0.0,
    novelty: Novelty = 0.0,
) -> None:
    """Search a model's settings. Those given with --set stay fixed, and Ctrl-C keeps the best so far."""
    options = _plan_options(locals())
    from matinee import evaluation
    from matinee.evaluation import entrants, wording

    _protect(source, test, report, output)
    fixed, data = assignments(settings, "--set"), source.read()
    options |= {"trials": trials, "seconds": seconds, "fixed": fixed, "test": _read_test(source, test, data)}
    axes = {name: values.split(",") for name, values in assignments(grid, "--grid").items()}
    result = evaluation.tune(data, entrants.as_model(model).with_settings(fixed), grid=axes, **options)
    if as_json:
        found = {"model": result.best.name, "settings": asdict(result.best), "metric": result.metric.name}
        tables = {"trials": result.to_frame().to_dicts(), "test": result.test and result.test.to_frame().to_dicts()}
        show_json(found | tables | {"interrupted": result.interrupted})
        say(result.verdict)
    else:
        _show(wording.tuning_parts(result))
    _write_report(result, report)
    if output:
        result.refit().save(output)
        say(f"Fitted {entrants.label(result.best)} on all of the ratings and saved {output}.")
    elif result.best != result.start:
        words = [f"--set {name}={entrants.as_text(value)}" for name, value in entrants.changed(result.best).items()]
        say(f"To use them, give `matinee fit` --model {result.best.name} {' '.join(words)}")


def _plan_options(given: dict[str, Any]) -> dict[str, Any]:
    """Those of a command's arguments that belong to the plan, checked before any file is read."""
    from matinee.evaluation.plan import Plan

    options = {name: value for name, value in given.items() if name in Plan.__dataclass_fields__}
    options["sample"] = options["sample"] or None
    Plan(**options)
    return options


def _protect(source: Source, test: list[str] | None, *outputs: Path | None) -> None:
    for output in outputs:
        source.protect(output)
        check_output(output, *test or [])
    if len(named := [output.resolve() for output in outputs if output]) > len(set(named)):
        raise MatineeError("the report and the model would be the same file; give them different names")


def _chosen(names: list[str] | None, settings: list[str] | None) -> "list[Model] | None":
    """Each `--set` goes to every named model that has the setting; without `--model`, to the default one."""
    from matinee.evaluation.entrants import as_model
    from matinee.models.settings import settings_of

    if not (names or settings):
        return None
    models = [as_model(name) for name in names or [DEFAULT]]
    for key, value in assignments(settings, "--set").items():
        takers = [model for model in models if key.replace("-", "_") in settings_of(type(model))] or models
        models = [model.with_settings({key: value}) if model in takers else model for model in models]
    return models


def _read_test(source: Source, test: list[str] | None, data: "Dataset") -> "Dataset | None":
    """Test files are laid out as the ratings are."""
    from matinee.evaluation.plan import read_like

    others = ("ratings", "items", "users", "min_item_ratings", "min_user_ratings")
    layout = {name: value for name, value in asdict(source).items() if name not in others and value is not None}
    return read_like(data, test, **layout) if test else None


def _show(parts: "list[Part]") -> None:
    from rich.console import Console

    from matinee.evaluation.layout import WIDTH, Headline, as_text

    console, width = Console(), min(WIDTH, shutil.get_terminal_size((WIDTH, 0)).columns)
    for part in parts:
        text = "\n".join(map(printable, as_text([part], width).split("\n")))
        console.out(f"\n{text}", style="bold" if isinstance(part, Headline) else None, highlight=False)


def _write_report(result: "Evaluation | Tuning", path: Path | None, by: list[str] | None = None) -> None:
    if path:
        from matinee.reports import write_report

        write_report(result, path, by=by or [])
        say(f"Wrote {path}.")
