from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.data.catalog import Catalog
from matinee.data.dataset import Dataset
from matinee.data.features import Features
from matinee.data.histories import Histories
from matinee.kernels.tiles import Tiles
from matinee.models import memory
from matinee.models.base import Model, Predictor
from matinee.models.bayes.implicit import item_weights
from matinee.models.bayes.rating_model import Effort, RatingModel
from matinee.models.bayes.rows import padded_copy
from matinee.models.factors.scorer import FactorScorer, rated_counts, unit_rows
from matinee.models.settings import Range, setting

AXES = 160  # Of who rated what.
WATCH_AXES = 16  # The largest of them also say what a history would watch.
POPULARITY, WATCH = 0.5, 1.5  # What the two parts of that likelihood count for, in standard deviations of the ratings.
BUDGET, ROW_COST = 1_500_000_000, 30  # Entries that all sweeps may visit, and how many a user or item costs.


@dataclass(frozen=True)
class BayesianFM(Model, tag="bayesian-fm"):
    """Predict ratings with a Gibbs-sampled factorization machine (Rendle 2013; Rendle, Zhang and Koren 2019).

    Beside user and item it uses implicit feedback (who rated what), the time, the catalog and the users' attributes.
    Each group of features draws its own prior, so there is no regularization to tune. Predictions have uncertainties.
    """

    factors: int = setting(
        64, search=(8, 16, 32, 48, 64), low=2, high=1024, help="The length of each vector, with its bias."
    )
    epochs: int | Literal["auto"] = setting(
        "auto", search=Range(30, 300), low=1, help="Sweeps of the sampler; auto is 200, and down to 30 on large logs."
    )
    popularity: float = setting(
        1.0,
        search=Range(0, 3),
        high=100,
        help="How much lists favor what a person is likely to watch; 0 ranks by predicted rating.",
    )
    seed: int = setting(0, help="Chooses the random draws.")

    def fit(self, data: Dataset) -> "BayesianFactors":
        floats = (len(data.users) + len(data.items)) * (8 * self.factors + 4 * AXES) + 6 * len(data.histories.items)
        memory.require(floats, f"{self.name} on this log", "lower factors, or use funk-svd")
        effort = Effort(self.factors, self.sweeps(data), AXES, entries=1 << 62)
        ratings = RatingModel.fit(data, Features.fit(data.items), effort, self.seed)
        counts = rated_counts(data, self.factors)
        watch = ratings.prior.implicit.axes[:, -WATCH_AXES:] / item_weights(counts) ** 2
        watch /= np.average(np.linalg.norm(watch, axis=1), weights=counts)
        factors = padded_copy(np.column_stack([ratings.items.means, watch]))
        factors[:, 0] = 0  # A person's own bias would move every score alike.
        return BayesianFactors(factors, counts, ratings, self.popularity)

    def sweeps(self, data: Dataset) -> int:
        work = len(data.histories.items) + ROW_COST * (len(data.users) + np.count_nonzero(data.counts))
        return int(np.clip(BUDGET // work, 30, 200)) if self.epochs == "auto" else self.epochs

    def refit(self, data: Dataset, earlier: "BayesianFM", scorer: "BayesianFactors") -> "BayesianFactors | None":
        is_same_chain = replace(earlier, popularity=self.popularity) == self
        return replace(scorer, popularity=self.popularity) if is_same_chain else None


@dataclass(frozen=True, eq=False)
class BayesianFactors(FactorScorer, Predictor, tag="bayesian-factors"):
    """A score is the predicted rating, less the person's bias, plus `popularity` times how likely a viewing is.

    The latter is the log of the item's popularity, plus its match to the welcomed items on the main axes of who rated
    what. `factors` holds the rating's factors and then those axes.
    """

    ratings: RatingModel
    popularity: float

    def fold_in(self, histories: Histories) -> Floats:
        watch = self.ratings.prior.implicit.of(histories.welcomed())[:, -WATCH_AXES:]
        vectors = np.column_stack([self.ratings.users(histories).means, self.popularity * WATCH * unit_rows(watch)])
        vectors *= self.ratings.spread * (histories.lengths[:, None] > 0)
        return vectors

    def similarity_vectors(self, vectors: Floats) -> Floats:
        return vectors[:, 1:].copy()

    def predict(self, histories: Histories, row_indices: Ints, items: Ints, times: Ints | None) -> dict[str, Floats]:
        return self.ratings.predict(histories, row_indices, items, times)

    def with_catalog(self, items: Catalog) -> "BayesianFactors":
        return replace(self, ratings=self.ratings.with_catalog(items))

    def facts(self) -> dict[str, Any]:
        return {"noise": round(self.ratings.spread * self.ratings.noise**0.5, 3)}

    def is_sound(self) -> bool:
        size, width = self.ratings.items.means.shape
        return super().is_sound() and self.factors.shape == (size, width + WATCH_AXES)

    @cached_property
    def _ranking(self) -> Tiles:
        ratings = self.ratings
        biases = ratings.items.means[:, 0] + self.popularity * POPULARITY * np.log(np.maximum(self.counts, 1))
        return Tiles.of(self.factors, ratings.mean + ratings.spread * biases, blank=0)
