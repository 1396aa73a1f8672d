"""The migration from format 1, written by Matinee 0.1.0, which stored each object under the name of its class."""

from dataclasses import fields, is_dataclass
from typing import Any

from matinee.model_file import tags

TAGS = {
    "ALS": "als",
    "ALSFactors": "als-factors",
    "Audiences": "audiences",
    "Baseline": "baseline",
    "BayesianFM": "bayesian-fm",
    "BayesianFactors": "bayesian-factors",
    "Beliefs": "gaussians",
    "Blend": "blend",
    "BlendScorer": "blend-scorer",
    "Catalog": "catalog",
    "CellFactors": "cell-factors",
    "ColumnEncoder": "column-encoder",
    "Company": "implicit-feedback",
    "Content": "content",
    "ContentScorer": "content-scorer",
    "Dataset": "dataset",
    "EASE": "ease",
    "EASEScorer": "ease-scorer",
    "Evening": "rating-normalization",
    "Features": "features",
    "Feedback": "feedback",
    "Filtered": "filtered",
    "FunkBoth": "funk-both",
    "FunkRatings": "funk-ratings",
    "FunkSVD": "funk-svd",
    "FunkTaste": "funk-taste",
    "GraphFilter": "graph-filter",
    "GraphScorer": "graph-scorer",
    "Histories": "histories",
    "ItemKNN": "item-knn",
    "ItemNeighbors": "item-neighbors",
    "LikeChances": "like-chances",
    "LikeClassifier": "like-classifier",
    "Links": "links",
    "LowRank": "low-rank",
    "Measure": "measure",
    "NMF": "nmf",
    "NMFBoth": "nmf-both",
    "NMFFactors": "nmf-factors",
    "NMFRatings": "nmf-ratings",
    "Newcomers": "cold-items",
    "Peers": "peers",
    "Popular": "popular",
    "Popularity": "popularity",
    "RatingFactors": "rating-factors",
    "RatingModel": "rating-model",
    "Recipe": "recipe",
    "Recommender": "recommender",
    "Signals": "signals",
    "Usage": "usage",
    "UserKNN": "user-knn",
    "UserNeighbors": "user-neighbors",
    "UserPrior": "user-prior",
    "Vectors": "vectors",
    "Weights": "weights",
    "Widened": "widened",
    "WithRatings": "with-ratings",
}
FIELDS: dict[str, dict[str, str | None]] = {  # By class: what a field is called now, or None if it is dropped.
    "ContentScorer": {"fame": "prior"},
    "Evening": {"doubt": "shrink"},
    "FunkBoth": {"fame_axis": "popularity_axis"},
    "FunkTaste": {"fame_axis": "popularity_axis"},
    "ItemNeighbors": {"evening": "normalization"},
    "RatingModel": {"newcomers": "cold_items", "moods": "temporal_weights"},
    "UserNeighbors": {"evening": "normalization"},
    "UserPrior": {"stranger": "cold_start", "company": "implicit"},
}
OF_BLEND = {"BlendScorer", "Signals", "Usage", "Recipe", "Links", "Vectors", "Filtered", "Peers", "Audiences"}


def build(name: str, held: dict[str, Any]) -> Any:
    """Today's value for an object of the class `name`, whose fields are restored already."""
    if name not in TAGS:
        return tags.build(f"__main__.{name}", held)
    for cls in tags.namesakes(name):  # A user's class may have had the name of one of ours.
        if is_dataclass(cls) and held.keys() == {field.name for field in fields(cls)}:
            return cls(**held)
    if name in OF_BLEND:
        from matinee.models.blend.format1 import UPGRADES

        if name in UPGRADES:
            return UPGRADES[name](**held)
    renamed = FIELDS.get(name, {})
    return tags.build(TAGS[name], {now: part for old, part in held.items() if (now := renamed.get(old, old))})
