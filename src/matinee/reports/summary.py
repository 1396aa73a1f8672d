"""The report of `inspect`."""

import polars as pl

from matinee.data.summary import Summary
from matinee.evaluation.layout import Grid
from matinee.reports.charts import PALETTE, Spec, axis, chart, names, texts
from matinee.reports.page import Html, card, page

RED, TEAL, GOLD, VIOLET, *_ = PALETTE
MOST_GENRES = 20


def summary_page(summary: Summary) -> str:
    headline = f"{summary.ratings:,} ratings by {summary.users:,} users of {summary.items:,} items"
    figures = {
        "feedback": "{:g} to {:g} stars".format(*summary.scale) if summary.scale else summary.feedback,
        "mean rating": None if summary.mean_rating is None else f"{summary.mean_rating:.2f}",
        "liked": f"{summary.liked:.0%}",
        "disliked": f"{summary.disliked:.0%}",
        "of all pairs are filled": f"{100 * summary.density:.3g}%",
        "time span": summary.first_time and f"{summary.first_time[:7]} to {str(summary.last_time)[:7]}",
    }
    kind = "Ratings" if summary.feedback in ("stars", "thumbs") else "Totals of a pair"
    decades = summary.decades.with_columns(decade=pl.format("{}s", "decade"))
    cards = [
        card("Worth a look", "", *summary.warnings, wide=True) if summary.warnings else None,
        bars(kind, "How often each value occurs.", summary.distribution, RED),
        long_tail(summary),
        bars("Ratings per user", spread(summary.per_user, "user"), summary.user_activity, TEAL),
        bars("Ratings per item", spread(summary.per_item, "rated item"), summary.item_activity, TEAL),
        timeline(summary.timeline),
        grouped("By decade", decades),
        grouped("By genre", summary.genres.head(MOST_GENRES)),
        card("Most rated", "The head of the long tail.", most_rated(summary.most_rated)),
        columns(summary.columns),
    ]
    shown = {name: value for name, value in figures.items() if value}
    return page("A look at the data", headline, " ".join(summary.reading), shown, cards)


def spread(counts: dict[str, float], noun: str) -> str:
    return f"The median {noun} has {counts['median']:,.0f}; the range is {counts['min']:,.0f} to {counts['max']:,.0f}."


def bars(title: str, caption: str, rows: pl.DataFrame, color: str) -> Html | None:
    """Of a frame of labels and counts."""
    if rows.is_empty():
        return None
    labels, counts = rows.get_columns()
    trace = {"type": "bar", "x": texts(labels), "y": counts.to_list(), "marker": {"color": color}, "hoverinfo": "x+y"}
    x, y = names(labels, labels.name.title()), axis(counts.name.title(), hoverformat=",")
    return card(title, caption, chart([trace], x, y, 280))


def long_tail(summary: Summary) -> Html:
    rows, head = summary.long_tail, summary.head_share
    trace: Spec = {"x": rows["rank"].to_list(), "y": rows["ratings"].to_list(), "customdata": rows["share"].to_list()}
    trace |= {"mode": "lines", "line": {"color": RED, "width": 2.4}, "fill": "tozeroy", "fillcolor": RED + "22"}
    trace |= {"hovertemplate": "Item %{x:,} has %{y:,}; those up to it have %{customdata:.0%} of all<extra></extra>"}
    caption = f"The top 1% of items have {head['1%']:.0%} of the ratings; the top 20%, {head['20%']:.0%}."
    return card("The long tail", caption, chart([trace], axis("Items, most rated first"), axis("Ratings"), 280))


def timeline(rows: pl.DataFrame) -> Html | None:
    if len(rows) < 2:
        return None
    trace = {"type": "bar", "x": texts(rows["date"]), "y": rows["ratings"].to_list(), "marker": {"color": VIOLET}}
    figure = chart([trace | {"hoverinfo": "x+y"}], axis(type="date", showgrid=False), axis("Ratings"), 240, bargap=0.1)
    return card("Over time", "When the ratings were given.", figure, wide=True)


def grouped(title: str, rows: pl.DataFrame) -> Html | None:
    """Two panels that share their rows: the count of ratings, and their mean where there is one."""
    if rows.is_empty():
        return None
    labels, has_means = rows.to_series(), rows["mean_rating"].count() > 0
    counts: Spec = {"type": "bar", "orientation": "h", "x": rows["ratings"].to_list(), "marker": {"color": TEAL}}
    counts |= {"customdata": rows["items"].to_list(), "hovertemplate": "%{x:,} of %{customdata:,} items<extra></extra>"}
    means: Spec = {"x": rows["mean_rating"].to_list(), "xaxis": "x2", "mode": "markers", "hoverinfo": "x"}
    means |= {"marker": {"color": GOLD, "size": 10}}
    traces = [trace | {"y": texts(labels)} for trace in [counts, means][: 1 + has_means]]
    x, y = axis("Ratings", domain=[0, 0.62 if has_means else 1]), names(labels, autorange="reversed", dtick=1)
    second = axis("Mean rating", domain=[0.7, 1], hoverformat=".2f", nticks=4)
    figure = chart(traces, x, y, max(440, 60 + 19 * len(rows)) if len(rows) > 6 else 260, xaxis2=second)
    return card(title, f"How much each is rated{', and how well' * has_means}.", figure)


def most_rated(rows: pl.DataFrame) -> Grid:
    has_means = rows["mean_rating"].count() > 0
    cells = [
        [row.get("title") or row["item"], f"{row['ratings']:,}", "–" if mean is None else f"{mean:.2f}"][
            : 2 + has_means
        ]
        for row, mean in zip(rows.to_dicts(), rows["mean_rating"], strict=True)
    ]
    return Grid(["Item", "Ratings", "Mean"][: 2 + has_means], cells)


def columns(rows: pl.DataFrame) -> Html | None:
    cells = [[name, kind, f"{int(100 * filled)}%"] for name, kind, filled in rows.iter_rows()]
    return (
        card("Catalog", "What is known about the items.", Grid(["Column", "Kind", "Filled"], cells)) if cells else None
    )
