"""Converting the parts of a Blend that was saved in format 1, so that it recommends what it did.

That format held the weights as one array, whose terms stood in an order that only the code knew. It is frozen here.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from matinee.models.blend.ranker import RankerWeights
from matinee.models.blend.scorer import BlendScorer
from matinee.models.blend.signals.peers import Peers
from matinee.models.blend.sources import Dense, Source
from matinee.models.blend.terms import LEVEL, PRIOR, Signals, Term

RENAMED = {
    "fame": "popularity",
    "fame²": "popularity²",
    "fame among light users": "popularity among light users",
    "fame match": "popularity match",
    "broad tastes": "broad factors",
    "tastes": "middle factors",
    "niches": "fine factors",
}
VIEWS = {
    "broad regression": "all lately",
    "sharp regression": "all likes favorites",
    "neighbors": "all recent",
    "next": "lately recent last",
    "phase": "average lately recent last",
    "graph filter": "all",
    "popularity match": "average lately",
    "era match": "average lately",
} | dict.fromkeys(["broad factors", "middle factors", "fine factors", "peers"], "average")
# The format had no taste weights. Those of the catalog's columns are today's.
TASTE = {"popularity": -0.6, "popularity²": -0.2, "rating": 0.8, "neighbors": 5.0, "next": 25.0}
TASTE |= {"broad regression": 25.0, "sharp regression": 30.0}
KNOTS, LENGTHS = (0, 1, 8, 64, 512), np.arange(513)


def _signals(usage: dict[str, Any], features: Any, years: Any) -> Signals:
    sources = {name: one if isinstance(one, Source) else Dense(one.dense) for name, one in usage["sources"].items()}
    fitted = {RENAMED.get(name, name): part for name, part in (sources | usage["priors"]).items()}
    return Signals(usage["fans"], fitted, features, years)


def _terms(signals: Signals) -> list[Term]:
    is_dated = signals.years is not None
    columns = [f"same {one.name}" for one in signals.features.encoders if one.name != "year" or not is_dated]
    sources = [name for name in signals.fitted if name in signals.sources] + ["era match"] * is_dated + columns
    priors = [name for name in signals.fitted if name not in signals.sources] + ["years old", "years old²"] * is_dated
    unusable = ["lately", "recent", "last"] * ("next" not in sources) + ["likes", "favorites"] * (
        "rating" not in priors
    )
    views = [Term(name, view) for name in sources for view in VIEWS.get(name, "average recent").split()]
    return [term for term in views if term.view not in unusable] + [Term(name, PRIOR) for name in priors]


def _scorer(signals: Signals, recipe: dict[str, Any], kin: Any, audiences: Any, ratings: Any) -> BlendScorer:
    terms, weights = _terms(signals), recipe["weights"]
    by_knot = np.column_stack([np.interp(np.log1p(LENGTHS), np.log1p(KNOTS), knot) for knot in np.eye(len(KNOTS))])
    by_obscurity = np.column_stack([8 / (8 + LENGTHS), LENGTHS / (8 + LENGTHS)])
    table = np.stack([by_knot @ weights[:5], by_obscurity @ weights[5:]], axis=1)
    heed = 1 - recipe["eagerness"] * np.interp(LENGTHS, [0, 1, 3, 8], [0, 1, 1, 0])
    table[..., [term.view == PRIOR for term in terms]] *= heed[:, None, None]
    peaks = (signals.mix(terms, weights[:5]).priors @ signals.priors[:, :1000]).max(axis=1)
    level = np.column_stack([10 - heed * (by_knot @ peaks), 0 * heed])
    ranker = RankerWeights.of([*terms, Term(LEVEL, PRIOR)], np.dstack([table, level]), recipe["queries"])
    taste = {name: weight for name, weight in TASTE.items() if name in signals.fitted}
    taste |= {part.name: part.taste for part in signals.of_catalog if part.taste and part.name != "unrated"}
    return BlendScorer(signals, ranker, taste, None, kin, audiences, ratings)


UPGRADES: dict[str, Callable[..., Any]] = {  # By the name of the old class; called with its fields as keywords.
    "Usage": dict,
    "Recipe": dict,
    "Peers": lambda chosen, fans: Peers(chosen, fans),
    "Signals": _signals,
    "BlendScorer": _scorer,
}
