"""Online statistics in words and table cells, for the command and the report."""

from typing import Any

Rate = dict[str, Any]  # `value`, `low` and `high`.
NOTHING = "No list has been logged yet. Ask for one with placement=NAME."
MEANING = (
    "Click-through is the share of lists on which something was chosen, and conversion the share that led to a "
    "purchase or a like. Ranges are 95% intervals over users."
)


def percent(rate: Rate) -> str:
    """Such as 4.2% (3.9 to 4.6)."""
    if rate["value"] is None:
        return ""
    span = "" if rate["low"] is None else f" ({100 * rate['low']:.1f} to {100 * rate['high']:.1f})"
    return f"{rate['value']:.1%}{span}"


def table(rows: list[dict[str, Any]], *keys: str) -> tuple[list[str], list[list[str]]]:
    """A header and rows of text."""
    cells = [
        [
            " · ".join(row[key] for key in keys),
            *(f"{row[count]:,}" for count in ("users", "lists")),
            *(percent(row[rate]) for rate in ("click_through", "conversion")),
        ]
        for row in rows
    ]
    return [" · ".join(keys), "users", "lists", "click-through", "conversion"], cells


def summary(stats: dict[str, Any]) -> str:
    if not stats["lists"]:
        return NOTHING
    period = "from {} to {} UTC".format(*(stats[end][:16].replace("T", " ") for end in ("since", "until")))
    return f"{stats['lists']:,} lists were logged for {stats['users']:,} users {period}. {MEANING}"


def verdict(differences: list[dict[str, Any]], ahead: str | None) -> str:
    if not differences:
        return "Cannot yet tell which model is ahead: only one has had users."
    sentences = [f"{ahead} is ahead on click-through." if ahead else "Cannot yet tell which model is ahead."]
    for one in differences:
        clicks, conversions = _points(one["click_through"]), _points(one["conversion"])
        sentences.append(
            f"For the average user of {one['model']} against {one['against']}, click-through differs by {clicks}, "
            f"and conversion by {conversions}."
        )
    return " ".join(sentences)


def _points(change: Rate) -> str:
    low, high = change["low"], change["high"]
    span = "too few users for a range" if low is None else f"{100 * low:+.2f} to {100 * high:+.2f}"
    return f"{100 * change['value']:+.2f} points ({span})"
