"""The default model: a sum of cheap signals, weighted as the log itself shows to be best."""

from dataclasses import dataclass, replace

import numpy as np

from matinee.arrays import Ints
from matinee.data.dataset import Dataset
from matinee.data.features import Features
from matinee.models.base import Model
from matinee.models.bayes.rating_model import RatingModel
from matinee.models.blend import learning, replay
from matinee.models.blend.cold import Audiences, kin_of_unrated
from matinee.models.blend.scorer import BlendScorer
from matinee.models.blend.signals import Signals, years_of
from matinee.models.blend.usage import Plan, Usage
from matinee.models.settings import log_range, setting


@dataclass(frozen=True)
class Blend(Model, tag="blend"):
    """Add up many signals, with weights learned by replaying the log.

    score(i) = Σ weight(term, length of the history) · term(history, i) - the push of each dislike. The terms come
    from regressions, neighbors, what is chosen next, trends and the catalog.
    """

    head: int = setting(
        3000, search=log_range(1000, 8000), low=1, help="How many of the most popular items the regressions cover."
    )

    def fit(self, data: Dataset) -> BlendScorer:
        plan, features = Plan.of(data, self.head), Features.fit(data.items)
        rounds = replay.rounds(data.histories, plan.is_timed)
        recipe = learning.learn((_signals_then(one, order, data, features, plan), one) for one, order in rounds)
        rated = replace(data.histories, n_items=int(np.count_nonzero(data.counts)))
        signals = Signals(Usage.fit(rated, plan), features, years_of(data.items))
        recipe = recipe or learning.Recipe(signals.default_weights)
        ratings = RatingModel.fit(data, features)
        return BlendScorer(signals, recipe, kin_of_unrated(signals), Audiences.fit(data, self.head), ratings)


def _signals_then(one: replay.Round, order: Ints, data: Dataset, features: Features, plan: Plan) -> Signals:
    """The signals as they would have been, without even the tags that were added later."""
    if one.time is not None and data.items.dated is not None:
        features = features.with_catalog(data.items.before(one.time))
    years = years_of(data.items)
    features = replace(features, matrix=features.matrix[order])
    return Signals(Usage.fit(one.past, plan), features, None if years is None else years[order])
