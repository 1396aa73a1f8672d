"""Every metric, as a function of one of the tables that `evaluator.py` fills in. A slice is the same on fewer rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from matinee.arrays import Floats, Ints
from matinee.errors import MatineeError
from matinee.evaluation.estimates import Estimate, by_user

Table = Literal["likes", "ratings", "lists", "neighbors"]
Formula = Callable[[pl.DataFrame, int], Estimate | None]
MetricFunction = Callable[[list[str], set[str]], float]  # From the ids in one list, and those that were liked.


@dataclass(frozen=True)
class Metric:
    name: str
    title: str  # With {k} for the length of the lists.
    meaning: str
    table: Table
    formula: Formula
    lower_is_better: bool = False
    most: float = 1.0
    least: float = 0.0
    function: MetricFunction | None = None  # A user's own, whose values are the column `name` of the table.

    def estimate(self, rows: pl.DataFrame | None, k: int) -> Estimate | None:
        """None where the rows do not define it."""
        return None if rows is None or rows.is_empty() else self.formula(rows, k)

    def gain(self, estimate: Estimate) -> float:
        """The value, signed so that more is better."""
        return -estimate.value if self.lower_is_better else estimate.value


def _of_hits(formula: Callable[[Floats, Ints], Floats]) -> Formula:
    """A metric of `hits`, 1 at each place of each list that holds a liked item, and of how many items were liked."""

    def estimate(likes: pl.DataFrame, k: int) -> Estimate:
        query, place = likes["query"].rle_id().to_numpy(), likes["place"].to_numpy()
        relevant, found = np.bincount(query), place < k
        hits = np.zeros((len(relevant), k))
        hits[query[found], place[found]] = 1
        return Estimate.per_user(formula(hits, relevant), likes["user"].to_numpy()[np.cumsum(relevant) - 1])

    return estimate


def _ranks(hits: Floats) -> Ints:
    return np.arange(1, hits.shape[1] + 1)


@_of_hits
def ndcg(hits: Floats, relevant: Ints) -> Floats:
    discount = 1 / np.log2(_ranks(hits) + 1)
    share: Floats = (hits * discount).sum(1) / np.cumsum(discount)[np.minimum(relevant, len(discount)) - 1]
    return share


precision = _of_hits(lambda hits, relevant: hits.mean(1))
recall = _of_hits(lambda hits, relevant: hits.sum(1) / relevant)
f_score = _of_hits(lambda hits, relevant: 2 * hits.sum(1) / (hits.shape[1] + relevant))
average_precision = _of_hits(lambda hits, relevant: (hits * hits.cumsum(1) / _ranks(hits)).sum(1) / relevant)
reciprocal_rank = _of_hits(lambda hits, relevant: (hits / _ranks(hits)).max(1))
hit_rate = _of_hits(lambda hits, relevant: hits.max(1))


def weighted_recall(likes: pl.DataFrame, k: int) -> Estimate:
    """Popularity-stratified recall (Steck 2011) with β = 1: a like weighs 1 / the likes of its item.

    So every liked item counts the same, and a fixed list of k items earns k items' worth, whichever they are.
    """
    weights = likes.select(1 / pl.len().over("item")).to_series().to_numpy()
    weights, hits = weights / weights.sum(), likes["place"].to_numpy() < k
    found = float(weights @ hits)
    return Estimate(found, by_user(weights * (hits - found), likes["user"].to_numpy()))


def _mean_error(ratings: pl.DataFrame, power: int) -> Estimate | None:
    if "error" not in ratings:  # The model gives chances of a like, not ratings.
        return None
    return Estimate.pooled(np.abs(ratings["error"].to_numpy()) ** power, ratings["user"].to_numpy())


def rmse(ratings: pl.DataFrame, k: int) -> Estimate | None:
    return squared.root() if (squared := _mean_error(ratings, 2)) else None


def mae(ratings: pl.DataFrame, k: int) -> Estimate | None:
    return _mean_error(ratings, 1)


def auc(ratings: pl.DataFrame, k: int) -> Estimate | None:
    """Influences come from each row's share of the other class that it is rightly ordered with (DeLong et al. 1988)."""
    liked = ratings["liked"].to_numpy()
    if liked.all() or not liked.any():
        return None
    rank = pl.col("prediction").rank()
    others_below = ratings.select(rank - rank.over("liked")).to_series().to_numpy()
    own_class = np.where(liked, liked.sum(), (~liked).sum())
    below = others_below / (len(liked) - own_class)
    right = np.where(liked, below, 1 - below)
    area = float(right[liked].mean())
    return Estimate(area, by_user((right - area) / own_class, ratings["user"].to_numpy()))


