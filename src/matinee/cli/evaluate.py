"""The commands that measure: `evaluate` and `tune`."""

import runpy
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from matinee.cli.declaring import Option
from matinee.cli.fit import model_at, read_with_store, save_model
from matinee.cli.options import Events, Json, ModelName, Report, Settings, assignments, check_output
from matinee.cli.output import save_report, say, show_json, show_parts
from matinee.cli.reading_options import Source
from matinee.errors import MatineeError
from matinee.models.registry import DEFAULT

if TYPE_CHECKING:
    from matinee.data.dataset import Dataset
    from matinee.evaluation.candidates import Candidate
    from matinee.evaluation.plan import Plan


def testing(help: str, metavar: str | None, *names: str) -> Any:
    return Option(*names, help=help, metavar=metavar, panel="Testing")


SPLITS = "replay (the default with times), time, random, k-fold, leave-one-out, leave-last-out, new-users, new-items"
METRICS = (
    "What decides: ndcg (the default), precision, recall, f-score, map, mrr, hit-rate, weighted-recall, rmse, mae, "
    "auc, coverage, popularity, novelty, diversity, calibration, genre-precision, or your own as FILE.py:FUNCTION."
)
Models = Annotated[
    list[str] | None,
    Option("--model", metavar="NAME", help="A model to compare: ease, als:factors=32, or a model file."),
]
Lists = Annotated[
    list[str] | None, Option(metavar="FILE", help="Another system's lists: user, item, and rank or score.")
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
    metric: Annotated[str | None, testing(METRICS, "NAME")] = None
    like: Annotated[float | None, testing("The least rating or count that is a like: 4 of 5, or 1.", "RATING")] = None
    repeats: Annotated[
        bool, testing("Score repeats too, beside each user's most frequent items.", None, "--repeats")
    ] = False
    list_column: Annotated[str | None, testing("The catalog column that stands for genres.", "NAME")] = None
    diversity: Annotated[float, testing("Measure lists made with this much diversity.", "0..1")] = 0.0
    novelty: Annotated[float, testing("Measure lists made with this much novelty.", "0..1")] = 0.0

    def plan(self) -> "Plan":
        from matinee.evaluation.plan import Plan

        options: dict[str, Any] = self._fields_of(Plan) | {"sample": self.sample or None}
        file, colon, name = (self.metric or "").rpartition(":")
        if colon:
            options["metric"] = runpy.run_path(file).get(name)
            if not callable(options["metric"]):
                raise MatineeError(f'{file} has no function "{name}"')
        return Plan(**options)

    @property
    def training(self) -> Source:
        return Source(**self._fields_of(Source))

    def read_test(self, data: "Dataset") -> "Dataset | None":
        """Any test files, which are laid out as the ratings are but not filtered."""
        from matinee.data.reading import describe
        from matinee.evaluation.holdout import read_like

        if not self.test:
            return None
        skipped = ("ratings", "items", "users", "query", "embed", "min_")
        given = self._fields_of(Source).items()
        layout = {name: value for name, value in given if not name.startswith(skipped) and value is not None}
        for line in describe(test := read_like(data, self.test, **layout)):
            say(line)
        return test

    def arguments(self) -> list[str]:
        """Those that read the ratings, as another command takes them. A database's URL may hold a password."""
        words = list(self.ratings)
        for field in fields(Source)[1:]:
            if (value := getattr(self, field.name)) not in (None, field.default):
                option = "--" + field.name.replace("_", "-")
                for one in value if isinstance(value, list) else [value]:
                    words += [option] if one is True else [option, str(one)]
        return ["DATABASE_URL" if "://" in word else word for word in words]

    def protect(self, output: Path | None) -> None:
        super().protect(output)
        check_output(output, *self.test or [])

    def _fields_of(self, kind: Any) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name in kind.__dataclass_fields__}


