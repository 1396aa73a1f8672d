"""The default model: a hybrid of collaborative filtering and content signals, weighted by learning to rank."""

from dataclasses import dataclass, replace

import numpy as np

from matinee.data.dataset import Dataset
from matinee.data.features import Features
from matinee.models.base import Model
from matinee.models.bayes.rating_model import RatingModel
from matinee.models.blend import replay, signals, views
from matinee.models.blend.cold import Audiences, content_neighbors
from matinee.models.blend.gate import GateLearner
from matinee.models.blend.likeness import Likeness, taste_weights
from matinee.models.blend.neural import NeuralSignal
from matinee.models.blend.past import Past, Shape
from matinee.models.blend.ranker import Learner
from matinee.models.blend.scorer import BlendScorer
from matinee.models.blend.sources import Part
from matinee.models.blend.terms import PRIOR, Signals, Term, years_of
from matinee.models.neural import SASRec
from matinee.models.neural.training import backend
from matinee.models.settings import log_range, setting


@dataclass(frozen=True)
class Blend(Model, tag="blend"):
    """Add up many signals, with weights learned by replaying the log.

    score(i) = Σ weight(term, length of the history) · term(history, i) - the push of each dislike. The terms come
    from regressions, neighbors, what is chosen next, trends and the catalog. A history that states a taste is scored
    by likeness instead, and each of its tastes gets its share of the list.
    """

    head: int = setting(
        3000, search=log_range(1000, 8000), low=1, help="How many of the most popular items the regressions cover."
    )
    neural: bool = setting(False, help="Also train a transformer (see sasrec). Needs the neural extra, and minutes.")
    minutes: float = setting(SASRec.minutes, low=0.001, help="The most time to train that transformer for.")

    def fit(self, data: Dataset) -> BlendScorer:
        shape, features = Shape.of(data, self.head), Features.fit(data.items)
        if self.neural and shape.is_timed:
            backend()  # A missing extra should not cost a whole fit to find.
        learner, gate, one = None, GateLearner(), None
        for one in replay.rounds(data.histories, shape.is_timed):
            then, parts = _signals_then(one, data, shape, features)
            learner = learner or _learner(parts, data, shape)
            learner.add(then, one)
            gate.add(Likeness(then, taste_weights(then, parts)), one)
        rated = replace(data.histories, n_items=len(np.trim_zeros(data.counts, "b")), events=None)
        now, parts = _signals(Past(rated, shape), features, years_of(data.items))
        learner = learner or _learner(parts, data, shape)
        taste = taste_weights(now, parts)
        leaning = [taste.get(source, 0.0) * (view in ("average", PRIOR)) for source, view in learner.terms]
        weights = learner.finish(now, np.array(leaning, np.float32))
        cold = content_neighbors(now), Audiences.fit(data, self.head)
        scorer = BlendScorer(now, weights, taste, gate.finish(), *cold, RatingModel.fit(data, features))
        if not self.neural:
            return scorer
        others = replace(scorer, signals=now if one is None else then).what_comes_next
        return replace(scorer, neural=NeuralSignal.fit(SASRec(minutes=self.minutes), data, one, others))


def _signals(past: Past, features: Features, years: np.ndarray | None) -> tuple[Signals, list[Part]]:
    parts = [part for signal in signals.OF_LOG for part in signal.fit(past)]
    fitted = Signals(past.popularity, {part.name: part.value for part in parts}, features, years)
    return fitted, parts + fitted.of_catalog


def _signals_then(one: replay.Round, data: Dataset, shape: Shape, features: Features) -> tuple[Signals, list[Part]]:
    """The signals as they would have been, without even the tags that were added later."""
    if one.time is not None and data.items.dated is not None:
        features = features.with_catalog(data.items.before(one.time))
    features, years = replace(features, matrix=features.matrix[one.order]), years_of(data.items)
    return _signals(Past(one.past, shape), features, None if years is None else years[one.order])


def _learner(parts: list[Part], data: Dataset, shape: Shape) -> Learner:
    """For the terms that the log has the data for."""
    unusable = views.ORDERED * (not shape.is_timed) + views.GRADED * (data.feedback.kind == "pairs")
    terms = {Term(part.name, view): weight for part in parts for view, weight in part.views.items()}
    averages = [Term(part.name, "average") for part in parts if part.taste and PRIOR not in part.views]
    return Learner.starting_from(
        {term: weight for term, weight in terms.items() if term.view not in unusable}, averages
    )
