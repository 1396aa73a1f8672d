"""A `Summary` in the words that suit its kind of feedback, for the terminal and for the report."""

from typing import NamedTuple

from matinee.data.summary import Summary
from matinee.words import counted


class Terms(NamedTuple):
    pairs: str  # What the pairs of a user and an item are called,
    of_user: str  # and those of one user,
    of_item: str  # and of one item.
    rows: str
    values: str
    head: str


RATED = Terms("ratings", "ratings", "ratings", "ratings", "Ratings", "Most rated")
IMPLICIT = Terms("pairs", "items", "users", "events", "Totals of a pair", "Most popular")


def terms(summary: Summary) -> Terms:
    return RATED if summary.feedback in ("stars", "thumbs") else IMPLICIT


def headline(summary: Summary) -> str:
    users, items = counted(summary.users, "user"), counted(summary.items - summary.items_without_ratings, "item")
    if terms(summary) == RATED:
        return f"{counted(summary.ratings, 'rating')} by {users} of {items}"
    return f"{counted(summary.events, 'event')} by {users} with {items}"


def time_span(summary: Summary) -> str | None:
    days = dict.fromkeys(moment.partition("T")[0] for moment in (summary.first_time, summary.last_time) if moment)
    return " to ".join(days) or None


def verdicts(summary: Summary) -> dict[str, str]:
    """The shares liked and disliked, unless the log knows nothing but likes."""
    is_graded = terms(summary) == RATED or summary.liked < 1
    return {"liked": f"{summary.liked:.0%}", "disliked": f"{summary.disliked:.0%}"} if is_graded else {}


def long_tail(summary: Summary) -> str:
    head, pairs = summary.head_share, terms(summary).pairs
    return f"top 1% of items have {head['1%']:.0%} of the {pairs}, and the top 20% have {head['20%']:.0%}"


def spread(counts: dict[str, float], noun: str) -> str:
    return f"median {noun} has {counts['median']:,.0f}; the range is {counts['min']:,.0f} to {counts['max']:,.0f}"
