"""Arguments and options that several commands share."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from matinee.cli.declaring import Argument, Option
from matinee.errors import MatineeError
from matinee.models.registry import DEFAULT, MODELS

if TYPE_CHECKING:
    from matinee.models.base import Model

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file written by `matinee fit`.")]
ModelName = Annotated[str, Option("--model", metavar="NAME", help=f"One of {', '.join(MODELS)}, or an installed one.")]
Settings = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting of the model.")]
Length = Annotated[int, Option("-n", help="How many to list.")]
Where = Annotated[list[str] | None, Option(metavar="CONDITION", help='Such as genres=Comedy or "year>=1990".')]
IncludeSeen = Annotated[bool, Option("--include-seen", help="List what comes next, repeats included.")]
Diversity = Annotated[float, Option(metavar="0..1", help="Make a list less alike.")]
Novelty = Annotated[float, Option(metavar="0..1", help="Favor less-known items; 1 leaves the famous out.")]
Events = Annotated[
    str | None,
    Option(
        "--events",
        metavar="STORE",
        help="The event store: a file, a postgresql:// URL, or none.",
        show_default="$MATINEE_EVENTS, or the one beside the model",
    ),
]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else, on standard output.")]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Also write a report with pictures.")]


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


def assignments(texts: list[str] | None, option: str) -> dict[str, str]:
    """`KEY=VALUE` texts as a dict."""
    for text in texts or []:
        if "=" not in text:
            raise MatineeError(f'{option} takes KEY=VALUE, not "{text}"')
    return {key.strip(): value.strip() for key, _, value in (text.partition("=") for text in texts or [])}


def chosen_model(name: str = DEFAULT, settings: list[str] | None = None) -> "Model":
    from matinee.models.base import as_model

    return as_model(name).with_settings(assignments(settings, "--set"))
