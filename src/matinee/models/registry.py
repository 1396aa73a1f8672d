"""Finding a model by name. Each is imported when first asked for.

Another package adds one with an entry point in the group `matinee.models`, such as `rp3beta = "rp3:RP3beta"`.
"""

from functools import cache
from importlib import import_module
from sys import modules
from typing import TYPE_CHECKING

from matinee.errors import MatineeError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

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
    "sasrec": "SASRec",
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
    "sasrec": "neural",
}


def _plain(name: str) -> str:
    return name.lower().replace("_", "-")


@cache
def installed() -> "dict[str, EntryPoint]":
    """The models of other packages, by name. None can take the name of a built-in one."""
    from importlib.metadata import entry_points

    found = {_plain(entry.name): entry for entry in entry_points(group="matinee.models")}
    return {name: found[name] for name in sorted(found) if name not in MODELS}


def model_class(name: str) -> "type[Model]":
    """The class for a name such as "item-knn" or "ItemKNN"."""
    for known, cls in MODELS.items():
        if _plain(name) in (known, cls.lower()):
            found: type[Model] = getattr(import_module(f"matinee.models.{HOMES[known]}"), cls)
            return found
    for known, entry in installed().items():
        if _plain(name) in (known, _plain(entry.attr or known)):
            return _loaded(entry)
    raise MatineeError(f'there is no model "{name}"; choose from {", ".join([*MODELS, *installed()])}')


def _loaded(entry: "EntryPoint") -> "type[Model]":
    from matinee.models.base import Model

    try:
        found = entry.load()
    except Exception as error:  # Another package's import can fail in any way.
        raise MatineeError(f'cannot load the model "{entry.name}" from {entry.value}: {error!r}') from error
    if not (isinstance(found, type) and issubclass(found, Model)):
        raise MatineeError(f'the entry point "{entry.name}" must name a subclass of Model, which {entry.value} is not')
    return found


def name_of(cls: type) -> str:
    """What a model is called in reports and on the command line: its registered name, or else its class's."""
    if cls.__module__.startswith("matinee."):
        return next((name for name, own in MODELS.items() if own == cls.__name__), cls.__name__)
    known = (
        name for name, entry in installed().items() if getattr(modules.get(entry.module), entry.attr or "", None) is cls
    )
    return next(known, cls.__name__)
