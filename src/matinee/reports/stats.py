"""The report of `matinee stats`."""

from typing import Any

from matinee.evaluation.layout import Grid
from matinee.online import wording
from matinee.reports.charts import PALETTE, Spec, axis, chart, names, text
from matinee.reports.page import Html, card, page

TITLES = {"click_through": "Click-through", "conversion": "Conversion"}


def stats_page(stats: dict[str, Any]) -> str:
    if not stats["lists"]:
        return page("Online statistics", "Nothing to show yet", wording.NOTHING, {}, [])
    figures = {name: f"{stats[name]:,}" for name in ("lists", "users")}
    figures |= {title.lower(): f"{stats[rate]['value']:.1%}" for rate, title in TITLES.items()}
    cards = [
        *(
            card(f"Split: {test['split']}", test["verdict"], Grid(*wording.table(test["models"], "model")), wide=True)
            for test in stats["splits"]
        ),
        *(by_day(stats["days"], rate) for rate in TITLES),
        _table("By placement", stats["placements"], "placement"),
        _table("By placement and model", stats["models"], "placement", "model"),
        _table("By day", stats["days"], "day", "placement", "model"),
    ]
    return page("Online statistics", "How the lists did", wording.summary(stats), figures, cards)


def _table(title: str, rows: list[dict[str, Any]], *keys: str) -> Html:
    return card(title, "With 95% intervals over users.", Grid(*wording.table(rows, *keys)), wide=True)


def by_day(days: list[dict[str, Any]], rate: str) -> Html:
    series: dict[str, list[dict[str, Any]]] = {}
    for row in days:
        series.setdefault(f"{row['placement']} · {row['model']}", []).append(row)
    traces: list[Spec] = []
    for at, (name, rows) in enumerate(series.items()):
        color, found = PALETTE[at % len(PALETTE)], [row[rate] for row in rows]
        above, below = (
            [None if one[end] is None else abs(one[end] - one["value"]) for one in found] for end in ("high", "low")
        )
        bars = {"array": above, "arrayminus": below, "color": color, "thickness": 1.2, "width": 0}
        points = {"x": [row["day"] for row in rows], "y": [one["value"] for one in found], "error_y": bars}
        traces.append(points | {"name": text(name), "mode": "lines+markers", "line": {"color": color}})
    x, y = names(sorted({row["day"] for row in days}), nticks=6), axis(tickformat=".1%", rangemode="tozero")
    return card(TITLES[rate], "By day, in UTC.", chart(traces, x, y, showlegend=True, scattermode="group"))
