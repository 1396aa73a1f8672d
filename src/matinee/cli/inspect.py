import sys
from typing import TYPE_CHECKING

import matinee
from matinee.cli.options import Json, Report
from matinee.cli.output import printable, say, show, show_json
from matinee.cli.reading_options import Source, with_source

if TYPE_CHECKING:
    import polars as pl

    from matinee.data.summary import Summary

BAR = 30  # Characters.
MOST_ROWS = 20


@with_source
def inspect(source: Source, report: Report = None, as_json: Json = False) -> None:
    """Describe a log before you fit it."""
    source.protect(report)
    summary = matinee.inspect(source.read())
    if as_json:
        show_json(summary.to_dict())
    else:
        _show_summary(summary)
    if report is not None:
        from matinee.reports import write_report

        write_report(summary, report)
        say(f"Wrote {report}.")


def _show_summary(summary: "Summary") -> None:
    import polars as pl

    for label, text in _overview(summary).items():
        print(f"{label:<10} {text}")
    spreads = [{"ratings": "per user"} | summary.per_user, {"ratings": "per item"} | summary.per_item]
    sections = {
        "Ratings" if summary.feedback in ("stars", "thumbs") else "Totals of a pair": _with_bars(summary.distribution),
        "Activity": pl.DataFrame(spreads),
        "Most rated": summary.most_rated,
        "Genres": _with_bars(summary.genres.head(MOST_ROWS)),
        "Decades": _with_bars(summary.decades.with_columns(pl.format("{}s", "decade").alias("decade"))),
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
    scale = " from {:g} to {:g}".format(*summary.scale) if summary.scale else ""
    mean = "" if summary.mean_rating is None else f", mean {summary.mean_rating:.2f}"
    without = f" ({summary.items_without_ratings:,} without ratings)" if summary.items_without_ratings else ""
    head = summary.head_share
    lines = {
        "Ratings": f"{summary.ratings:,}" + (f" ({summary.unrated:,} seen but not rated)" if summary.unrated else ""),
        "Users": f"{summary.users:,}",
        "Items": f"{summary.items:,}{without}",
        "Density": f"{100 * summary.density:.3g}%",
        "Feedback": f"{summary.feedback}{scale}{mean}; {summary.liked:.0%} liked, {summary.disliked:.0%} disliked",
        "Long tail": f"the top 1% of items have {head['1%']:.0%} of the ratings, and the top 20% have {head['20%']:.0%}"
        f" (Gini {summary.gini:.2f})",
    }
    if summary.first_time and summary.last_time:
        lines["Time"] = f"{summary.first_time.partition('T')[0]} to {summary.last_time.partition('T')[0]}"
    return lines


def _rounded(column: "pl.Series") -> "pl.Series":
    import polars as pl

    return column.round(2).cast(pl.Decimal(scale=2)) if column.dtype.is_float() else column


def _with_bars(frame: "pl.DataFrame") -> "pl.DataFrame":
    import polars as pl

    counts = frame["ratings"].to_list()
    mark = "█" if (sys.stdout.encoding or "").lower().startswith("utf") else "#"
    return frame.with_columns(
        pl.Series(" ", [mark * round(BAR * count / max(1, *counts)) for count in counts], pl.String)
    )
