"""Print the reference page from the code's own declarations: `make reference`."""

import inspect
import re
from collections.abc import Iterator
from typing import Any, get_args

import matinee
from matinee.cli import application
from matinee.models.registry import MODELS, model_class
from matinee.models.settings import Range, settings_of
from matinee.query.options import OPTIONS, Options


def table(*rows: tuple[str, ...]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]])


def function(name: str, call: Any) -> Iterator[str]:
    declared = inspect.signature(call).parameters.values()
    shown = [one.replace(annotation=one.empty) for one in declared if one.name not in ("self", "cls")]
    yield f"### {name}"
    yield f"`{name}{inspect.Signature(shown)}`"
    yield inspect.getdoc(call) or ""
    if any(Options in get_args(one.annotation) for one in declared):
        yield f"Its [options](asking.md#options) are {', '.join(f'`{option}`' for option in OPTIONS)}."


def members(cls: type) -> Iterator[str]:
    """A class's fields, and those of its public methods and properties that have a docstring."""
    yield f"### matinee.{cls.__name__}"
    yield inspect.getdoc(cls) or ""
    rows = []
    for line in inspect.getsource(cls).splitlines():
        if field := re.fullmatch(r"    ([a-z]\w*): ([^=#]+)(?:=[^#]+)?(?:# (.*))?", line):
            rows.append((f"`{field[1]}`", field[3] or f"`{field[2].strip()}`"))
    for name in vars(cls):
        member = getattr(cls, name)
        if not name.startswith("_") and (inspect.isroutine(member) or isinstance(member, property)) and member.__doc__:
            parameters = inspect.signature(member).parameters if callable(member) else None
            called = "" if parameters is None else f"({', '.join(one for one in parameters if one != 'self')})"
            rows.append((f"`{name}{called}`", " ".join(member.__doc__.split())))
    yield table(("Member", "Meaning"), *rows)


def model(name: str) -> Iterator[str]:
    cls = model_class(name)
    yield f"### {cls.__name__} (`--model {name}`)"
    yield inspect.getdoc(cls) or ""
    rows = []
    for one in settings_of(cls).values():
        if isinstance(one.search, Range):
            tuned = f"{one.search.low:g} to {one.search.high:g}"
        else:
            tuned = ", ".join(map(str, one.search or ()))
        rows.append((f"`{one.name}`", str(one.default).lower(), one.allowed, tuned, one.help))
    if rows:
        yield table(("Setting", "Default", "Values", "Tuned over", "Meaning"), *rows)


def option(parameter: Any) -> tuple[str, str]:
    is_argument = parameter.param_type_name == "argument"
    words = [(parameter.metavar or parameter.name).upper()] if is_argument else [*parameter.opts, parameter.metavar]
    has_default = not parameter.required and parameter.default not in (None, False)
    return f"`{' '.join(filter(None, words))}`", parameter.help + f" Default: {parameter.default}." * has_default


def is_reading(parameter: Any) -> bool:
    return getattr(parameter, "panel", None) == "Reading"


def command(name: str, declared: Any) -> Iterator[str]:
    for word, inner in getattr(declared, "commands", {}).items():
        yield from command(f"{name} {word}", inner)
    if not hasattr(declared, "commands"):
        yield f"### {name}"
        yield declared.help
        reading = [f"`{one.opts[0]}`" for one in declared.params if is_reading(one)]
        yield table(("Argument", "Meaning"), *(option(one) for one in declared.params if not is_reading(one)))
        if reading:
            yield "It takes the reading options" + (f" {', '.join(reading)}." if len(reading) < 8 else ".")


def page() -> Iterator[str]:
    yield "# Reference"
    yield "Generated from the code by `make reference`."
    yield "## Python"
    for name in matinee.__all__:
        if inspect.isfunction(call := getattr(matinee, name)):
            yield from function(f"matinee.{name}", call)
    for name, call in vars(matinee.Recommender).items():
        if inspect.isfunction(call) and not name.startswith(("_", "is_")):
            yield from function(f"Recommender.{name}", call)
    yield "## Writing a model"
    for cls in (matinee.Dataset, matinee.Histories, matinee.Model, matinee.Scorer):
        yield from members(cls)
    yield "## Models"
    for name in MODELS:
        yield from model(name)
    yield "## Commands"
    commands = application()
    yield from command("matinee", commands)
    yield "### Reading options"
    yield table(("Option", "Meaning"), *(option(one) for one in commands.commands["fit"].params if is_reading(one)))


if __name__ == "__main__":
    print(*page(), sep="\n\n")
