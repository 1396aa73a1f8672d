"""The report of `inspect`."""

import polars as pl

from matinee.data import overview
from matinee.data.overview import Terms
from matinee.data.summary import Summary
from matinee.evaluation.layout import Grid
from matinee.reports.charts import PALETTE, Spec, axis, chart, names, row_names, texts
from matinee.reports.page import Html, card, page
from matinee.words import counted

RED, TEAL, GOLD, VIOLET, *_ = PALETTE
MOST_GENRES = 20


def summary_page(summary: Summary) -> str:
    words = overview.terms(summary)
    figures = {
        "feedback": "{:g} to {:g} stars".format(*summary.scale) if summary.scale else summary.feedback,
        "mean rating": summary.mean_rating is not None and f"{summary.mean_rating:.2f}",
        **overview.verdicts(summary),
        "of choices are repeats": summary.repeat_rate and f"{summary.repeat_rate:.1%}",
        f"more items have no {words.rows}": summary.items_without_ratings and f"{summary.items_without_ratings:,}",
        "of all pairs are filled": f"{100 * summary.density:.3g}%",
        "time span": overview.time_span(summary),
    }
    decades = summary.decades.with_columns(decade=pl.format("{}s", "decade"))
    cards = [
        card("Worth a look", "", *summary.warnings, wide=True) if summary.warnings else None,
        event_types(summary.event_types),
        bars(words.values, "How often each value occurs.", summary.distribution, "value", words.pairs, RED),
        long_tail(summary, words),
        sizes(summary.user_activity, summary.per_user, words.of_user, "user"),
        sizes(summary.item_activity, summary.per_item, words.of_item, "item"),
        sizes(summary.basket_sizes, summary.per_basket, "items", "basket"),
        timeline(summary, words),
        grouped("By decade", decades, words),
        grouped("By genre", summary.genres.head(MOST_GENRES), words),
        card(words.head, "The head of the long tail.", most_rated(summary.most_rated, words)),
        columns(summary.columns),
    ]
    shown = {name: str(value) for name, value in figures.items() if value}
    return page("A look at the data", overview.headline(summary), " ".join(summary.reading), shown, cards)


def bars(title: str, caption: str, rows: pl.DataFrame, across: str, up: str, color: str) -> Html | None:
    """Of a frame of labels and counts."""
    if rows.is_empty():
        return None
    labels, counts = rows.get_columns()
    trace = {"type": "bar", "x": texts(labels), "y": counts.to_list(), "marker": {"color": color}, "hoverinfo": "x+y"}
    return card(title, caption, chart([trace], names(labels, across.title()), axis(up.title(), hoverformat=","), 280))


def sizes(rows: pl.DataFrame, spread: dict[str, float], what: str, whose: str) -> Html | None:
    if not spread:
        return None
    return bars(f"{what.title()} per {whose}", f"The {overview.spread(spread, whose)}.", rows, what, f"{whose}s", TEAL)


def event_types(rows: pl.DataFrame) -> Html | None:
    if rows.is_empty():
        return None
    labels, counts = rows.get_columns()
    trace = {"type": "bar", "orientation": "h", "y": texts(labels), "x": counts.to_list(), "marker": {"color": VIOLET}}
    figure = chart(
        [trace | {"hoverinfo": "x"}], axis("Events", hoverformat=","), row_names(labels), 80 + 36 * len(rows)
    )
    return card("Events by type", "Every row counts, repeats too.", figure)


def long_tail(summary: Summary, words: Terms) -> Html:
    rows = summary.long_tail
    trace: Spec = {"x": rows["rank"].to_list(), "y": rows["ratings"].to_list(), "customdata": rows["share"].to_list()}
    trace |= {"mode": "lines", "line": {"color": RED, "width": 2.4}}
    trace |= {"hovertemplate": "Item %{x:,} has %{y:,}<br>Those up to it have %{customdata:.0%} of all<extra></extra>"}
    x, y = (axis(title, type="log", minorloglabels="complete") for title in ("Item's rank", words.of_item.title()))
    return card(
        "The long tail", f"The {overview.long_tail(summary)}. Both axes are logarithmic.", chart([trace], x, y, 280)
    )


def timeline(summary: Summary, words: Terms) -> Html | None:
    if len(rows := summary.timeline) < 2:
        return None
    dates, counts = rows.get_columns()
    trace = {"type": "bar", "x": texts(dates), "y": counts.to_list(), "marker": {"color": VIOLET}, "hoverinfo": "x+y"}
    figure = chart([trace], axis(type="date", showgrid=False), axis(words.rows.title()), 240, bargap=0.1)
    left_out = f" Not shown: {counted(summary.untimed, 'row')} without a time." * bool(summary.untimed)
    return card("Over time", f"Every row counts, repeats too.{left_out}", figure, wide=True)


def grouped(title: str, rows: pl.DataFrame, words: Terms) -> Html | None:
    """Two panels that share their rows: the count of pairs, and the mean rating where there is one."""
    if rows.is_empty():
        return None
    labels, has_means = rows.to_series(), rows["mean_rating"].count() > 0
    hover = f"%{{x:,}} {words.pairs}; %{{customdata:,}} items in the catalog<extra></extra>"
    counts: Spec = {"type": "bar", "orientation": "h", "x": rows["ratings"].to_list(), "marker": {"color": TEAL}}
    counts |= {"customdata": rows["items"].to_list(), "hovertemplate": hover}
    means: Spec = {"x": rows["mean_rating"].to_list(), "xaxis": "x2", "mode": "markers", "hoverinfo": "x"}
    means |= {"marker": {"color": GOLD, "size": 10}}
    traces = [trace | {"y": texts(labels)} for trace in [counts, means][: 1 + has_means]]
    x = axis(words.pairs.title(), domain=[0, 0.62 if has_means else 1])
    second = axis("Mean", domain=[0.7, 1], hoverformat=".2f", nticks=5, tickangle=0)
    figure = chart(traces, x, row_names(labels), 80 + 32 * len(rows), xaxis2=second)
    return card(title, f"How many {words.pairs} each has{', and their mean' * has_means}.", figure)


def most_rated(rows: pl.DataFrame, words: Terms) -> Grid:
    width = 2 + (rows["mean_rating"].count() > 0)
    cells = [
        [row.get("title") or row["item"], f"{row['ratings']:,}", "–" if mean is None else f"{mean:.2f}"][:width]
        for row, mean in zip(rows.to_dicts(), rows["mean_rating"], strict=True)
    ]
    return Grid(["Item", words.of_item.title(), "Mean"][:width], cells)


def columns(rows: pl.DataFrame) -> Html | None:
    cells = [[name, kind, f"{int(100 * filled)}%"] for name, kind, filled in rows.iter_rows()]
    return (
        card("Catalog", "What is known about the items.", Grid(["Column", "Kind", "Filled"], cells)) if cells else None
    )
