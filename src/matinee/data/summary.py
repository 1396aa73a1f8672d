"""What to check in a log before fitting anything on it."""

from dataclasses import dataclass, fields
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from matinee.arrays import Floats, Ints
from matinee.data import timelines
from matinee.data.dataset import Dataset
from matinee.data.feedback import Feedback
from matinee.data.histories import Histories
from matinee.data.oddities import oddities
from matinee.data.reading.scales import Tally
from matinee.data.reading.wording import describe, n_unrated
from matinee.data.times import DAY

MOST_BARS = 21
QUANTILES = {"min": 0, "p25": 0.25, "median": 0.5, "p75": 0.75, "p99": 0.99, "max": 1}


@dataclass(frozen=True, eq=False)
class Summary:
    """Plain values and small frames. A *rating* here is any pair of a user and an item, whatever the feedback."""

    ratings: int
    events: int  # The rows behind those pairs.
    users: int
    items: int  # With the catalog's unrated ones.
    feedback: str
    scale: list[float] | None  # For stars.
    density: float
    unrated: int  # Pairs that were seen but not rated.
    items_without_ratings: int
    liked: float  # The share of pairs.
    disliked: float
    mean_rating: float | None
    repeat_rate: float  # The share of choices whose item the user had chosen before.
    per_user: dict[str, float]  # The keys of `QUANTILES`, and "mean"; over those with any rating.
    per_item: dict[str, float]
    per_basket: dict[str, float]  # Of distinct items. Empty, as is `basket_sizes`, if the log has no baskets.
    head_share: dict[str, float]  # The share of ratings on the most rated "1%", "10%" and "20%" of rated items.
    gini: float
    first_time: str | None  # ISO 8601, in UTC.
    last_time: str | None
    untimed: int  # Events without a time, in a log that has times.
    event_types: pl.DataFrame  # event, events; empty if events have no names.
    distribution: pl.DataFrame  # value (a label), ratings: by rating, or else by summed amount.
    user_activity: pl.DataFrame  # ratings (a label such as "4-7"), users.
    item_activity: pl.DataFrame  # ratings, items.
    basket_sizes: pl.DataFrame  # items, baskets.
    long_tail: pl.DataFrame  # rank, ratings, share (of all ratings, up to that rank); ranks are log-spaced.
    timeline: pl.DataFrame  # date (the first of a day, month or year), ratings: here each event counts.
    genres: pl.DataFrame  # genre, items, ratings, mean_rating.
    decades: pl.DataFrame  # decade, items, ratings, mean_rating.
    most_rated: pl.DataFrame  # item, title (where known), ratings, mean_rating.
    columns: pl.DataFrame  # column, kind, filled (the share of items that have a value).
    reading: list[str]  # How the data was read.
    warnings: list[str]  # Anything suspicious.

    def to_dict(self) -> dict[str, Any]:
        """JSON values, with each frame as a list of rows."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        values["timeline"] = self.timeline.with_columns(pl.col("date").cast(pl.String))
        return {name: value.to_dicts() if isinstance(value, pl.DataFrame) else value for name, value in values.items()}

    def __repr__(self) -> str:
        sizes = f"{self.ratings:,} ratings, {self.users:,} users, {self.items:,} items, {self.feedback}"
        return "\n  ".join([f"Summary({sizes}, density {self.density:.2%})", *self.warnings])


def inspect(data: Dataset) -> Summary:
    """Counts, distributions, the long tail, the time span, genres and decades, and anything suspicious."""
    entries, feedback = data.histories, data.feedback
    size, per_user, per_item = len(entries.items), entries.lengths, data.counts
    per_user, ranked = per_user[per_user > 0], np.sort(per_item[per_item > 0])[::-1]
    shares = np.cumsum(ranked) / size
    ranks = np.unique(np.geomspace(1, len(ranked), 200).round().astype(int))
    items = _items(data)
    values = entries.ratings if feedback.is_rated else entries.amounts
    tally = Tally.of([pl.Series([] if values is None else values, dtype=pl.Float32, nan_to_null=True)])
    (times, untimed), baskets = _event_times(data), _basket_sizes(entries)
    return Summary(
        ratings=size,
        events=len(entries.timeline.items),
        users=len(data.users),
        items=len(data.items),
        feedback=feedback.kind,
        scale=[feedback.low, feedback.high] if feedback.kind == "stars" else None,
        density=size / (len(data.users) * len(data.items)),
        unrated=n_unrated(data),
        items_without_ratings=len(data.items) - len(ranked),
        liked=float(entries.liked.mean()),
        disliked=float(entries.disliked.mean()),
        mean_rating=float(tally.values @ tally.counts / tally.size) if feedback.is_rated and tally.size else None,
        repeat_rate=timelines.repeat_rate(entries),
        per_user=_spread(per_user),
        per_item=_spread(ranked),
        per_basket=_spread(baskets) if len(baskets) else {},
        head_share={f"{part}%": float(shares[-(-len(ranked) * part // 100) - 1]) for part in (1, 10, 20)},
        gini=float((2 * shares.sum() - 1) / len(ranked) - 1),
        first_time=None if times is None else _moment(times.min()),
        last_time=None if times is None else _moment(times.max()),
        untimed=untimed,
        event_types=_event_types(entries.timeline),
        distribution=_distribution(tally, data),
        user_activity=_doubling(per_user, "ratings", "users"),
        item_activity=_doubling(ranked, "ratings", "items"),
        basket_sizes=_doubling(baskets, "items", "baskets"),
        long_tail=pl.DataFrame({"rank": ranks, "ratings": ranked[ranks - 1], "share": shares[ranks - 1]}),
        timeline=_timeline(times),
        genres=_grouped(items.explode("genre"), "genre").sort("ratings", "genre", descending=[True, False]),
        decades=_grouped(items, "decade").sort("decade"),
        most_rated=items.sort("ratings", descending=True, maintain_order=True)
        .head(10)
        .select("item", pl.col("^title$"), "ratings", mean_rating=(pl.col("total") / pl.col("rated")).fill_nan(None)),
        columns=pl.DataFrame(
            [(name, kind, data.items.table[name].count() / len(items)) for name, kind in data.items.kinds.items()],
            {"column": pl.String, "kind": pl.String, "filled": pl.Float64},
            orient="row",
        ),
        reading=describe(data),
        warnings=oddities(data, tally),
    )


def _event_times(data: Dataset) -> tuple[Ints | None, int]:
    """The times that the log gave, and how many events had none. Reading dates those before all the others."""
    times = data.histories.timeline.times
    if times is None or not data.origin.get("undated") or (as_read := data.log.times) is None:
        return times, 0
    known = times[times > as_read.min()]
    return known if len(known) else None, len(times) - len(known)


def _event_types(events: Histories) -> pl.DataFrame:
    names = events.feedback.names
    counts = np.bincount(np.zeros(0, int) if events.names is None else events.names + 1, minlength=len(names) + 1)
    rows = pl.DataFrame({"event": ["rating" if events.feedback.is_rated else "count", *names], "events": counts})
    return rows.filter(pl.col("events") > 0).sort("events", descending=True, maintain_order=True)


def _basket_sizes(histories: Histories) -> Ints:
    """Shape (baskets,). Films that were rated in one sitting are no basket."""
    events = histories.timeline
    if events.baskets is None and (events.feedback.is_rated or not timelines.shares_steps(events)):
        return np.zeros(0, np.int64)
    events = timelines.choices(histories)
    if events.baskets is not None:  # Such as the views beside a shop's orders.
        events = events.where(events.baskets >= 0)
    baskets = timelines.baskets_of(events, timelines.steps_of(events).steps).astype(np.int64)
    sizes = np.bincount(np.unique(baskets * events.n_items + events.items) // events.n_items)
    return sizes[sizes > 0]


def _spread(counts: Ints) -> dict[str, float]:
    quantiles = np.quantile(counts, list(QUANTILES.values()), method="inverted_cdf")
    return dict(zip(QUANTILES, quantiles.tolist(), strict=True)) | {"mean": float(counts.mean())}


def _moment(seconds: Any) -> str:
    return f"{np.datetime64(int(seconds), 's')}Z"


def _doubling(sizes: Ints | Floats, label: str, count: str, weights: Ints | None = None) -> pl.DataFrame:
    """How many fall in 1, 2-3, 4-7 and so on, with one bin for all below 1."""
    bins = np.bincount(np.log2(np.maximum(2 * sizes, 1)).astype(int), weights).astype(int)
    labels = ["under 1", "1", *(f"{2**power:,}-{2 ** (power + 1) - 1:,}" for power in range(1, len(bins)))]
    start = int(np.argmax(bins > 0)) if len(bins) else 0
    return pl.DataFrame({label: labels[start : len(bins)], count: bins[start:]}, {label: pl.String, count: pl.Int64})


def _distribution(tally: Tally, data: Dataset) -> pl.DataFrame:
    feedback, counts = data.feedback, tally.counts
    if feedback.kind == "thumbs":
        labels = ["up" if value else "down" for value in tally.values]
    elif len(tally.values) <= MOST_BARS:
        by_label = dict.fromkeys(_steps(tally, feedback), 0)
        by_label |= {f"{value:.6g}": count for value, count in zip(tally.values, counts, strict=True)}
        labels = sorted(by_label, key=float)
        counts = np.array([by_label[label] for label in labels], np.int64)
    elif feedback.is_rated:
        counts, edges = np.histogram(tally.values, 10, (feedback.floor, feedback.high), weights=counts)
        labels = [f"{low:g} to {high:g}" for low, high in pairwise(edges)]
    else:
        return _doubling(tally.values, "value", "ratings", counts)
    return pl.DataFrame({"value": labels, "ratings": counts}, {"value": pl.String, "ratings": pl.Int64})


def _steps(tally: Tally, feedback: Feedback) -> list[str]:
    """Every value on a scale of whole or half stars, so that one which nobody gave shows as a gap."""
    if feedback.kind == "stars":
        for step in (1, 0.5):
            values = np.arange(feedback.low, feedback.high + step / 2, step)
            if len(values) <= MOST_BARS and np.isin(tally.values, values).all():
                return [f"{value:.6g}" for value in values]
    return []


def _timeline(times: Ints | None) -> pl.DataFrame:
    days = pl.Series([] if times is None else times // DAY, dtype=pl.Int32).rename("date").value_counts(name="ratings")
    span = int(np.ptp(days["date"].to_numpy())) if len(days) else 0
    period = pl.col("date").cast(pl.Date).dt.truncate("1d" if span <= 120 else "1mo" if span <= 40 * 366 else "1y")
    return days.group_by(period).agg(pl.col("ratings").cast(pl.Int64).sum()).sort("date")


def _items(data: Dataset) -> pl.DataFrame:
    """One row an item, with its genres, its decade, and the sums that a mean rating needs."""
    entries, table, kinds = data.histories, data.items.table, data.items.kinds
    is_rated = ~np.isnan(entries.values) & data.feedback.is_rated
    rated = entries.items[is_rated]
    genre = next((name for name in kinds if name.lower() in ("genres", "genre", "category", "categories")), "")
    genres = table[genre] if kinds.get(genre) in ("list", "category") else pl.Series(dtype=pl.String).clear(len(table))
    return table.select(
        pl.col("^title$"),
        item="id",
        genre=genres if genres.dtype == pl.List else genres.reshape((-1, 1)).arr.to_list(),
        decade=(pl.col("year") // 10 * 10 if kinds.get("year") == "number" else pl.lit(None)).cast(
            pl.Int64, strict=False
        ),
        ratings=data.counts,
        rated=np.bincount(rated, minlength=len(table)),
        total=np.bincount(rated, entries.values[is_rated], len(table)),
    )


def _grouped(items: pl.DataFrame, key: str) -> pl.DataFrame:
    mean = (pl.col("total").sum() / pl.col("rated").sum()).fill_nan(None)
    return items.drop_nulls(key).group_by(key).agg(items=pl.len(), ratings=pl.col("ratings").sum(), mean_rating=mean)
