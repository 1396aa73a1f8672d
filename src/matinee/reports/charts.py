"""Plotly figures as plain dicts, in one style."""

import json
from collections.abc import Iterable
from html import escape
from typing import Any

import polars as pl

from matinee.reports.page import Html

Spec = dict[str, Any]
PALETTE = ["#a3203a", "#1f7a8c", "#e09f3e", "#5b5f97", "#5a9a52", "#d16ba5", "#7a5230", "#4fa3e0", "#202430", "#a8a830"]
GRAY = "#98a0ae"
AXIS = {
    "automargin": True,
    "gridcolor": "#efede8",
    "zerolinecolor": "#cfcbc2",
    "fixedrange": True,
    "ticklabelstandoff": 6,
}
LAYOUT = {
    "font": {"family": "system-ui, Segoe UI, sans-serif", "size": 12.5, "color": "#3b4252"},
    "margin": {"l": 8, "r": 16, "t": 8, "b": 8},
    "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
    "hoverlabel": {"namelength": -1},
    "showlegend": False,
}


def text(value: Any) -> str:
    """Plotly reads tags and entities in labels, so outside text must be escaped for it too."""
    return escape(str(value), quote=False)


def texts(values: Iterable[Any]) -> list[str]:
    return list(map(text, values))


def axis(title: str = "", **options: Any) -> Spec:
    return AXIS | {"title": {"text": text(title), "standoff": 10}} | options


def names(values: Iterable[Any], title: str = "", **options: Any) -> Spec:
    """An axis of names in a given order, even if they look like numbers."""
    return axis(title, type="category", categoryorder="array", categoryarray=texts(values), showgrid=False, **options)


def error_bars(rows: pl.DataFrame, color: str) -> Spec:
    """From the columns `value`, `low` and `high`."""
    above, below = ((rows[end] - rows["value"]).abs().to_list() for end in ("high", "low"))
    return {"array": above, "arrayminus": below, "color": color, "thickness": 1.6, "width": 0}


def chart(traces: list[Spec], x: Spec, y: Spec, height: int = 320, **layout: Any) -> Html:
    figure = json.dumps({"data": traces, "layout": LAYOUT | {"xaxis": x, "yaxis": y, "height": height} | layout})
    return Html(f'<div class="chart" style="height:{height}px" data-figure="{escape(figure)}"></div>')
