"""The models. Each lives in the module of its own name and is imported when first asked for."""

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


def model_class(name: str) -> "type[Model]":
    """The class for a name such as "item-knn" or "ItemKNN"."""
    for known, cls in MODELS.items():
        if name.lower().replace("_", "-") in (known, cls.lower()):
            found: type[Model] = getattr(import_module(f"{__name__}.{known.replace('-', '_')}"), cls)
            return found
    raise MatineeError(f'there is no model "{name}"; choose from {", ".join(MODELS)}')
