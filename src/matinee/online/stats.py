"""How the logged lists did: by placement, model and day, and in each A/B test."""

from datetime import UTC, datetime
from typing import Any

import polars as pl

from matinee.events import EventStore
from matinee.events.outcomes import successes
from matinee.online import wording
from matinee.online.credit import credited
from matinee.online.rates import differences, rates

GROUPS = {"placements": ["placement"], "models": ["placement", "model"], "days": ["day", "placement", "model"]}


def online_stats(store: EventStore) -> dict[str, Any]:
    """Plain values, as `matinee stats --json` prints them. Days are in UTC."""
    lists = store.lists()
    first = lists.select(pl.col("time").min()).item()
    since = store.activity(after=int((first or 0) * 1e6), limit=None if first else 1)
    events = credited(lists, successes(since.rows))
    lists = lists.drop("items").with_columns(
        day=pl.from_epoch(pl.col("time").cast(pl.Int64)).dt.date().cast(pl.String),
        clicked=pl.col("id").is_in(events["list_id"].implode()),
        converted=pl.col("id").is_in(events.filter("converts")["list_id"].implode()),
    )
    # Only users are divided at random, so lists without one say nothing about a test.
    tests = lists.drop_nulls(["split", "user"]).sort("time", descending=True).partition_by("split")
    return {
        **_period(lists),
        **rates(lists, [])[0],
        "users": lists["user"].drop_nulls().n_unique(),
        **{name: rates(lists, by) for name, by in GROUPS.items()},
        "splits": [_test(test) for test in tests],
    }


def _period(lists: pl.DataFrame) -> dict[str, str | None]:
    ends = lists.select(since=pl.col("time").min(), until=pl.col("time").max()).row(0, named=True)
    return {name: end and datetime.fromtimestamp(int(end), UTC).isoformat() for name, end in ends.items()}


def _test(lists: pl.DataFrame) -> dict[str, Any]:
    """A model is ahead if its click-through is clearly above that of every other."""
    label, models = lists["split"][0], lists["model"].unique().sort().to_list()
    against = {model: differences(lists, model) for model in models}
    leaders = (
        model
        for model, others in against.items()
        if others and all((other["click_through"]["high"] or 0) < 0 for other in others)
    )
    ahead = next(leaders, None)
    control = next((model for model in models if label.startswith(f"{model} ")), models[0])
    return {
        "split": label,
        **_period(lists),
        "models": rates(lists, ["model"]),
        "differences": against[control],
        "ahead": ahead,
        "verdict": wording.verdict(against[control], ahead),
    }
