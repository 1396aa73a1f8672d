"""The commands that run on a Spark cluster."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar

from click import IntRange

from matinee.cli.declaring import Argument, Group, Option, command
from matinee.cli.fit import model_at, save_model
from matinee.cli.list_options import ListOptions
from matinee.cli.options import Events, Json, Length, ModelFile, Settings, assignments, check_output
from matinee.cli.output import say, show_json
from matinee.cli.reading_options import ItemColumn, RatingColumn, Source, TimeColumn, TimeFormat, UserColumn
from matinee.models.registry import DEFAULT

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

PARQUET = Argument(metavar="PARQUET", help="The log, where the executors can read it.")
Master = Annotated[str | None, Option(metavar="URL", help="Such as spark://HOST:7077, yarn or 'local[*]'.")]
Conf = Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="A Spark property.")]


@dataclass(frozen=True)
class ClusterSource(Source):
    ratings: Annotated[list[str], PARQUET]
    users: ClassVar[None] = None  # type: ignore[misc]  # A class variable is no option.
    pivot: ClassVar[bool] = False  # type: ignore[misc]
    query: ClassVar[None] = None  # type: ignore[misc]
    embed: ClassVar[bool] = False  # type: ignore[misc]
    embed_model: ClassVar[None] = None  # type: ignore[misc]


@contextmanager
def opened(paths: list[str], master: str | None, conf: list[str] | None) -> Iterator["DataFrame"]:
    from matinee.spark.sessions import plain_errors, session

    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")  # No pandas frame is used.
    cluster = session(master, assignments(conf, "--conf"))
    with plain_errors():
        yield cluster.read.parquet(*paths)


def fit(
    source: ClusterSource,
    output: Annotated[Path, Option("-o", "--output", metavar="MODEL", help="Where the driver writes the model.")],
    master: Master = None,
    model: Annotated[
        str | None, Option(metavar="NAME", help="als (the default), ease, item-knn or popular; with --sample, any.")
    ] = None,
    settings: Settings = None,
    sample: Annotated[
        int | None,
        Option(type=IntRange(1), metavar="USERS", help=f"Fit on the driver, on so many users; by default {DEFAULT}."),
    ] = None,
    shards: Annotated[int | None, Option(type=IntRange(1), metavar="N", help="How many tasks share the users.")] = None,
    events: Events = None,
    conf: Conf = None,
    as_json: Json = False,
) -> None:
    """Fit a model on a log that stays on the cluster, and save it as one file."""
    from matinee.events import shown_location
    from matinee.live import find_store
    from matinee.spark import training

    source.protect(output)
    chosen = training.checked_model(model, sample).with_settings(assignments(settings, "--set"))
    options = {name: value for name, value in asdict(source).items() if value is not None}
    before = None if (old := model_at(output)) is None else old.data
    if (store := find_store(output, before, events, create=False, strict=True)) is not None:
        check_output(output, store)
        say(f"Applying the erasures and merges in {shown_location(store)}. Its feedback counts when the model is used.")
    with opened(options.pop("ratings"), master, conf) as log:
        fitted = training.fit(log, chosen, events=store, sample=sample, shards=shards, **options)
    save_model(fitted, output, chosen.name)
    held = "no histories" if sample is None else "the histories of the sample alone"
    say(f"It holds {held}: list every user with `matinee spark export`, or send a history with each question.")
    if as_json:
        show_json(fitted.info())


def export(
    parquet: Annotated[str, PARQUET],
    model: ModelFile,
    destination: Annotated[str, Argument(help="A new folder for Parquet, or a redis:// URL.")],
    asked: ListOptions,
    master: Master = None,
    n: Length = 10,
    events: Events = None,
    titles: Annotated[bool, Option("--titles/--no-titles", help="In Redis, put titles beside the ids.")] = True,
    user_column: UserColumn = None,
    item_column: ItemColumn = None,
    rating_column: RatingColumn = None,
    time_column: TimeColumn = None,
    time_format: TimeFormat = None,
    conf: Conf = None,
) -> None:
    """Write a list for every user of a log, from any model, straight from the executors."""
    from matinee.live import applied, find_store
    from matinee.spark import scoring

    with applied(model, events) as rec:
        options = asked.announced(rec)
        if (store := find_store(model, rec.data, events, create=False)) is not None:
            say("Histories come from the log alone, so the store's feedback counts only if the log holds it too.")
    with opened([parquet], master, conf) as log:
        place = scoring.export(
            rec, log, destination, n, titles=titles, events=store, user_column=user_column, item_column=item_column,
            rating_column=rating_column, time_column=time_column, time_format=time_format, **options,
        )  # fmt: skip
    say(f"Wrote every user's list to {place}.")


spark = Group("spark", [command(fit), command(export)], help="Train and score on a Spark cluster.")
