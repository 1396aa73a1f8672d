"""The command that describes a log."""

import sys
from typing import TYPE_CHECKING

import matinee
from matinee.cli.options import Json, Report
from matinee.cli.output import printable, save_report, show, show_json
from matinee.cli.reading_options import Source

if TYPE_CHECKING:
    import polars as pl

    from matinee.data.summary import Summary

BAR = 30  # Characters.
MOST_ROWS = 20


def inspect(source: Source, report: Report = None, as_json: Json = False) -> None:
    """Describe a log before you fit it."""
    source.protect(report)
    summary = matinee.inspect(source.read())
    if as_json:
        show_json(summary.to_dict())
    else:
        _show_summary(summary)
    save_report(summary, report)


def _show_summary(summary: "Summary") -> None:
    import polars as pl

    from matinee.data.overview import terms

    for label, text in _overview(summary).items():
        print(f"{label:<10} {text}")
    words = terms(summary)
    spreads = {f"{words.of_user} per user": summary.per_user, f"{words.of_item} per item": summary.per_item}
    spreads["items per basket"] = summary.per_basket
    decades = summary.decades.with_columns(pl.format("{}s", "decade").alias("decade"))
    sections = {
        "Events by type": _with_bars(summary.event_types, "events", "events"),
        words.values: _with_bars(summary.distribution, "ratings", words.pairs),
        "Activity": pl.DataFrame([{"count": name} | counts for name, counts in spreads.items() if counts]),
        words.head: summary.most_rated.rename({"ratings": words.of_item}),
        "Genres": _with_bars(summary.genres.head(MOST_ROWS), "ratings", words.pairs),
        "Decades": _with_bars(decades, "ratings", words.pairs),
        "Catalog": summary.columns.with_columns(
            pl.format("{}%", (100 * pl.col("filled")).floor().cast(int)).alias("filled")
        ),
    }
    for title, frame in sections.items():
        if len(frame):
            print()
            show(pl.DataFrame([_rounded(column) for column in frame if column.count()]), title=title)
    print("\nWorth a look" if summary.warnings else "\nNothing looks suspicious.")
    for warning in summary.warnings:
        print(f"- {printable(warning)}")


def _overview(summary: "Summary") -> dict[str, str]:
    from matinee.data import overview

    words, span = overview.terms(summary), overview.time_span(summary)
    scale = " from {:g} to {:g}".format(*summary.scale) if summary.scale else ""
    mean = "" if summary.mean_rating is None else f", mean {summary.mean_rating:.2f}"
    verdicts = ", ".join(f"{share} {name}" for name, share in overview.verdicts(summary).items())
    unrated = f" ({summary.unrated:,} seen but not rated)" * bool(summary.unrated)
    without = f" ({summary.items_without_ratings:,} without {words.rows})" * bool(summary.items_without_ratings)
    lines = {
        "Events": summary.events != summary.ratings and f"{summary.events:,}",
        words.pairs.title(): f"{summary.ratings:,}{unrated}",
        "Users": f"{summary.users:,}",
        "Items": f"{summary.items:,}{without}",
        "Density": f"{100 * summary.density:.3g}%",
        "Feedback": f"{summary.feedback}{scale}{mean}" + (verdicts and f"; {verdicts}"),
        "Repeats": summary.repeat_rate
        and f"{summary.repeat_rate:.1%} of choices are of an item that the user had chosen before",
        "Long tail": f"the {overview.long_tail(summary)} (Gini {summary.gini:.2f})",
        "Time": span and span + f" ({summary.untimed:,} without a time)" * bool(summary.untimed),
    }
    return {label: str(text) for label, text in lines.items() if text}


def _rounded(column: "pl.Series") -> "pl.Series":
    import polars as pl

    return column.round(2).cast(pl.Decimal(scale=2)) if column.dtype.is_float() else column


def _with_bars(frame: "pl.DataFrame", column: str, name: str) -> "pl.DataFrame":
    import polars as pl

    counts = frame[column].to_list()
    mark = "█" if (sys.stdout.encoding or "").lower().startswith("utf") else "#"
    return frame.rename({column: name}).with_columns(
        pl.Series(" ", [mark * round(BAR * count / max(1, *counts)) for count in counts], pl.String)
    )
