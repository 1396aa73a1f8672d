"""The report of `evaluate`."""

from collections.abc import Sequence
from itertools import cycle

import polars as pl

from matinee.evaluation import Evaluation, wording
from matinee.evaluation.layout import Grid
from matinee.evaluation.metrics import METRICS
from matinee.evaluation.slices import MOST
from matinee.evaluation.wording import BASELINE
from matinee.reports.charts import GRAY, PALETTE, Spec, axis, chart, error_bars, names, text, texts
from matinee.reports.page import Html, card, page

CAPTIONS = {
    "history": "How many items a user had when the list was made.",
    "popularity": "The head, middle and tail of the catalog each drew a third of the training ratings.",
}


def comparison_page(result: Evaluation, by: Sequence[str]) -> str:
    headline, _, lead = result.verdict.partition(". ")
    leader = result.deciding[result.ranking[0]]
    figures = {
        f"best {result.title(result.metric)}": wording.standings(result).rows[0][1],
        "items judged" if result.metric.table == "neighbors" else "test users": f"{leader.users:,}",
        "training ratings": f"{round(result.facts['training_ratings'] / result.facts['folds']):,}",
        "models": str(len(result.ranking)),
    }
    cards = [
        standings(result, "Standings"),
        figures_card(result),
        differences(result),
        curve(result),
        against_coverage(result),
        *(slices(result, way) for way in dict.fromkeys([*usual_slices(result), *by])),
        all_metrics(result),
    ]
    return page("Model comparison", headline.removesuffix("."), lead, figures, cards)


def colors(result: Evaluation) -> dict[str, str]:
    rivals = [name for name in result.ranking if name != BASELINE]
    return dict(zip(rivals, cycle(PALETTE), strict=False)) | {BASELINE: GRAY}


def standings(result: Evaluation, title: str) -> Html:
    return card(title, wording.method(result), wording.standings(result), *wording.notes(result), wide=True)


def figures_card(result: Evaluation) -> Html:
    metric, rows = result.metric, result.comparisons().filter(metric=result.metric.name)
    caption = f"{metric.meaning}. {'Less' if metric.lower_is_better else 'More'} is better. Bars are 95% intervals."
    return card(result.title(metric), caption, _intervals(result, rows, axis(result.title(metric))))


def differences(result: Evaluation) -> Html | None:
    rows = result.comparisons().filter(pl.col("model") != BASELINE, metric=result.metric.name)
    rows = rows.select("model", value="vs_popular", low="vs_popular_low", high="vs_popular_high")
    if rows.is_empty():
        return None
    caption = "Paired user by user, which is sharper than comparing two bars. A bar that crosses 0 could be chance."
    x = axis(f"Difference in {result.title(result.metric)}", rangemode="tozero", zerolinewidth=2)
    return card("Against plain popularity", caption, _intervals(result, rows, x))


def _intervals(result: Evaluation, rows: pl.DataFrame, x: Spec) -> Html:
    traces = []
    for (name,), row in rows.group_by("model", maintain_order=True):
        color = colors(result)[str(name)]
        point = {"x": row["value"].to_list(), "y": [text(name)], "error_x": error_bars(row, color) | {"thickness": 3}}
        traces.append(point | {"marker": {"color": color, "size": 12}, "mode": "markers", "hoverinfo": "x"})
    y = names(rows["model"], autorange="reversed")
    return chart(traces, x | {"hoverformat": ".4f"}, y, 80 + 38 * len(result.ranking))


def curve(result: Evaluation) -> Html | None:
    if result.metric.table != "likes":
        return None
    rows, traces = result.curve(), []
    for name, color in colors(result).items():
        own = rows.filter(model=name)
        line = {"x": own["k"].to_list(), "y": own["value"].to_list(), "line": {"color": color, "width": 2.4}}
        traces.append(line | {"name": text(name), "mode": "lines" if len(own) > 1 else "markers"})
    title = result.metric.title.format(k="K")
    x, y = axis("K, the length of the list"), axis(title, rangemode="tozero", hoverformat=".4f")
    figure = chart(traces, x, y, 360, showlegend=True, hovermode="x unified")
    return card("Against list length", "Whether the order of the models holds for shorter and longer lists.", figure)


def against_coverage(result: Evaluation) -> Html | None:
    if result.metric.name == "coverage" or "coverage" not in result.estimates:
        return None
    rows, traces = result.comparisons(), []
    for name in filter(result.deciding.__contains__, result.ranking):
        x, y = (rows.filter(model=name, metric=metric) for metric in ("coverage", result.metric.name))
        color = colors(result)[name]
        point = {"x": x["value"].to_list(), "y": y["value"].to_list(), "marker": {"color": color, "size": 12}}
        bars = {"error_x": error_bars(x, color + "70"), "error_y": error_bars(y, color + "70")}
        traces.append(point | bars | {"name": text(name), "mode": "markers"})
    across = axis("Share of the catalog shown to anyone", tickformat=".1~%", rangemode="tozero")
    figure = chart(traces, across, axis(result.title(result.metric), hoverformat=".4f"), 360, showlegend=True)
    return card("Accuracy against coverage", "A model further right spreads its lists over more items.", figure)


def usual_slices(result: Evaluation) -> list[str]:
    table, kinds = result.metric.table, result.catalog.kinds
    by_item = ["popularity", *["decade"] * (kinds.get("year") == "number"), *filter(None, [result.list_column])]
    return ["history"] * (table != "neighbors") + by_item * (table != "lists")


def slices(result: Evaluation, by: str) -> Html | None:
    rows, traces = result.slices(by).drop_nulls("low"), []  # One user's bar has no interval, and would look certain.
    if rows.is_empty():
        return None
    for name, color in colors(result).items():
        own = rows.filter(model=name)
        bars = {"type": "bar", "x": texts(own["slice"]), "y": own["value"].to_list(), "marker": {"color": color}}
        traces.append(bars | {"name": text(name), "error_y": error_bars(own, "#1f243059") | {"thickness": 1}})
    groups = dict(rows.select("slice", "users").iter_rows())
    x = names(groups, tickvals=texts(groups), ticktext=[f"{text(name)}<br>{users:,}" for name, users in groups.items()])
    caption = CAPTIONS.get(by, f"Only the items of each group count; at most the {MOST} largest groups are shown.")
    counted = "items" if result.metric.table == "neighbors" else "users"
    y = axis(result.title(result.metric), hoverformat=".4f")
    figure = chart(traces, x, y, showlegend=True, hovermode="x unified", bargap=0.25)
    return card(f"By {by}", f"{caption} Under each group is its number of {counted}.", figure, wide=len(groups) > 7)


def all_metrics(result: Evaluation) -> Html:
    header, rows = wording.all_metrics(result)
    for row, metric in zip(rows, result.estimates, strict=True):
        row[0] += f"\n{METRICS[metric].meaning}"
    return card("Every metric", "With 95% intervals.", Grid(header, rows), wide=True)
