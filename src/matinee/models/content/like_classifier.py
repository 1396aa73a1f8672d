from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from matinee.arrays import Floats, Ints, Mask
from matinee.data.catalog import Catalog
from matinee.data.dataset import Dataset
from matinee.data.features import Features
from matinee.data.feedback import Feedback
from matinee.data.histories import Histories
from matinee.kernels import parallel
from matinee.kernels.affinities import affinities, matches_by_group
from matinee.kernels.products import add_sparse
from matinee.kernels.sparse import Sparse
from matinee.kernels.top import Top
from matinee.models.base import EXPLAINED_ENTRIES, Model, Predictor, Scorer, best_in_tables, without_each
from matinee.models.bayes.rating_model import Effort, RatingModel
from matinee.models.content.profiles import item_features
from matinee.models.settings import log_range, setting

EFFORT = Effort(size=32, sweeps=32)
MAX_ENTRIES = 500_000  # About the most entries that the weights are learned from.
NEW_SHARE, RATED_SHARE = 0.2, 0.1  # Held back to learn from: of the items, and of the other items' entries.
FEW = 0.02  # Where no larger share of the entries falls short of a like, the log holds only likes.
# The signals: a constant, three that describe a history, the item's margin, then two for each catalog column.
MARGIN, COLUMNS = 4, 5
GRADED = 0.3  # What a star more or less adds to a verdict, beside the 1 between a like and anything else.
PROBIT = 1.7  # The logit of a normal probability is about this many times its z-score.


@dataclass(frozen=True)
class LikeClassifier(Model, tag="like-classifier"):
    """The calibrated chance that a person likes an item, even one that nobody has rated.

    A logistic regression weighs the verdict expected from the item's features, how easily the person is pleased, and
    how the person has taken to its director, genres, plot and so on. It learns from items held out as if they were new.
    """

    shrink: float = setting(
        2.0, search=log_range(0.2, 20), low=1e-6, help="How many ratings of a feature it takes to half trust them."
    )
    seed: int = setting(0, help="Chooses what is held out.")

    def fit(self, data: Dataset) -> "LikeChances":
        features = item_features(data, self)
        steps: list[Callable[[Dataset, Features], Any]] = [self._untrained, self._held_out_examples]
        # On a short log the two take about as long, and neither keeps two cores busy.
        each = parallel.run if len(data.histories.items) <= MAX_ENTRIES else map
        chances, examples = each(lambda step: step(data, features), steps)
        fitted: LikeChances = replace(chances, weights=_logistic(chances.weights, *examples)) if examples else chances
        return fitted

    def _held_out_examples(self, data: Dataset, features: Features) -> tuple[Floats, Mask] | None:
        """The signals of some held-out pairs, from a fit without them, and which pairs were liked."""
        rng, histories = np.random.default_rng(self.seed), data.histories
        histories = histories[parallel.balanced(histories.indptr, MAX_ENTRIES)[0]]
        is_new = rng.random(len(data.items)) < NEW_SHARE
        held = is_new[histories.items] | (rng.random(len(histories.items)) < RATED_SHARE)
        if held.all():
            return None
        rest = Dataset.from_log(replace(data, histories=histories.where(~held), unmerged=None).log)
        row_indices = rest.users.positions(data.users.ids)[histories.row_indices]
        asked = held & (row_indices >= 0) & ~np.isnan(histories.values)
        items = rest.items.positions(data.items.ids)[histories.items[asked]]
        row_indices, liked = row_indices[asked], histories.liked[asked]
        if len(liked) and not data.feedback.is_rated and liked.mean() > 1 - FEW:  # Random items stand in for the rest.
            items = np.concatenate([items, rng.integers(len(data.items), size=len(items), dtype=np.int32)])
            row_indices, liked = np.tile(row_indices, 2), np.concatenate([liked, np.zeros_like(liked)])
        order = data.items.positions(rest.items.ids)
        features = replace(features, matrix=features.matrix[order], fingerprints=features.fingerprints[order])
        return self._untrained(rest, features).signals(rest.histories, row_indices, items, None), liked

    def _untrained(self, data: Dataset, features: Features) -> "LikeChances":
        weights = np.zeros(COLUMNS + 2 * len(features.encoders), np.float32)
        weights[MARGIN] = PROBIT
        judged = replace(data, histories=_as_verdicts(data.histories))
        return LikeChances(RatingModel.fit(judged, features, EFFORT, self.seed), weights, self.shrink)


def _logistic(prior: Floats, signals: Floats, outcomes: Mask) -> Floats:
    """The likeliest weights of a logistic regression, under a standard normal prior around `prior`."""

    def loss(weights: Floats) -> tuple[float, Floats]:
        logits, gap = signals @ weights, weights - prior
        value = np.logaddexp(0, logits).sum() - logits @ outcomes + gap @ gap / 2
        return float(value), signals.T @ (expit(logits) - outcomes) + gap

    def curvature(weights: Floats) -> Floats:
        chances = expit(signals @ weights)
        hessian: Floats = (signals.T * (chances * (1 - chances))) @ signals + np.eye(len(prior))
        return hessian

    found: Floats = minimize(loss, prior.astype(np.float64), jac=True, hess=curvature, method="trust-exact").x
    return found.astype(np.float32)