def coverage(lists: pl.DataFrame, k: int) -> Estimate:
    """A user's influence is by the jackknife: the items that nobody else was shown. Each fold has its own catalog."""
    size = int(lists.unique("fold")["catalog"].sum())
    shown = lists.select("user", "fold", "catalog", "listed").explode("listed")
    shown = shown.filter(pl.col("listed").is_between(0, "catalog", closed="left"))
    items = shown.group_by("fold", "listed").agg(first=pl.col("user").min(), last=pl.col("user").max())
    users = np.bincount(lists["user"].to_numpy())
    own = np.bincount(items.filter(pl.col("first") == pl.col("last"))["first"].to_numpy(), minlength=len(users))
    return Estimate(len(items) / size, (own[users > 0] - own[users > 0].mean()) / size)


def mean_of(column: str) -> Formula:
    def estimate(rows: pl.DataFrame, k: int) -> Estimate | None:
        if column not in rows or (rows := rows.select(column, "user").drop_nulls()).is_empty():
            return None
        return Estimate.per_user(rows[column].to_numpy(), rows["user"].to_numpy())

    return estimate


METRICS = {
    metric.name: metric
    for metric in [
        Metric("ndcg", "NDCG@{k}", "Liked items found, weighted by how near the top", "likes", ndcg),
        Metric("precision", "Precision@{k}", "The share of a list that was liked", "likes", precision),
        Metric("recall", "Recall@{k}", "The share of liked items that were listed", "likes", recall),
        Metric("f-score", "F-score@{k}", "The harmonic mean of precision and recall", "likes", f_score),
        Metric("map", "MAP@{k}", "The mean precision at each liked item", "likes", average_precision),
        Metric("mrr", "MRR@{k}", "One over the rank of the first liked item", "likes", reciprocal_rank),
        Metric("hit-rate", "Hit rate@{k}", "The share of lists with a liked item", "likes", hit_rate),
        Metric(
            "weighted-recall",
            "Weighted recall@{k}",
            "Recall in which every liked item counts the same, however popular",
            "likes",
            weighted_recall,
        ),
        Metric("rmse", "RMSE", "Root mean square error of predicted ratings", "ratings", rmse, True, math.inf),
        Metric("mae", "MAE", "Mean absolute error of predicted ratings", "ratings", mae, True, math.inf),
        Metric("auc", "AUC", "How often a like is predicted above a rating that is none", "ratings", auc),
        Metric("coverage", "Coverage@{k}", "The share of the catalog that any list shows", "lists", coverage),
        Metric(
            "popularity",
            "Popularity bias",
            "The share of users who know a listed item",
            "lists",
            mean_of("popularity"),
            True,
        ),
        Metric(
            "novelty",
            "Novelty",
            "How surprising a listed item is, in bits",
            "lists",
            mean_of("novelty"),
            False,
            math.inf,
        ),
        Metric("diversity", "Diversity", "How unlike each other a list's items are", "lists", mean_of("diversity")),
        Metric(
            "calibration",
            "Calibration error",
            "How far a list's mix of genres is from the user's own",
            "lists",
            mean_of("calibration"),
            True,
            math.inf,
        ),
        Metric(
            "genre-precision",
            "Genre precision",
            "Similar items with half the genres or more",
            "neighbors",
            mean_of("good"),
        ),
    ]
}
ALIASES = {"f1": "f-score", "f": "f-score", "hr": "hit-rate", "popularity-bias": "popularity"}
COLUMNS = ("model", "error", "user", "query", "history", "fold", "catalog", "listed")  # No metric may be named so.


def as_metric(name: str | MetricFunction) -> Metric:
    """The metric of a name such as "recall" or "Recall@20", or of a function, for which more is better."""
    if callable(name):
        own = getattr(name, "__name__", "metric").replace("<lambda>", "metric")
        own = f"own_{own}" if own.replace("_", "-") in (*METRICS, *COLUMNS) else own
        return Metric(own, own, "The mean of your function", "lists", mean_of(own), False, math.inf, -math.inf, name)
    word = str(name).partition("@")[0].strip().lower().replace("_", "-").replace(" ", "-")
    if (metric := METRICS.get(ALIASES.get(word, word))) is None:
        raise MatineeError(f'there is no metric "{name}"; choose from {", ".join(METRICS)}')
    return metric


def length_in(name: str | MetricFunction) -> int | None:
    """The 20 of "recall@20"."""
    _, at, k = ("" if callable(name) else str(name)).partition("@")
    if at and not k.strip().isdecimal():
        raise MatineeError(f'k must be a whole number, as in recall@20, not "{k}"')
    return int(k) if at else None
