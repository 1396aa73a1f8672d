"""Matinee: from a ratings file to a measured, explained and served recommender."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from matinee.errors import MatineeError, MatineeWarning

if TYPE_CHECKING:
    from matinee.data.dataset import Dataset
    from matinee.data.feedback import Event
    from matinee.data.histories import Histories
    from matinee.data.reading import read
    from matinee.data.summary import inspect
    from matinee.evaluation import evaluate, split, tune
    from matinee.models.base import Model, Scorer
    from matinee.models.bayes.bayesian_fm import BayesianFM
    from matinee.models.blend import Blend
    from matinee.models.content.like_classifier import LikeClassifier
    from matinee.models.content.profiles import Content
    from matinee.models.factors.als import ALS
    from matinee.models.factors.funk_svd import FunkSVD
    from matinee.models.factors.nmf import NMF
    from matinee.models.knn.item_knn import ItemKNN
    from matinee.models.knn.user_knn import UserKNN
    from matinee.models.linear.ease import EASE
    from matinee.models.linear.graph_filter import GraphFilter
    from matinee.models.neural import SASRec
    from matinee.models.popular import Popular
    from matinee.recommender import Recommender, fit, load

__all__ = [
    "ALS",
    "EASE",
    "NMF",
    "BayesianFM",
    "Blend",
    "Content",
    "Dataset",
    "Event",
    "FunkSVD",
    "GraphFilter",
    "Histories",
    "ItemKNN",
    "LikeClassifier",
    "MatineeError",
    "MatineeWarning",
    "Model",
    "Popular",
    "Recommender",
    "SASRec",
    "Scorer",
    "UserKNN",
    "evaluate",
    "fit",
    "inspect",
    "load",
    "read",
    "split",
    "tune",
]  # fmt: skip

_HOMES = {
    "Dataset": "data.dataset",
    "Event": "data.feedback",
    "Histories": "data.histories",
    "Model": "models.base",
    "Scorer": "models.base",
    "read": "data.reading",
    "inspect": "data.summary",
    "evaluate": "evaluation",
    "split": "evaluation",
    "tune": "evaluation",
    "Recommender": "recommender",
    "fit": "recommender",
    "load": "recommender",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `matinee --help` does not wait for Numba and Polars."""
    from matinee.models.registry import HOMES, MODELS

    if name == "spark":
        return import_module("matinee.spark")
    homes = _HOMES | {cls: f"models.{HOMES[model]}" for model, cls in MODELS.items()}
    if name not in homes:
        raise AttributeError(f"module 'matinee' has no attribute {name!r}")
    return getattr(import_module(f"matinee.{homes[name]}"), name)


def __dir__() -> list[str]:
    return __all__