@dataclass(frozen=True, eq=False)
class LikeChances(Scorer, Predictor, tag="like-chances"):
    """Both scores and predictions are chances."""

    verdicts: RatingModel  # Of `_as_verdicts`.
    weights: Floats
    shrink: float

    predicts_chance: ClassVar[bool] = True

    @property
    def features(self) -> Features:
        return self.verdicts.features

    def signals(self, histories: Histories, row_indices: Ints, items: Ints, times: Ints | None) -> Floats:
        """A row for each pair, and a column for each of `weights`."""
        person, uncertainty = self._user_signals(histories)
        expected = self.verdicts.predict(_as_verdicts(histories), row_indices, items, times)["prediction"]
        features, n_columns = self.features, len(self.features.encoders)
        pairs = row_indices.astype(np.int32), items.astype(np.int32)
        matches = matches_by_group(*self._affinities(histories), *pairs, self._matrix, features.groups, n_columns)
        margins = expected / uncertainty[row_indices]
        return np.column_stack([person[row_indices], margins, matches.reshape(len(items), 2 * n_columns)])

    def predict(self, histories: Histories, row_indices: Ints, items: Ints, times: Ints | None) -> dict[str, Floats]:
        return {"prediction": expit(self.signals(histories, row_indices, items, times) @ self.weights)}

    def score(self, histories: Histories) -> Floats:
        person, uncertainty = self._user_signals(histories)
        logits = self.verdicts.table(_as_verdicts(histories)) * (self.weights[MARGIN] / uncertainty[:, None])
        logits += (person @ self.weights[:MARGIN])[:, None]
        offsets, features, values = self._affinities(histories)
        weights = self.weights[COLUMNS:].reshape(2, -1)[:, self.features.groups[features]]
        add_sparse(
            logits, offsets, features, np.einsum("ek,ke->e", values, weights), *Sparse.of(self.features.postings)
        )
        chances: Floats = expit(logits)
        return chances

    def contributions(self, history: Histories, items: Ints) -> Floats:
        """Predict again without each of the entries most like the items.

        Any high rating raises every chance a little, so an entry counts only where it does more than for a blank item.
        """
        size = len(history.items)
        likeness = self.features.between(items, history.items).max(axis=0, initial=0) * history.welcome
        tried = np.argsort(-likeness, kind="stable")[: EXPLAINED_ENTRIES // 4]
        variants, asked = without_each(history, tried), np.append(items, -1)
        row_indices = np.repeat(np.arange(len(variants), dtype=np.int32), len(asked))
        signals = self.signals(variants, row_indices, np.tile(asked, len(variants)), None)
        logits = (signals @ self.weights).reshape(len(variants), -1)
        drops, losses = logits[0] - logits[1:], np.zeros((len(items), size), np.float32)
        losses[:, tried] = ((expit(logits[0]) - expit(logits[1:])) * (drops > drops[:, -1:]))[:, :-1].T
        return losses

    def neighbors(self, items: Ints, n: int, allowed: Mask, data: Dataset) -> Top:
        return best_in_tables(self.features.likeness, items, n, allowed)

    def with_catalog(self, items: Catalog) -> "LikeChances":
        return replace(self, verdicts=self.verdicts.with_catalog(items))

    def is_sound(self) -> bool:
        return self.weights.shape == (COLUMNS + 2 * len(self.features.encoders),)

    def _user_signals(self, histories: Histories) -> tuple[Floats, Floats]:
        """Shape (histories, MARGIN): how easily each is pleased; and the standard deviation of its verdicts."""
        everyone = np.arange(len(histories), dtype=np.int32)
        typical = self.verdicts.predict(_as_verdicts(histories), everyone, np.full_like(everyone, -1), None)
        margin = typical["prediction"] / typical["uncertainty"]
        rated = histories.rated()
        likes = np.bincount(rated.row_indices, rated.liked, len(rated))
        share = (likes + 2) / (rated.lengths + 4)
        signals = np.column_stack([np.ones_like(margin), margin, logit(share), 1 / np.sqrt(rated.lengths + 4)])
        return signals, typical["uncertainty"]

    def _affinities(self, histories: Histories) -> tuple[Ints, Ints, Floats]:
        """Histories by features: how much better than expected each was rated, and how often it was chosen."""
        verdicts, residuals = _as_verdicts(histories), np.full(len(histories.items), np.nan, np.float32)
        residuals[~np.isnan(verdicts.values)] = self.verdicts.residuals(verdicts)[1]
        shares = (histories.welcome / np.repeat(histories.lengths + 4, histories.lengths)).astype(np.float32)
        return affinities(*histories.sparse(residuals), shares, self._matrix, self.features.width, self.shrink)

    @property
    def _matrix(self) -> Sparse:
        return Sparse.of(self.features.matrix)


def _as_verdicts(histories: Histories) -> Histories:
    """The histories with values that are positive for a like, and a little further from 0 for a stronger feeling."""
    if histories.feedback.kind == "pairs":
        return histories
    verdicts = histories.liked - 0.5 + GRADED * np.clip(histories.strength - 0.7, -2, 2)
    verdicts[np.isnan(histories.values)] = np.nan
    return replace(histories, ratings=verdicts.astype(np.float32), feedback=Feedback("stars", -1, 1))
