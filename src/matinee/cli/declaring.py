"""Commands from annotated functions, on Click.

A parameter is `name: Annotated[type, Option(...)]` or the same with `Argument`. One whose type is a dataclass stands
for all of that class's fields. Typer reads such signatures too, but takes a fifth of a second longer to start.
"""

import inspect
from collections import defaultdict
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin

import click

TYPES: dict[type, Any] = {Path: click.Path(path_type=Path)}


class Option:
    """The keywords are Click's. `panel` is the heading that it has in the help."""

    def __init__(self, *names: str, panel: str = "Options", **keywords: Any) -> None:
        self.names, self.panel, self.keywords = names, panel, keywords


class Argument(Option):
    pass


class PanelOption(click.Option):
    panel: str


class Command(click.Command):
    panel = "Commands"

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = [one for one in self.get_params(ctx) if isinstance(one, click.Option)]
        _write_panels(formatter, [(getattr(one, "panel", "Options"), one.get_help_record(ctx)) for one in options])


class Group(Command, click.Group):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        super().format_options(ctx, formatter)
        commands: Any = self.commands
        _write_panels(formatter, [(one.panel, (name, one.get_short_help_str(120))) for name, one in commands.items()])


def _write_panels(formatter: click.HelpFormatter, rows: list[tuple[str, Any]]) -> None:
    panels = defaultdict(list)
    for panel, row in rows:
        panels[panel].append(row)
    for panel, held in panels.items():
        with formatter.section(panel):
            formatter.write_dl(held)


def command(function: Callable[..., None]) -> Command:
    declared = inspect.signature(function).parameters.values()
    groups: dict[str, Any] = {one.name: one.annotation for one in declared if is_dataclass(one.annotation)}

    def run(**given: Any) -> None:
        values = {name: list(value) or None if isinstance(value, tuple) else value for name, value in given.items()}
        for name, kind in groups.items():
            values[name] = kind(**{field.name: values.pop(field.name) for field in fields(kind)})
        function(**values)

    parameters = [
        _parameter(part)
        for one in declared
        for part in (inspect.signature(one.annotation).parameters.values() if one.name in groups else [one])
    ]
    return Command(function.__name__.replace("_", "-"), callback=run, params=parameters, help=function.__doc__)


def _parameter(declared: inspect.Parameter) -> click.Parameter:
    kind, mark = get_args(declared.annotation)
    kind = get_args(kind)[0] if isinstance(kind, UnionType) else kind  # From `X | None`.
    is_list = get_origin(kind) is list
    kind = get_args(kind)[0] if is_list else kind
    keywords = {"type": TYPES.get(kind, kind), "required": declared.default is declared.empty} | mark.keywords
    if not keywords["required"]:
        keywords["default"] = declared.default
    if isinstance(mark, Argument):
        return click.Argument([declared.name], nargs=-1 if is_list else 1, **keywords)
    names = mark.names or [f"--{declared.name.replace('_', '-')}"]
    keywords.setdefault("show_default", kind is not bool)
    option = PanelOption([*names, declared.name], multiple=is_list, is_flag=kind is bool or None, **keywords)
    option.panel = mark.panel
    return option
