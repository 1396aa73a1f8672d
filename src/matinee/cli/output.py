"""What the command shows: answers on standard output, and everything else on standard error."""

import json
import re
import shutil
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from matinee.progress import Listener

if TYPE_CHECKING:
    import polars as pl

    from matinee.evaluation.layout import Part

T = TypeVar("T")
LONGEST_TABLE = 1000  # Rows; Rich takes a millisecond for each, so longer answers are laid out plainly.
PATIENCE = 0.5  # Seconds of work before a progress bar appears.


def printable(text: str) -> str:
    """Titles and ids come from files, and must not steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def say(text: str) -> None:
    print(printable(text), file=sys.stderr)


def show_json(value: Any) -> None:
    print(json.dumps(value, default=str))


def cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.4f}" if abs(value) < 100 else f"{value:,.1f}"
    if isinstance(value, list):
        return ", ".join(map(cell, value))
    return "" if value is None else printable(str(value))


def show(frame: "pl.DataFrame", as_json: bool = False, title: str | None = None) -> None:
    if as_json:
        return show_json(frame.to_dicts())
    if len(frame) > LONGEST_TABLE or not sys.stdout.isatty():
        return _show_plainly(frame, title)
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console()
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name, dtype in frame.schema.items():
        style = "bold" if name == "title" else "dim" if name in ("item", "source") else None
        justify: Any = "right" if dtype.is_numeric() else "left"
        table.add_column(
            Text(printable(name)),
            justify=justify,
            style=style,
            overflow="fold",
            no_wrap=dtype.is_numeric(),
        )
    for row in frame.iter_rows():
        table.add_row(*(Text(cell(value)) for value in row))
    if title:
        console.print(Text(printable(title), "bold"))
    console.print(table)
    return None


def _show_plainly(frame: "pl.DataFrame", title: str | None) -> None:
    """Each row on one line, as a pipe wants it."""
    if title:
        print(printable(title))
    columns = []
    for column in frame:
        cells = [printable(column.name), *map(cell, column.to_list())]
        width, pad = max(map(len, cells)), str.rjust if column.dtype.is_numeric() else str.ljust
        columns.append([pad(text, width) for text in cells])
    sys.stdout.writelines("   ".join(row).rstrip() + "\n" for row in zip(*columns, strict=True))


def show_parts(parts: "list[Part]") -> None:
    from rich.console import Console

    from matinee.evaluation.layout import WIDTH, Headline, as_text

    console, width = Console(), min(WIDTH, shutil.get_terminal_size((WIDTH, 0)).columns)
    for part in parts:
        text = "\n".join(map(printable, as_text([part], width).split("\n")))
        console.out(f"\n{text}", style="bold" if isinstance(part, Headline) else None, highlight=False)


def save_report(result: Any, path: Path | None, **options: list[str]) -> None:
    if path:
        from matinee.reports import write_report

        write_report(result, path, **options)
        say(f"Wrote {path}.")


class Terminal(Listener):
    def __init__(self) -> None:
        self.has_bar, self.said = False, set[str]()

    def track(self, steps: Iterable[T], label: str, total: int | None) -> Iterable[T]:
        return self._with_bar(steps, label, total) if sys.stderr.isatty() else steps

    def _with_bar(self, steps: Iterable[T], label: str, total: int | None) -> Iterator[T]:
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        bar, start, shown = Progress(console=Console(stderr=True), transient=True), time.monotonic(), False
        task = bar.add_task(escape(label), total=total)
        try:
            for step in steps:
                if not self.has_bar and time.monotonic() - start > PATIENCE:
                    self.has_bar = shown = True
                    bar.start()
                yield step
                bar.advance(task)
        finally:
            if shown:
                bar.stop()
                self.has_bar = False

    def note(self, text: str) -> None:
        if text not in self.said:
            self.said.add(text)
            say(text)

    def warn(self, text: str) -> None:
        self.note(f"Note: {text}")
