"""The rating predictor of the default model, and with more effort that of `BayesianFM`. See `models.bayes`."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.data.catalog import Catalog
from matinee.data.dataset import Dataset
from matinee.data.features import Features
from matinee.data.histories import Histories
from matinee.kernels import parallel
from matinee.kernels.gaussian import rating_errors, recent_means
from matinee.kernels.sparse import Sparse, run_sums
from matinee.models.base import Predictor
from matinee.models.bayes.cold_items import ColdItems
from matinee.models.bayes.gaussians import Gaussians, Posterior
from matinee.models.bayes.gibbs import USER_RATINGS, Side, sample
from matinee.models.bayes.implicit import ImplicitFeedback
from matinee.models.factors.scorer import Moments, is_table
from matinee.stored import Stored

# Temporal bias: ratings given within a minute of each other, or on one day, err the same way (Koren 2009).
TEMPORAL_SPANS, TEMPORAL_REACH, TEMPORAL_SHRINK = np.array([60.0, 86_400.0]), 48, 3.0
TEMPORAL_SAMPLE = 300_000  # The entries that the weights of those two spans are learned from.


class Effort(NamedTuple):
    size: int = 16  # Of a vector, with its bias.
    sweeps: int = 24
    axes: int = 32  # Of who rated what.
    entries: int = 3_000_000  # About the most that the chain runs on.
    later_runs: int = 9  # The most further runs of that size.


@dataclass(frozen=True, eq=False)
class UserPrior(Stored, tag="user-prior"):
    """The prior of a history's vector, given which items it holds and the user's attributes."""

    cold_start: Gaussians  # One row, for an empty history.
    implicit: ImplicitFeedback
    weights: Floats  # Shape (axes, width): of the features that `implicit` gives.
    attributes: Floats | None  # Shape (users + 1, width): what each user's attributes add, then zeros.

    def of(self, histories: Histories) -> Gaussians:
        means = self.cold_start.means + self.implicit.of(histories) @ self.weights
        if self.attributes is not None and histories.rows is not None:
            means += self.attributes[histories.rows]
        return Gaussians(means, self.cold_start.variances)

    def is_sound(self) -> bool:
        return is_table(self.weights, self.implicit.axes.shape[1], self.cold_start.means.shape[1])


@dataclass(frozen=True, eq=False)
class RatingModel(Predictor, tag="rating-model"):
    """The posterior of the items. No user's vector is stored: any history is solved for when it is asked about."""

    mean: float
    spread: float  # Ratings are standardized by these two.
    items: Gaussians  # Of the items that have entries, which are the first.
    noises: Floats  # The variance of each one's ratings by a usual user.
    prior: UserPrior
    features: Features
    cold_items: ColdItems
    temporal_weights: Floats | None = None  # The weight of each of `TEMPORAL_SPANS`.

    @classmethod
    def fit(cls, data: Dataset, features: Features, effort: Effort | None = None, seed: int = 0) -> "RatingModel":
        """Learn from the first run of users by sampling, then let further runs update the items in one pass."""
        if data.feedback.kind == "pairs":  # They have one value, which takes no learning.
            effort = (effort or Effort(axes=1, entries=1000))._replace(sweeps=1, later_runs=0)
        effort = effort or Effort()
        everyone = replace(data.histories, n_items=len(np.trim_zeros(data.counts, "b")))
        work = everyone.indptr + 8 * np.cumsum(np.append(0, everyone.lengths > 0))  # A user costs as much as 8 entries.
        first, *later = (run for run in parallel.balanced(work, effort.entries) if work[run.stop])
        model = cls._sampled(everyone[: first.stop], data, features, effort, np.random.default_rng(seed))
        for run in later[: effort.later_runs]:
            model = model._updated(everyone[run])
        return model._with_temporal_bias(everyone[parallel.balanced(everyone.indptr, TEMPORAL_SAMPLE)[0]])

    @classmethod
    def _sampled(
        cls, histories: Histories, data: Dataset, features: Features, effort: Effort, rng: np.random.Generator
    ) -> "RatingModel":
        size, mean, spread = Moments.of(histories, lambda part: part.values)
        mean = mean if size else (data.feedback.low + data.feedback.high) / 2
        ratings, counts = _standardized(histories, mean, spread)[0], data.counts[: histories.n_items]
        implicit, item_features = ImplicitFeedback.fit(histories, effort.axes, rng)
        popularity, people = np.log(np.maximum(counts, 1), dtype=np.float32), Features.fit(data.users)
        item_features = np.column_stack([item_features, (popularity - popularity.mean()) / max(popularity.std(), 1)])
        users = Side(ratings, implicit.of(histories), people, effort.size, rng.spawn(1)[0])
        found = sample(
            users, Side(ratings.transposed(len(counts)), item_features, features, effort.size, rng), effort.sweeps
        )

        cold_start, attributes = found.dense_weights[-1:], None
        if people.width:  # A visitor, who has no attributes, is taken to have the usual ones.
            attributes = people.matrix[:, users.shared] @ found.weights
            cold_start = cold_start + (usual := attributes.mean(axis=0))
            attributes = np.concatenate([attributes - usual, np.zeros_like(cold_start)])
        prior = UserPrior(Gaussians(cold_start, found.spread[None]), implicit, found.dense_weights[:-1], attributes)
        return cls(
            mean, spread, found.items, found.noises, prior, features, ColdItems.fit(found.items, counts, features)
        )

    def _updated(self, histories: Histories) -> "RatingModel":
        ratings = _standardized(histories, self.mean, self.spread)[0].transposed(len(self.items))
        users = Posterior(self.users(histories), np.full(len(histories), self.noise, np.float32))
        return replace(self, items=users.update(self.items, ratings))

    def _with_temporal_bias(self, histories: Histories) -> "RatingModel":
        """Hold some ratings back, and regress their errors on the residuals of those given around the same time."""
        if histories.times is None:
            return self
        held = (np.random.default_rng(0).random(len(histories.items)) < 0.1) & ~np.isnan(histories.values)
        rest, row_indices = histories.where(~held), histories.row_indices[held]
        errors = histories.values[held] - self.predict(rest, row_indices, histories.items[held], None)["prediction"]
        recent = _recent_residuals(*self.residuals(rest), row_indices, histories.times[held])
        weights = np.linalg.solve(recent.T @ recent + np.eye(len(TEMPORAL_SPANS)), recent.T @ errors / self.spread)
        return replace(self, temporal_weights=weights.astype(np.float32))

    @cached_property
    def noise(self) -> float:
        """The variance of a usual rating's noise."""
        return float(self.noises.mean())

    def users(self, histories: Histories) -> Gaussians:
        """The posterior of each history's vector."""
        return self._catalog.update(self.prior.of(histories), _standardized(histories, self.mean, self.spread)[0])

    def predict(self, histories: Histories, row_indices: Ints, items: Ints, times: Ints | None) -> dict[str, Floats]:
        """`uncertainty` is the standard deviation of the real rating around `prediction`."""
        users, catalog = self.users(histories), self._catalog
        vectors, slopes = users.means[row_indices], catalog.partners.slopes[items]
        estimates = catalog.partners.offsets[items] + np.einsum("pf,pf->p", vectors, slopes)
        rated, residuals = self.residuals(histories, users)
        if self.temporal_weights is not None and times is not None and rated.times is not None:
            estimates += _recent_residuals(rated, residuals, row_indices, times) @ self.temporal_weights

        # Each history's noise against the usual. A well-determined coordinate takes one degree of freedom.
        fitted = np.minimum((1 - users.variances / self.prior.cold_start.variances).sum(axis=1), rated.lengths)
        noisiness = (run_sums(rated.indptr, residuals**2) + USER_RATINGS) / (rated.lengths - fitted + USER_RATINGS)
        vectors[:, 0] = 1
        variances = users.variances[row_indices] * slopes**2 + catalog.gaussians.variances[items] * vectors**2
        uncertainty = self.spread * np.sqrt(noisiness[row_indices] * catalog.noises[items] + variances.sum(axis=1))
        return {"prediction": self.mean + self.spread * estimates, "uncertainty": uncertainty}

    def table(self, histories: Histories) -> Floats:
        """Shape (histories, items): every prediction, without temporal bias."""
        slopes, offsets, _ = self._catalog.partners
        return self.mean + self.spread * (self.users(histories).means @ slopes[:-1].T + offsets[:-1])

    def residuals(self, histories: Histories, users: Gaussians | None = None) -> tuple[Histories, Floats]:
        """The rated entries, and their residuals in units of the item's noise, shape (rated entries,)."""
        ratings, rated = _standardized(histories, self.mean, self.spread)
        return rated, rating_errors(ratings, *self._catalog.partners, (users or self.users(histories)).means)

    def with_catalog(self, items: Catalog) -> "RatingModel":
        features = self.features.with_catalog(items)
        return self if features is self.features else replace(self, features=features)

    def is_sound(self) -> bool:
        size, width = self.items.means.shape
        return (
            size == len(self.prior.implicit.axes) <= self.features.matrix.shape[0]
            and is_table(self.noises, size)
            and self.prior.cold_start.means.shape == self.cold_items.typical.means.shape == (1, width)
        )

    @cached_property
    def _catalog(self) -> Posterior:
        gaussians = self.cold_items.after(self.items, self.features)
        return Posterior(
            gaussians, np.pad(self.noises, (0, len(gaussians) - len(self.items)), constant_values=self.noise)
        )


def _standardized(histories: Histories, mean: float, spread: float) -> tuple[Sparse, Histories]:
    """The rated entries: as standardized ratings, and as they were."""
    rated = histories.rated()
    return rated.sparse(((rated.values - mean) / spread).astype(np.float32, copy=False)), rated


def _recent_residuals(rated: Histories, residuals: Floats, row_indices: Ints, times: Ints) -> Floats:
    assert rated.times is not None
    by_time = Sparse(rated.indptr, rated.times, residuals)
    return recent_means(by_time, row_indices, times, TEMPORAL_SPANS, TEMPORAL_REACH, TEMPORAL_SHRINK)
