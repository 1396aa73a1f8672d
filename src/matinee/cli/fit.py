"""Fitting a model with its event store, replacing it only by a better one, and going back."""

import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from click.exceptions import Exit

import matinee
from matinee.cli.declaring import Option
from matinee.cli.options import Events, Json, ModelFile, ModelName, Settings, check_output, chosen_model
from matinee.cli.output import say, show_json
from matinee.cli.reading_options import Source
from matinee.errors import MatineeError
from matinee.files import replacing
from matinee.models.registry import DEFAULT

if TYPE_CHECKING:
    from matinee.data.dataset import Dataset
    from matinee.models.base import Model
    from matinee.recommender import Recommender

DECLINED = 3  # The exit status of a refit that was not better.
IfBetter = Annotated[
    bool,
    Option("--if-better", help=f"Keep the model, with status {DECLINED}, if the new one lost data or does worse."),
]


def fit(
    source: Source,
    output: Annotated[Path, Option("-o", "--output", metavar="MODEL", help="Where to write the model.")],
    model: ModelName = DEFAULT,
    settings: Settings = None,
    events: Events = None,
    if_better: IfBetter = False,
    as_json: Json = False,
) -> None:
    """Fit a model on a log and on its event store, and save it as one file."""
    fitted = fit_and_save(source, chosen_model(model, settings), output, events, if_better)
    if as_json:
        show_json(fitted.info())


def fit_and_save(
    source: Source, model: "Model", output: Path, events: str | None = None, if_better: bool = False
) -> "Recommender":
    source.protect(output)
    old = model_at(output)
    data, store = read_with_store(source, output, old, events)
    if if_better and old is not None:
        from matinee.evaluation.refits import objection

        if why := objection(old, data, model):
            say(f"Kept {output}: {why}. To replace it all the same, leave out --if-better.")
            raise Exit(DECLINED)
    start = time.perf_counter()
    fitted = matinee.fit(data, model)
    seconds = time.perf_counter() - start
    save_model(fitted, output, f"{model.name} in {seconds:.1f} s", keep_previous=if_better and old is not None)
    if store is not None:
        _retire_outdated(fitted.data, store)
    return fitted


def save_model(fitted: "Recommender", output: Path, what: str, *, keep_previous: bool = False) -> None:
    if keep_previous:
        _copy(output, previous_of(output))
    fitted.save(output)
    say(f"Fitted {what} and saved {output} ({output.stat().st_size / 1e6:,.1f} MB).")
    if keep_previous:
        say(f"To go back to the one before: matinee rollback {output}")
    else:  # It is no longer the one before, and may hold users who were erased since.
        previous_of(output).unlink(missing_ok=True)


def model_at(path: Path) -> "Recommender | None":
    """The one that a fit would replace. Anything is better than a damaged file, or none."""
    with suppress(MatineeError):
        return matinee.load(path)
    return None


def read_with_store(
    source: Source, output: Path, old: "Recommender | None", events: str | None
) -> tuple["Dataset", str | None]:
    """The data, and the store that was applied to it unless one is among the sources."""
    from matinee.events import is_url, shown_location
    from matinee.live.finding import find_store, is_store

    is_named = any(is_store(one) for one in source.ratings if not (is_url(one) and source.query))
    if is_named and events is None:
        return source.read(), None
    store = find_store(output, None if old is None else old.data, events, create=False)
    if store is None and old is None:  # Only the data can tell whether another model's store is about its users.
        data = source.read()
        if (store := find_store(output, data, events, create=False)) is None:
            return data, None
        if "-" in source.ratings:
            raise MatineeError(f"{store} has served a model of this data; pass --events with it, or --events none")
    if store is not None:
        check_output(output, store)
        say(f"Applying the feedback, erasures and item changes in {shown_location(store)}.")
    return source.read(events=store), store


def _retire_outdated(data: "Dataset", location: str) -> None:
    """A server does this too when it loads the model, so a store that cannot be written is no failure."""
    from matinee.events import open_store
    from matinee.live.edition import catalog_date, outdated_by

    with suppress(MatineeError):
        with open_store(location, write=False) as store:
            changes = outdated_by(data, store, catalog_date(data, store))
        if changes:
            with open_store(location) as store:
                store.revise_items(changes)


def previous_of(model: Path) -> Path:
    return model.with_name(f"{model.name}.previous")


def _copy(source: Path, target: Path) -> None:
    with replacing(target, private=True) as draft:
        shutil.copyfile(source, draft)


def rollback(model: ModelFile) -> None:
    """Swap a model with the one that `fit --if-better` replaced. A running server follows."""
    if not (previous := previous_of(model)).is_file():
        raise MatineeError(f"there is no {previous}; `matinee fit --if-better` keeps one when it replaces a model")
    users = matinee.load(previous).info()["users"]
    if not model.exists():
        previous.replace(model)
    else:
        with replacing(previous, private=True) as draft:
            shutil.copyfile(model, draft)
            _copy(previous, model)
    say(f"{model} is the previous model again, with {users:,} users. Run this once more to undo it.")