def evaluate(
    source: TestedSource,
    models: Models = None,
    lists: Lists = None,
    settings: Settings = None,
    by: By = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Compare models on held-out data, and say which to ship. With --test, model files may stand for the ratings."""
    from matinee import evaluation
    from matinee.evaluation import candidates, slices, wording
    from matinee.recommender import Recommender

    source.protect(report)
    check_output(report, *models or [], *lists or [])
    files = list(filter(candidates.is_model_file, source.ratings))
    if files and files != source.ratings:
        raise MatineeError("give either logs or model files first; beside a log, name a model file with --model")
    plan, chosen = source.plan(), _chosen([*files, *(models or [])], settings, lists)
    fitted = (one.data for one in chosen.values() if isinstance(one, Recommender))
    data = max(fitted, key=lambda one: len(one.items)) if files else source.training.read()
    for way in by or []:
        slices.check(way, data.items, plan.measured[0])
    given = [chosen] if files else [data, chosen or None]
    result = evaluation.evaluate(*given, test=source.read_test(data), **asdict(plan))
    if as_json:
        rows = result.to_frame().to_dicts()
        cuts = {way: result.slices(way) for way in by or []}
        for row in rows if by else []:
            row["slices"] = {way: cut.filter(model=row["model"]).drop("model").to_dicts() for way, cut in cuts.items()}
        show_json(rows)
        for line in (wording.method(result), *wording.notes(result, brief=True), result.verdict):
            say(line)
    else:
        show_parts(wording.evaluation_parts(result, by or []))
    save_report(result, report, by=by or [])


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
    events: Events = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Search a model's settings. Those given with --set stay fixed, and Ctrl-C keeps the best so far."""
    from matinee import evaluation
    from matinee.evaluation import candidates
    from matinee.evaluation.wording import tuning as wording
    from matinee.models.base import as_model

    source.protect(report)
    source.protect(output)
    if report and output and report.resolve() == output.resolve():
        raise MatineeError("the report and the model would be the same file; give them different names")
    options, fixed = asdict(source.plan()), assignments(settings, "--set")
    axes = {name: values.split(",") for name, values in assignments(grid, "--grid").items()}
    start = as_model(model).with_settings(fixed)
    if events and not output:
        raise MatineeError("--events names the store of the model that -o saves; to tune on one, list it with the logs")
    data = read_with_store(source.training, output, model_at(output), events)[0] if output else source.training.read()
    test = source.read_test(data)
    result = evaluation.tune(data, start, trials=trials, seconds=seconds, grid=axes, fixed=fixed, test=test, **options)
    if as_json:
        found = {"model": result.best.name, "settings": asdict(result.best), "metric": result.metric.name}
        tables = {"trials": result.to_frame().to_dicts(), "test": result.test and result.test.to_frame().to_dicts()}
        show_json(found | tables | {"interrupted": result.interrupted})
        say(result.verdict)
    else:
        show_parts(wording.parts(result))
    save_report(result, report, reading=source.arguments())
    if output:
        save_model(result.refit(), output, f"{candidates.label(result.best)} on all of the ratings")
    elif result.best != result.start:
        say(f"To use them: {wording.fit_command(result, source.arguments())}")


def _chosen(names: list[str], settings: list[str] | None, lists: list[str] | None) -> "dict[str, Candidate]":
    """Each `--set` goes to every model to be fitted that has the setting; without `--model`, to the default one."""
    from matinee.evaluation.candidates import OutsideLists, is_path, labeled
    from matinee.models.base import as_model
    from matinee.models.settings import settings_of

    models = [as_model(name) for name in names if not is_path(name)]
    if settings and not models:
        if names:
            raise MatineeError("--set cannot change a fitted model; name a model to fit with --model")
        models = [as_model(DEFAULT)]
    for key, value in assignments(settings, "--set").items():
        takers = [model for model in models if key.replace("-", "_") in settings_of(type(model))] or models
        models = [model.with_settings({key: value}) if model in takers else model for model in models]
    outside = ({Path(name).stem: OutsideLists.read(name)} for name in lists or [])
    return labeled(filter(is_path, names), models, *outside)
