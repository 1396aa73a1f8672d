"""Plotly figures as plain dicts, in one style."""

import json
from collections.abc import Iterable, Mapping
from colorsys import hls_to_rgb
from html import escape
from typing import Any

import polars as pl

from matinee.reports.page import Html

Spec = dict[str, Any]
# Middle tones, which show on both a light and a dark page. Text and grid lines take their colors from the stylesheet.
PALETTE = ["#d1405c", "#1f93a8", "#e09f3e", "#7c7fd0", "#5a9a52", "#e08ac0", "#a9714b", "#6cb8f0", "#9c3fb0", "#b5b52e"]
GRAY = "#98a0ae"
LABEL = 18  # The characters in a line of an axis label, which has two at most.
AXIS = {"automargin": True, "fixedrange": True, "ticklabelstandoff": 6}
LAYOUT = {
    "font": {"family": "system-ui, Segoe UI, sans-serif", "size": 12.5},
    "margin": {"l": 8, "r": 16, "t": 8, "b": 8},
    "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
    "hoverlabel": {"namelength": -1},
    "showlegend": False,
}


def distinct_colors(count: int) -> list[str]:
    if count <= len(PALETTE):
        return PALETTE[:count]
    shades = (hls_to_rgb(at / count, 0.44 + 0.2 * (at % 2), 0.6) for at in range(count))
    return ["#" + bytes(round(255 * part) for part in shade).hex() for shade in shades]


def text(value: Any) -> str:
    """Plotly reads tags and entities in labels, so outside text must be escaped for it too."""
    return escape(str(value), quote=False)


def texts(values: Iterable[Any]) -> list[str]:
    return list(map(text, values))


def axis(title: str = "", **options: Any) -> Spec:
    return AXIS | {"title": {"text": text(title), "standoff": 10}} | options


def short(value: Any, width: int = 2 * LABEL) -> str:
    """Without its middle if it is long: labels that start alike tend to end differently."""
    name = str(value)
    return name if len(name) <= width else f"{name[: width // 2]}…{name[1 - width // 2 :]}"


def _label(value: Any) -> str:
    """On two lines if it is long, broken after a space, colon or comma where that is enough."""
    if len(name := short(value)) <= LABEL:
        return text(name)
    breaks = [at for at in range(len(name) - LABEL, LABEL + 1) if at and name[at - 1] in " :,"]
    at = max(breaks, default=LABEL)
    return f"{text(name[:at])}<br>{text(name[at:])}"


def names(values: Iterable[Any], title: str = "", **options: Any) -> Spec:
    """An axis of names in a given order, even if they look like numbers."""
    return axis(title, type="category", categoryorder="array", categoryarray=texts(values), showgrid=False, **options)


def row_names(values: Iterable[Any], notes: Iterable[str] | None = None) -> Spec:
    """An upright axis of names, from the top. Long ones are wrapped and cut, to leave the chart its room."""
    values = list(values)
    labels = [_label(value) + note for value, note in zip(values, notes or [""] * len(values), strict=True)]
    return names(values, autorange="reversed", tickvals=texts(values), ticktext=labels)


def legend(colors: Mapping[str, str]) -> Html:
    """Outside the chart, where any number of long names can wrap."""
    keys = (f'<li><i style="background:{color}"></i>{escape(name)}</li>' for name, color in colors.items())
    return Html(f'<ul class="key">{"".join(keys)}</ul>')


def error_bars(rows: pl.DataFrame, color: str) -> Spec:
    """From the columns `value`, `low` and `high`."""
    above, below = ((rows[end] - rows["value"]).abs().to_list() for end in ("high", "low"))
    return {"array": above, "arrayminus": below, "color": color, "thickness": 1.6, "width": 0}


def chart(traces: list[Spec], x: Spec, y: Spec, height: int = 320, **layout: Any) -> Html:
    figure = json.dumps({"data": traces, "layout": LAYOUT | {"xaxis": x, "yaxis": y, "height": height} | layout})
    return Html(f'<div class="chart" style="height:{height}px" data-figure="{escape(figure)}"></div>')


def intervals(rows: pl.DataFrame, x: Spec, colors: Mapping[str, str] | None = None) -> Html:
    """A dot and a whisker for each row of `name`, `value`, `low` and `high`."""
    traces = []
    for row, own in zip(rows.iter_slices(1), distinct_colors(len(rows)), strict=True):
        color = (colors or {}).get(row["name"][0], own)
        point = {
            "x": row["value"].to_list(),
            "y": texts(row["name"]),
            "error_x": error_bars(row, color) | {"thickness": 3},
        }
        hover = {"text": texts(row["name"]), "hoverinfo": "x+text"}
        traces.append(point | hover | {"marker": {"color": color, "size": 12}, "mode": "markers"})
    return chart(traces, {"hoverformat": ".4f"} | x, row_names(rows["name"]), 80 + 38 * len(rows))
