"""Finding a model by name. Each is imported when first asked for."""

from importlib import import_module
from typing import TYPE_CHECKING

from matinee.errors import MatineeError

if TYPE_CHECKING:
    from matinee.models.base import Model

DEFAULT = "blend"
MODELS = {
    "blend": "Blend",
    "popular": "Popular",
    "item-knn": "ItemKNN",
    "user-knn": "UserKNN",
    "content": "Content",
    "like-classifier": "LikeClassifier",
    "funk-svd": "FunkSVD",
    "nmf": "NMF",
    "als": "ALS",
    "bayesian-fm": "BayesianFM",
    "ease": "EASE",
    "graph-filter": "GraphFilter",
}
HOMES = {
    "blend": "blend",
    "popular": "popular",
    "item-knn": "knn.item_knn",
    "user-knn": "knn.user_knn",
    "content": "content.profiles",
    "like-classifier": "content.like_classifier",
    "funk-svd": "factors.funk_svd",
    "nmf": "factors.nmf",
    "als": "factors.als",
    "bayesian-fm": "bayes.bayesian_fm",
    "ease": "linear.ease",
    "graph-filter": "linear.graph_filter",
}


def model_class(name: str) -> "type[Model]":
    """The class for a name such as "item-knn" or "ItemKNN"."""
    for known, cls in MODELS.items():
        if name.lower().replace("_", "-") in (known, cls.lower()):
            found: type[Model] = getattr(import_module(f"matinee.models.{HOMES[known]}"), cls)
            return found
    raise MatineeError(f'there is no model "{name}"; choose from {", ".join(MODELS)}')
