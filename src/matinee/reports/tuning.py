"""The report of `tune`."""

from typing import Any

import polars as pl

from matinee.evaluation import Tuning, wording
from matinee.evaluation.entrants import as_text
from matinee.reports import comparison
from matinee.reports.charts import GRAY, PALETTE, Spec, axis, chart, texts
from matinee.reports.page import Html, card, page

SHOWN_TRIALS = 50
LOG_SPAN = 20  # A setting whose values differ by this factor gets a logarithmic axis.


def tuning_page(result: Tuning) -> str:
    rows, test = result.to_frame().drop_nulls("value"), result.test
    figures = {f"best {result.title} in validation": wording.trials(result, 1).rows[0][1]}
    if test and (tuned := test.deciding.get(wording.TUNED)):
        figures["on test data"] = tuned.text()
    figures |= {"trials": f"{len(result.trials):,}", "searching": f"{sum(one.seconds for one in result.trials):,.1f} s"}
    failures = dict.fromkeys(f"A trial failed: {trial.error}." for trial in result.trials if trial.error)
    cards = [
        comparison.standings(test, "On untouched test data") if test else None,
        progress(result, rows),
        *(effect(result, rows, name) for name in result.searched),
        card(
            "The best trials", "By their validation figure.", wording.trials(result, SHOWN_TRIALS), *failures, wide=True
        ),
        comparison.all_metrics(test) if test else None,
    ]
    return page("Tuning", f"Tuning {result.start.name}", result.verdict, figures, cards)


def progress(result: Tuning, rows: pl.DataFrame) -> Html:
    record = rows["value"].cum_min() if result.metric.lower_is_better else rows["value"].cum_max()
    line: Spec = {"x": rows["trial"].to_list(), "y": record.to_list(), "mode": "lines", "name": "best so far"}
    line |= {"line": {"color": PALETTE[0], "shape": "hv", "width": 2.4}, "hoverinfo": "skip"}
    x = axis("Trial", dtick=max(1, len(result.trials) // 10))
    figure = chart([line, _points(result, rows, rows["trial"].to_list())], x, axis(result.title), showlegend=True)
    return card("Progress", wording.search(result), figure, wide=True)


def effect(result: Tuning, rows: pl.DataFrame, name: str) -> Html:
    rows = rows.sort(name, maintain_order=True)  # An axis of categories takes them in the order that they come.
    values = rows[name].to_list()
    if rows[name].dtype.is_numeric() and None not in values:
        x = (
            axis(name, type="log", minorloglabels="complete")
            if 0 < LOG_SPAN * min(values) <= max(values)
            else axis(name)
        )
    else:
        values = texts(map(as_text, values))
        x = axis(name, type="category", showgrid=False)
    figure = chart([_points(result, rows, values)], x, axis(result.title), 260)
    return card(name, "Each dot is a trial, and the red one is the best.", figure)


def _points(result: Tuning, rows: pl.DataFrame, x: list[Any]) -> Spec:
    is_best = (rows["trial"] == result.ranked[0].number).to_list()
    marker = {"color": [PALETTE[0] if best else GRAY for best in is_best], "size": [9 + 4 * best for best in is_best]}
    settings = [", ".join(f"{name}={as_text(row[name])}" for name in result.searched) for row in rows.to_dicts()]
    points = {"x": x, "y": rows["value"].to_list(), "mode": "markers", "marker": marker | {"opacity": 0.9}}
    return points | {"name": "trials", "text": texts(settings), "hovertemplate": "%{y:.4f}<br>%{text}<extra></extra>"}
