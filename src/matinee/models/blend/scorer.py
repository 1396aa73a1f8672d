"""The fitted blend."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.data.catalog import Catalog
from matinee.data.histories import Histories
from matinee.models.base import Predictor, Scorer
from matinee.models.blend import views
from matinee.models.blend.signals import Mix, Signals, years_of
from matinee.models.rating_model import RatingModel


@dataclass(frozen=True, eq=False)
class BlendScorer(Scorer, Predictor):
    signals: Signals
    weights: Floats  # Knots by terms.
    ratings: RatingModel

    starts_cold: ClassVar[bool] = True

    @cached_property
    def _mix(self) -> Mix:
        return self.signals.mix(self.weights)

    def score(self, histories: Histories) -> Floats:
        return self.signals.total(views.welcomed(histories), self._mix)

    def predict(self, histories: Histories, owners: Ints, items: Ints, times: Ints | None) -> dict[str, Floats]:
        return self.ratings.predict(histories, owners, items, times)

    def with_catalog(self, items: Catalog) -> "BlendScorer":
        ratings = self.ratings.with_catalog(items)
        return replace(self, signals=Signals(self.signals.usage, ratings.features, years_of(items)), ratings=ratings)
