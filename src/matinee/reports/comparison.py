"""The report of `evaluate`."""

from collections.abc import Sequence

import polars as pl

from matinee.evaluation import Evaluation, wording
from matinee.evaluation.candidates import POPULAR
from matinee.evaluation.layout import Grid
from matinee.evaluation.slices import MOST
from matinee.reports.charts import (
    GRAY,
    Spec,
    axis,
    chart,
    distinct_colors,
    error_bars,
    intervals,
    legend,
    row_names,
    short,
    text,
    texts,
)
from matinee.reports.page import Html, card, page

ABREAST = 6  # The most models in one table.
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
        f"training {wording.pair(result)}s": f"{round(result.facts['training_ratings'] / result.facts['folds']):,}",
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
    return page(f"Model comparison · {wording.data_named(result)}", headline.removesuffix("."), lead, figures, cards)


def colors(result: Evaluation) -> dict[str, str]:
    rivals = [name for name in result.ranking if name != POPULAR]
    return dict(zip(rivals, distinct_colors(len(rivals)), strict=True)) | {POPULAR: GRAY}


def standings(result: Evaluation, title: str) -> Html:
    return card(title, wording.method(result), wording.standings(result), *wording.notes(result), wide=True)


def figures_card(result: Evaluation) -> Html:
    metric, rows = result.metric, result.comparisons().filter(metric=result.metric.name)
    caption = f"{metric.meaning}. {'Less' if metric.lower_is_better else 'More'} is better. Bars are 95% intervals."
    figure = intervals(rows.rename({"model": "name"}), axis(result.title(metric)), colors(result))
    return card(result.title(metric), caption, figure)


def differences(result: Evaluation) -> Html | None:
    baseline = result.plan.baseline
    rows = result.comparisons().filter(pl.col("model") != baseline, metric=result.metric.name)
    rows = rows.select(name="model", value=f"vs_{baseline}", low=f"vs_{baseline}_low", high=f"vs_{baseline}_high")
    if rows.is_empty():
        return None
    caption = "Paired user by user, which is sharper than comparing two bars. A bar that crosses 0 could be chance."
    x = axis(f"Difference in {result.title(result.metric)}", rangemode="tozero", zerolinewidth=2)
    return card(f"Against {wording.BASELINES[baseline]}", caption, intervals(rows, x, colors(result)))


def curve(result: Evaluation) -> Html | None:
    if result.metric.table != "likes":
        return None
    rows, traces = result.curve(), []
    for name, color in colors(result).items():
        own = rows.filter(model=name)
        line = {"x": own["k"].to_list(), "y": own["value"].to_list(), "line": {"color": color, "width": 2.4}}
        traces.append(line | {"name": text(short(name)), "mode": "lines" if len(own) > 1 else "markers"})
    title = result.metric.title.format(k="K")
    x, y = axis("K, the length of the list"), axis(title, rangemode="tozero", hoverformat=".4f")
    figure = chart(traces, x, y, 340, hovermode="x unified")
    caption = "Whether the order of the models holds for shorter and longer lists."
    return card("Against list length", caption, legend(colors(result)), figure)


def against_coverage(result: Evaluation) -> Html | None:
    if result.metric.name == "coverage" or "coverage" not in result.estimates:
        return None
    rows, traces = result.comparisons(), []
    for name in filter(result.deciding.__contains__, result.ranking):
        x, y = (rows.filter(model=name, metric=metric) for metric in ("coverage", result.metric.name))
        color = colors(result)[name]
        point = {"x": x["value"].to_list(), "y": y["value"].to_list(), "marker": {"color": color, "size": 12}}
        bars = {"error_x": error_bars(x, color + "70"), "error_y": error_bars(y, color + "70")}
        traces.append(point | bars | {"name": text(short(name)), "mode": "markers"})
    across = axis("Share of the catalog shown to anyone", tickformat=".1~%", rangemode="tozero")
    figure = chart(traces, across, axis(result.title(result.metric), hoverformat=".4f"), 340)
    caption = "A model further right spreads its lists over more items."
    return card("Accuracy against coverage", caption, legend(colors(result)), figure)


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
        bars: Spec = {"type": "bar", "orientation": "h", "y": texts(own["slice"]), "x": own["value"].to_list()}
        bars |= {"marker": {"color": color}, "error_x": error_bars(own, GRAY) | {"thickness": 1}}
        traces.append(bars | {"name": text(short(name))})
    groups = dict(rows.select("slice", "users").iter_rows())
    caption = CAPTIONS.get(by, f"Only the items of each group count; at most the {MOST} largest groups are shown.")
    counted = "items" if result.metric.table == "neighbors" else "users"
    x, y = (
        axis(result.title(result.metric), hoverformat=".4f"),
        row_names(groups, [f"<br>({n:,})" for n in groups.values()]),
    )
    height = 70 + len(groups) * max(52, 12 + 6 * len(traces))
    figure = chart(traces, x, y, height, hovermode="y unified", bargap=0.25)
    return card(
        f"By {by}", f"{caption} In brackets is each group's number of {counted}.", legend(colors(result)), figure
    )


def all_metrics(result: Evaluation) -> Html:
    header, rows = wording.all_metrics(result)
    for row, metric in zip(rows, result.estimates, strict=True):
        row[0] += f"\n{result.metrics[metric].meaning}"
    parts = ([[row[0], *row[at : at + ABREAST]] for row in (header, *rows)] for at in range(1, len(header), ABREAST))
    return card("Every metric", "With 95% intervals.", *(Grid(top, rest) for top, *rest in parts), wide=True)
