"""Arguments and options that several commands share."""

import functools
import inspect
import os
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from matinee.errors import MatineeError
from matinee.models.registry import DEFAULT, MODELS

if TYPE_CHECKING:
    from matinee.data.dataset import Dataset
    from matinee.models.base import Model

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file written by `matinee fit`.", show_default=False)]
ModelName = Annotated[str, Option("--model", metavar="NAME", help=f"One of {', '.join(MODELS)}.")]
Settings = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting of the model.")]
Length = Annotated[int, Option("-n", help="How many to list.")]
Where = Annotated[list[str] | None, Option(metavar="CONDITION", help='Such as genres=Comedy or "year>=1990".')]
IncludeSeen = Annotated[bool, Option("--include-seen", help="Allow what was already seen or bought.")]
Diversity = Annotated[float, Option(metavar="0..1", help="Make each user's list less alike.")]
Novelty = Annotated[float, Option(metavar="0..1", help="Favor less-known items.")]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else, on standard output.")]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Also write a report with pictures.")]


def reading(help: str, metavar: str | None = None) -> Any:
    return Option(help=help, metavar=metavar, rich_help_panel="Reading", show_default=False)


UserColumn = Annotated[str | None, reading("The column of user ids.", "NAME")]
ItemColumn = Annotated[str | None, reading("The column of item ids.", "NAME")]
RatingColumn = Annotated[str | None, reading("The column of ratings, counts or events.", "NAME")]
TimeColumn = Annotated[str | None, reading("The column of times.", "NAME")]
TimeFormat = Annotated[str | None, reading("How times are written, such as %d/%m/%Y or day-first.", "FORMAT")]


@dataclass(frozen=True)
class Source:
    """What to read: the arguments of `matinee.read`."""

    ratings: Annotated[list[str], Argument(help="Logs of who rated, watched or bought what; - is standard input.")]
    items: Annotated[list[str] | None, reading("A catalog with titles, genres and so on.", "FILE")] = None
    users: Annotated[list[str] | None, reading("Attributes of users.", "FILE")] = None
    user_column: UserColumn = None
    item_column: ItemColumn = None
    rating_column: RatingColumn = None
    time_column: TimeColumn = None
    time_format: TimeFormat = None
    feedback: Annotated[str | None, reading("stars, thumbs, counts, events or pairs.", "KIND")] = None
    scale: Annotated[str | None, reading("The lowest and highest rating, such as 1..7.", "LOW..HIGH")] = None
    decimal: Annotated[str | None, reading('The decimal mark, "." or ",".', "MARK")] = None
    weight: Annotated[list[str] | None, reading("An event's weight, such as share=5.", "EVENT=WEIGHT")] = None
    min_item_ratings: Annotated[int | None, reading("Drop items with fewer ratings.", "N")] = None
    min_user_ratings: Annotated[int | None, reading("Drop users with fewer ratings.", "N")] = None
    pivot: Annotated[bool, reading("The file has one row a user and one column an item.")] = False

    def read(self) -> "Dataset":
        """Read the data, and say how it was understood."""
        from matinee import progress
        from matinee.data.reading import describe, read

        data = read(**{name: value for name, value in asdict(self).items() if value is not None})
        for line in describe(data):
            progress.note(line)
        return data

    def protect(self, output: Path | None) -> None:
        """Refuse, before any work, an output that cannot be written or would replace an input."""
        check_output(output, *self.ratings, *self.items or [], *self.users or [])


def check_output(output: Path | None, *inputs: str | Path) -> None:
    if output is None:
        return
    if not output.parent.is_dir() or output.is_dir():
        raise MatineeError(f"cannot write {output}: give a file name in a folder that exists")
    if not os.access(output.resolve().parent, os.W_OK):
        raise MatineeError(f"cannot write {output}: its folder is read-only; choose another")
    if output.exists() and any(output.samefile(path) for name in inputs for path in _files_read(Path(name))):
        raise MatineeError(f"{output} is also an input; write to another file")


def _files_read(source: Path) -> list[Path]:
    if not source.is_dir():
        return [source] if source.exists() else []
    from matinee.data.reading.archives import files_in
    from matinee.data.reading.sources import ITEMS, LOGS, USERS

    files = files_in(source)[1]
    known = [file for file in files if any(usual.fullmatch(file.base) for usual in (LOGS, ITEMS, USERS))]
    return [file.path for file in known or files if file.path]


def with_source(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command every field of `Source` as an argument or option, and pass it the `Source` first."""
    first, *own = inspect.signature(command).parameters.values()
    kind = first.annotation  # `Source`, or a subclass of it.

    @functools.wraps(command)
    def run(**options: Any) -> None:
        command(kind(**{field.name: options.pop(field.name) for field in fields(kind)}), **options)

    parameters = [*inspect.signature(kind).parameters.values(), *own]
    run.__signature__ = inspect.Signature([one.replace(kind=one.KEYWORD_ONLY) for one in parameters])  # type: ignore[attr-defined]
    run.__annotations__ = {one.name: one.annotation for one in parameters}
    return run


def assignments(texts: list[str] | None, option: str) -> dict[str, str]:
    """`KEY=VALUE` texts as a dict."""
    for text in texts or []:
        if "=" not in text:
            raise MatineeError(f'{option} takes KEY=VALUE, not "{text}"')
    return {key.strip(): value.strip() for key, _, value in (text.partition("=") for text in texts or [])}


def chosen_model(name: str = DEFAULT, settings: list[str] | None = None) -> "Model":
    from matinee.models.base import as_model

    return as_model(name).with_settings(assignments(settings, "--set"))
