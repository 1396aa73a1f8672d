"""The report of `tune`."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from matinee.evaluation import Tuning
from matinee.evaluation.candidates import as_text, label
from matinee.evaluation.holdout import source_names
from matinee.evaluation.trials import TUNED, UNTUNED
from matinee.evaluation.wording import tuning as wording
from matinee.reports import comparison
from matinee.reports.charts import GRAY, PALETTE, Spec, axis, chart, error_bars, texts
from matinee.reports.page import Html, card, code, page
from matinee.words import listed

SHOWN_TRIALS = 50
LOG_SPAN = 20  # A setting whose values differ by this factor gets a logarithmic axis.


def tuning_page(result: Tuning, reading: Sequence[str]) -> str:
    rows, test = result.to_frame().drop_nulls("value"), result.test
    figures = {f"best {result.title} in validation": wording.trials(result, 1).rows[0][1]}
    if test and (used := test.deciding.get(TUNED if result.best == result.ranked[0].model else UNTUNED)):
        figures["the settings to use, on test data"] = used.text()
    figures |= {"trials": f"{len(result.trials):,}", "searching": f"{sum(one.seconds for one in result.trials):,.1f} s"}
    failures = dict.fromkeys(f"A trial failed: {trial.error}." for trial in result.trials if trial.error)
    best_trials = wording.trials(result, SHOWN_TRIALS)
    cards = [
        settings(result, reading),
        comparison.standings(test, "On untouched test data") if test else None,
        progress(result, rows),
        mattered(result),
        *(effect(result, rows, name) for name in result.searched),
        card("The best trials", "By their validation figure.", best_trials, *failures, wide=True),
        comparison.all_metrics(test) if test else None,
    ]
    kind = f"Tuning · {listed(source_names(result.data), 3) or 'the data'}"
    return page(kind, f"Tuning {result.start.name}", result.verdict, figures, cards)


def settings(result: Tuning, reading: Sequence[str]) -> Html:
    calls = code(wording.fit_command(result, reading)), code(f'matinee.fit(data, "{label(result.best)}")')
    caption = "Either line fits this model." + (
        "" if reading else " Give the command your options for reading the data."
    )
    return card("The settings to use", caption, *calls, wording.settings(result), wide=True)


def progress(result: Tuning, rows: pl.DataFrame) -> Html:
    record = rows["value"].cum_min() if result.metric.lower_is_better else rows["value"].cum_max()
    line: Spec = {"x": rows["trial"].to_list(), "y": record.to_list(), "mode": "lines"}
    line |= {"line": {"color": PALETTE[0], "shape": "hv", "width": 2.4}, "hoverinfo": "skip"}
    x = axis("Trial", dtick=max(1, len(result.trials) // 10))
    figure = chart([line, _points(result, rows, rows["trial"].to_list())], x, axis(result.title))
    caption = f"{wording.search(result)} Bars are 95% intervals, and the line is the best so far."
    return card("Progress", caption, figure, wide=True)


def mattered(result: Tuning) -> Html | None:
    if not (said := wording.what_mattered(result)):
        return None
    method = (
        "Each row is the mean of the trials with a setting's best values less that of those with its worst, paired "
        "user by user. The other settings vary too, so outside a full grid it is a rough guide."
    )
    return card("What mattered", said, wording.effects(result), method, wide=True)


def effect(result: Tuning, rows: pl.DataFrame, name: str) -> Html:
    rows = rows.sort(name, maintain_order=True)  # An axis of categories takes them in the order that they come.
    values = rows[name].to_list()
    if rows[name].dtype.is_numeric() and None not in values:
        is_log = 0 < LOG_SPAN * min(values) <= max(values)
        x = axis(name, type="log", minorloglabels="complete") if is_log else axis(name)
    else:
        values = texts(map(as_text, values))
        x = axis(name, type="category", showgrid=False)
    figure = chart([_points(result, rows, values)], x, axis(result.title), 260)
    return card(name, "Each dot is a trial with its 95% interval, and the red one is the best.", figure)


def _points(result: Tuning, rows: pl.DataFrame, x: list[Any]) -> Spec:
    is_best = (rows["trial"] == result.ranked[0].number).to_list()
    marker = {"color": [PALETTE[0] if best else GRAY for best in is_best], "size": [9 + 4 * best for best in is_best]}
    settings = [
        "<br>".join(texts(f"{name}={as_text(row[name])}" for name in result.searched)) for row in rows.to_dicts()
    ]
    points = {"x": x, "y": rows["value"].to_list(), "mode": "markers", "error_y": error_bars(rows, GRAY + "80")}
    hover = {"text": settings, "hovertemplate": "%{y:.4f}<br>%{text}<extra></extra>"}
    return points | hover | {"marker": marker | {"opacity": 0.9, "line": {"width": 0}}}
