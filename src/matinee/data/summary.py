"""What to check in a log before fitting anything on it."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from matinee.arrays import Floats, Ints
from matinee.data.dataset import Dataset
from matinee.data.reading.account import counted, describe, feedback_in_words, n_unrated
from matinee.data.reading.scales import Tally
from matinee.data.reading.tables import listed

MOST_BARS = 21
EARLIEST_CREDIBLE = 315_532_800  # 1980. An earlier time is mostly a zero that stands for "unknown".
QUANTILES = {"min": 0, "p25": 0.25, "median": 0.5, "p75": 0.75, "p99": 0.99, "max": 1}


@dataclass(frozen=True, eq=False)
class Summary:
    """Plain values and small frames. A *rating* here is any pair of a user and an item, whatever the feedback."""

    ratings: int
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
    per_user: dict[str, float]  # The keys of `QUANTILES`, and "mean"; over those with any rating.
    per_item: dict[str, float]
    head_share: dict[str, float]  # The share of ratings on the most rated "1%", "10%" and "20%" of rated items.
    gini: float
    first_time: str | None  # ISO 8601, in UTC.
    last_time: str | None
    distribution: pl.DataFrame  # value (a label), ratings: by rating, or else by summed amount.
    user_activity: pl.DataFrame  # ratings (a label such as "4-7"), users.
    item_activity: pl.DataFrame  # ratings, items.
    long_tail: pl.DataFrame  # rank, ratings, share (of all ratings, up to that rank); ranks are log-spaced.
    timeline: pl.DataFrame  # date (the first of a day, month or year), ratings.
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


def summarize(data: Dataset) -> Summary:
    """Counts, distributions, the long tail, the time span, genres and decades, and anything suspicious."""
    entries, feedback = data.histories, data.feedback
    size, per_user, per_item = len(entries.items), entries.lengths, data.counts
    per_user, ranked = per_user[per_user > 0], np.sort(per_item[per_item > 0])[::-1]
    shares = np.cumsum(ranked) / size
    ranks = np.unique(np.geomspace(1, len(ranked), 200).round().astype(int))
    items = _items(data)
    values = entries.ratings if feedback.is_rated else entries.amounts
    tally = Tally.of([pl.Series([] if values is None else values, dtype=pl.Float32, nan_to_null=True)])
    times = entries.times
    return Summary(
        ratings=size,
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
        per_user=_spread(per_user),
        per_item=_spread(ranked),
        head_share={f"{part}%": float(shares[-(-len(ranked) * part // 100) - 1]) for part in (1, 10, 20)},
        gini=float((2 * shares.sum() - 1) / len(ranked) - 1),
        first_time=None if times is None else _moment(times.min()),
        last_time=None if times is None else _moment(times.max()),
        distribution=_distribution(tally, data),
        user_activity=_doubling(per_user, "ratings", "users"),
        item_activity=_doubling(ranked, "ratings", "items"),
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
        warnings=[*_odd_values(data, tally), *_odd_activity(data), *_odd_times(times), *_odd_catalog(data)],
    )


inspect = summarize  # As `matinee.inspect`, after the command.


def _spread(counts: Ints) -> dict[str, float]:
    quantiles = np.quantile(counts, list(QUANTILES.values()), method="inverted_cdf")
    return dict(zip(QUANTILES, quantiles.tolist(), strict=True)) | {"mean": float(counts.mean())}


def _moment(seconds: Any) -> str:
    return f"{np.datetime64(int(seconds), 's')}Z"


def _doubling(sizes: Ints | Floats, label: str, count: str, weights: Ints | None = None) -> pl.DataFrame:
    """How many fall in 1, 2-3, 4-7 and so on, with one bin for all below 1."""
    bins = np.bincount(np.log2(np.maximum(2 * sizes, 1)).astype(int), weights).astype(int)
    labels = ["under 1", "1", *(f"{2**power:,}-{2 ** (power + 1) - 1:,}" for power in range(1, len(bins)))]
    start = int(np.flatnonzero(bins)[0])
    return pl.DataFrame({label: labels[start : len(bins)], count: bins[start:]})


def _distribution(tally: Tally, data: Dataset) -> pl.DataFrame:
    feedback, counts = data.feedback, tally.counts
    if feedback.kind == "thumbs":
        labels = ["up" if value else "down" for value in tally.values]
    elif len(tally.values) <= MOST_BARS:
        labels = [f"{value:.6g}" for value in tally.values]
    elif feedback.is_rated:
        counts, edges = np.histogram(tally.values, 10, (min(feedback.low, 0), feedback.high), weights=counts)
        labels = [f"{low:g} to {high:g}" for low, high in pairwise(edges)]
    else:
        return _doubling(tally.values, "value", "ratings", counts)
    return pl.DataFrame({"value": labels, "ratings": counts}, {"value": pl.String, "ratings": pl.Int64})


def _timeline(times: Ints | None) -> pl.DataFrame:
    days = (
        pl.Series([] if times is None else times // 86_400, dtype=pl.Int32).rename("date").value_counts(name="ratings")
    )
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


def _odd_values(data: Dataset, tally: Tally) -> Iterator[str]:
    size, origin = len(data.histories.items), data.origin
    if data.feedback.kind == "stars" and tally.size >= 10 and (share := tally.counts.max() / tally.size) > 0.5:
        yield f"One value, {tally.values[tally.counts.argmax()]:g}, makes up {share:.0%} of the ratings."
    if data.feedback.kind == "thumbs" and len(tally.values) == 1:
        yield "Every thumb points the same way."
    if (unrated := n_unrated(data)) > size / 2:
        yield f"{unrated / size:.0%} of the pairs are seen but not rated."
    skipped = sum(count for reason, count in origin.get("skipped", {}).items() if reason in ("no_user", "no_item"))
    if skipped > 0.05 * origin.get("rows", size):
        yield f"{skipped / origin['rows']:.0%} of the rows lack a user or an item."
    if data.feedback.kind == "stars" and data.histories.amounts is None and origin.get("merged", 0) > 0.2 * size:
        merged = counted(origin["merged"], "row")
        yield f"{merged} repeat a pair, which is rare for {feedback_in_words(data.feedback)}; are these counts?"


def _odd_activity(data: Dataset) -> Iterator[str]:
    lengths, size = data.histories.lengths, len(data.histories.items)
    for role, counts in (("users", lengths[lengths > 0]), ("items", data.counts[data.counts > 0])):
        if (once := (counts == 1).mean()) > 0.5:
            yield f"{once:.0%} of the {role} have a single rating, which tells little about what goes together."
    if len(lengths) >= 50 and lengths.max() > 0.1 * size:
        user = data.users.ids[int(lengths.argmax())]
        yield f'User "{user}" has {lengths.max() / size:.0%} of the ratings; is it a robot, or a stand-in for guests?'


def _odd_times(times: Ints | None) -> Iterator[str]:
    if times is None:
        return
    if times.min() == times.max():
        yield "Every rating has the same time, so their order is unknown."
    elif (early := int((times < EARLIEST_CREDIBLE).sum())) > 0:
        yield f"Times before 1980 on {counted(early, 'rating')}: do they stand for unknown, or need --time-format?"
    if (late := int((times > datetime.now(UTC).timestamp() + 86_400).sum())) > 0:
        yield f"Times in the future on {counted(late, 'rating')}."


def _odd_catalog(data: Dataset) -> Iterator[str]:
    items, is_rated = data.items, data.counts > 0
    if not items.kinds:
        return
    if len(unrated := items.ids.filter(~is_rated)):
        yield f"No rating matches {counted(len(unrated), 'catalog id')}: {listed(unrated.sort().to_list(), 3)}."
    is_bare = items.table.select(pl.all_horizontal(pl.exclude("id").is_null())).to_series()
    if len(bare := items.ids.filter(is_bare & pl.Series(is_rated))):
        yield f"The catalog says nothing of {counted(len(bare), 'rated item')}: {listed(bare.to_list(), 3)}."
    if items.titles is not None:
        titled = items.table.drop_nulls("title").select("title", pl.col("^year$"))
        if len(shared := titled.filter(titled.is_duplicated())["title"].unique().sort()):
            yield f"Several items go by each of {counted(len(shared), 'title')}: {listed(shared.to_list(), 3)}."
