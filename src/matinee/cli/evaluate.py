"""The commands that measure: `evaluate` and `tune`."""

import shutil
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from matinee.cli.options import Json, ModelName, Report, Settings, assignments, check_output
from matinee.cli.output import printable, say, show_json
from matinee.cli.reading_options import Source, with_source
from matinee.errors import MatineeError
from matinee.models.registry import DEFAULT

if TYPE_CHECKING:
    from matinee.data.dataset import Dataset
    from matinee.evaluation import Evaluation, Tuning
    from matinee.evaluation.layout import Part
    from matinee.evaluation.plan import Plan
    from matinee.models.base import Model


def testing(help: str, metavar: str, *names: str) -> Any:
    return Option(*names, help=help, metavar=metavar, rich_help_panel="Testing")


SPLITS = "replay (the default with times), time, random, k-fold, leave-one-out, leave-last-out, new-users, new-items"
METRICS = "What decides: ndcg (the default), precision, recall, f-score, map, mrr, hit-rate, rmse, mae, auc, coverage"
Models = Annotated[
    list[str] | None, Option("--model", metavar="NAME", help="A model to compare, such as ease or als:factors=32.")
]
By = Annotated[
    list[str] | None, Option(metavar="WHAT", help='Also cut by history, popularity, decade, a column or "year<1960".')
]


@dataclass(frozen=True)
class TestedSource(Source):
    """What to read, and how to test on it: beyond `test`, the fields of `Plan`."""

    split: Annotated[str | None, testing(f"{SPLITS}, new-arrivals or none.", "NAME")] = None
    test: Annotated[list[str] | None, testing("Test on this log instead of splitting.", "FILE")] = None
    holdout: Annotated[float | None, testing("The share held out: 0.2 by time, otherwise 0.1.", "SHARE")] = None
    cut: Annotated[str | None, testing("Test on what happened from this date on.", "DATE")] = None
    folds: Annotated[int, testing("How many folds k-fold has.", "N")] = 5
    seed: Annotated[int, testing("The seed of random splits and of the search.", "N")] = 0
    sample: Annotated[int, testing("The most users to test; 0 tests all.", "N")] = 5000
    k: Annotated[int, testing("The length of the lists.", "N", "-k", "--k")] = 10
    metric: Annotated[str | None, testing(f"{METRICS}, popularity, novelty, diversity or genre-precision.", "NAME")] = (
        None
    )
    list_column: Annotated[str | None, testing("The catalog column that stands for genres.", "NAME")] = None
    diversity: Annotated[float, testing("Measure lists made with this much diversity.", "0..1")] = 0.0
    novelty: Annotated[float, testing("Measure lists made with this much novelty.", "0..1")] = 0.0

    def plan(self) -> "Plan":
        from matinee.evaluation.plan import Plan

        options: dict[str, Any] = self._fields_of(Plan) | {"sample": self.sample or None}
        return Plan(**options)

    def read_both(self) -> "tuple[Dataset, Dataset | None]":
        """The ratings, and any test files, which are laid out alike but not filtered."""
        from matinee.data.reading import describe
        from matinee.evaluation.plan import read_like

        data = Source(**(given := self._fields_of(Source))).read()
        if not self.test:
            return data, None
        others = ("ratings", "items", "users", "min_item_ratings", "min_user_ratings")
        layout = {name: value for name, value in given.items() if name not in others and value is not None}
        for line in describe(test := read_like(data, self.test, **layout)):
            say(line)
        return data, test

    def protect(self, output: Path | None) -> None:
        super().protect(output)
        check_output(output, *self.test or [])

    def _fields_of(self, kind: Any) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name in kind.__dataclass_fields__}


@with_source
def evaluate(
    source: TestedSource,
    models: Models = None,
    settings: Settings = None,
    by: By = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Compare models on held-out data, and say which to ship."""
    from matinee import evaluation
    from matinee.evaluation import slices, wording

    source.protect(report)
    plan, chosen, (data, test) = source.plan(), _chosen(models, settings), source.read_both()
    for way in by or []:
        slices.check(way, data.items, plan.measured[0])
    result = evaluation.evaluate(data, chosen, test=test, **asdict(plan))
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
    source: TestedSource,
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
) -> None:
    """Search a model's settings. Those given with --set stay fixed, and Ctrl-C keeps the best so far."""
    from matinee import evaluation
    from matinee.evaluation import entrants, wording
    from matinee.models.base import as_model

    source.protect(report)
    source.protect(output)
    if report and output and report.resolve() == output.resolve():
        raise MatineeError("the report and the model would be the same file; give them different names")
    options, fixed = asdict(source.plan()), assignments(settings, "--set")
    axes = {name: values.split(",") for name, values in assignments(grid, "--grid").items()}
    start, (data, test) = as_model(model).with_settings(fixed), source.read_both()
    result = evaluation.tune(data, start, trials=trials, seconds=seconds, grid=axes, fixed=fixed, test=test, **options)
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


def _chosen(names: list[str] | None, settings: list[str] | None) -> "list[Model] | None":
    """Each `--set` goes to every named model that has the setting; without `--model`, to the default one."""
    from matinee.models.base import as_model
    from matinee.models.settings import settings_of

    if not (names or settings):
        return None
    models = [as_model(name) for name in names or [DEFAULT]]
    for key, value in assignments(settings, "--set").items():
        takers = [model for model in models if key.replace("-", "_") in settings_of(type(model))] or models
        models = [model.with_settings({key: value}) if model in takers else model for model in models]
    return models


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
