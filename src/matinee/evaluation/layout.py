"""A result as paragraphs and tables of text, and those set for a terminal or as HTML."""

import re
import textwrap
from collections.abc import Iterator
from html import escape
from typing import NamedTuple

WIDTH, GAP, WIDEST_LABEL = 100, 2, 26


class Grid(NamedTuple):
    """A table whose first column names its rows."""

    header: list[str]
    rows: list[list[str]]


class Headline(str):
    """A paragraph that stands out."""


Part = str | Grid


def as_text(parts: list[Part], width: int = WIDTH) -> str:
    """A table that is too wide is continued below, with its first column repeated."""
    blocks: list[str] = []
    for part in parts:
        blocks += _tables(part, width) if isinstance(part, Grid) else ["\n".join(_wrapped(part, width))]
    return "\n\n".join(blocks)


def _breakable(label: str) -> str:
    """A label such as `als:factors=8,l2=3` may break after its colon or a comma."""
    return re.sub("([:,])", "\\1\n", label)


def _wrapped(text: str, width: int) -> list[str]:
    if " " in text or len(text) <= width:
        return textwrap.wrap(text, width, break_on_hyphens=False) or [""]
    return [line.replace(" ", "") for line in textwrap.wrap(_breakable(text), width)]


def _tables(grid: Grid, width: int) -> Iterator[str]:
    columns = []
    for at, (head, *cells) in enumerate(zip(grid.header, *grid.rows, strict=True)):
        room = min(max(map(len, [*cells, *_breakable(head).split("\n")])), WIDEST_LABEL) or 1
        lines = [_wrapped(cell, room) for cell in (head, *cells)]
        columns.append([[line.rjust(room) if at else line.ljust(room) for line in cell] for cell in lines])
    first, *rest = columns
    while rest:
        shown = [first, rest.pop(0)]
        while rest and sum(len(column[0][0]) + GAP for column in shown) + len(rest[0][0][0]) <= width:
            shown.append(rest.pop(0))
        head, *rows = (_lines(cells) for cells in zip(*shown, strict=True))
        yield "\n".join(line.rstrip() for line in (*head, "─" * len(head[0]), *(line for row in rows for line in row)))


def _lines(cells: tuple[list[str], ...]) -> list[str]:
    height = max(map(len, cells))
    padded = (cell + [" " * len(cell[0])] * (height - len(cell)) for cell in cells)
    return [(" " * GAP).join(line) for line in zip(*padded, strict=True)]


def as_html(parts: list[Part]) -> str:
    return "\n".join(map(_html, parts))


def _heading(text: str) -> str:
    return _breakable(escape(text)).replace("\n", "<wbr>")


def _row_name(text: str) -> str:
    """Any second line is a note."""
    name, _, note = escape(text).partition("\n")
    return f"<th>{name} <small>{note}</small></th>" if note else f"<th>{name}</th>"


def _cell(column: str, text: str) -> str:
    """A narrow screen shows the column's name beside each cell."""
    return f'<td data-column="{escape(column)}">{escape(text)}</td>'


def _html(part: Part) -> str:
    if not isinstance(part, Grid):
        return f"<p><strong>{escape(part)}</strong></p>" if isinstance(part, Headline) else f"<p>{escape(part)}</p>"
    head = "".join(f"<th>{cell}</th>" for cell in map(_heading, part.header))
    rows = "".join(
        f"<tr>{_row_name(name)}{''.join(map(_cell, part.header[1:], cells))}</tr>" for name, *cells in part.rows
    )
    return f"<table><thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table>"
