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
from matinee.kernels.gaussian import misses, recent_means
from matinee.kernels.sparse import Sparse, run_sums
from matinee.models.base import Predictor
from matinee.models.bayes.beliefs import Beliefs, Evidence
from matinee.models.bayes.company import Company
from matinee.models.bayes.gibbs import USER_RATINGS, Side, sample
from matinee.models.bayes.newcomers import Newcomers
from matinee.models.factors.scorer import Moments, is_table
from matinee.stored import Stored

# Ratings given within moments of each other, or on one day, err the same way (Koren 2009).
MOOD_SPANS, MOOD_REACH, MOOD_SHRINK = np.array([60.0, 86_400.0]), 48, 3.0
MOOD_SAMPLE = 300_000  # The entries that the weights of those two moods are learned from.


class Effort(NamedTuple):
    size: int = 16  # Of a vector, with its bias.
    sweeps: int = 24
    axes: int = 32  # Of who rated what.
    entries: int = 3_000_000  # About the most that the chain runs on.
    later_runs: int = 9  # The most further runs of that size.


@dataclass(frozen=True, eq=False)
class UserPrior(Stored, tag="user-prior"):
    """What is believed of a history's vector before its ratings are read."""

    stranger: Beliefs  # One row, for an empty history.
    company: Company
    weights: Floats  # Of the features that `company` gives.
    attributes: Floats | None  # What each user's attributes add, then a row of zeros.

    def of(self, histories: Histories) -> Beliefs:
        means = self.stranger.means + self.company.of(histories) @ self.weights
        if self.attributes is not None and histories.rows is not None:
            means += self.attributes[histories.rows]
        return Beliefs(means, self.stranger.variances)

    def is_sound(self) -> bool:
        return is_table(self.weights, self.company.axes.shape[1], self.stranger.means.shape[1])


@dataclass(frozen=True, eq=False)
class RatingModel(Predictor, tag="rating-model"):
    """The posterior of the items. No user's vector is stored: any history is solved for when it is asked about."""

    mean: float
    spread: float  # Ratings are standardized by these two.
    items: Beliefs  # Of the items that have entries, which are the first.
    noises: Floats  # The variance of each one's ratings by a usual user.
    prior: UserPrior
    features: Features
    newcomers: Newcomers
    moods: Floats | None = None  # The weight of each of `MOOD_SPANS`.

    @classmethod
    def fit(cls, data: Dataset, features: Features, effort: Effort | None = None, seed: int = 0) -> "RatingModel":
        """Learn from the first run of users by sampling, then let further runs sharpen the items in one pass."""
        if data.feedback.kind == "pairs":  # They have one value, which takes no learning.
            effort = (effort or Effort(axes=1, entries=1000))._replace(sweeps=1, later_runs=0)
        effort = effort or Effort()
        everyone = replace(data.histories, n_items=int(np.count_nonzero(data.counts)))
        work = everyone.indptr + 8 * np.cumsum(np.append(0, everyone.lengths > 0))  # A user costs as much as 8 entries.
        first, *later = (run for run in parallel.balanced(work, effort.entries) if work[run.stop])
        model = cls._sampled(everyone[: first.stop], data, features, effort, np.random.default_rng(seed))
        for run in later[: effort.later_runs]:
            model = model._sharpened(everyone[run])
        return model._with_moods(everyone[parallel.balanced(everyone.indptr, MOOD_SAMPLE)[0]])

    @classmethod
    def _sampled(
        cls, histories: Histories, data: Dataset, features: Features, effort: Effort, rng: np.random.Generator
    ) -> "RatingModel":
        size, mean, spread = Moments.of(histories, lambda part: part.values)
        mean = mean if size else (data.feedback.low + data.feedback.high) / 2
        ratings, counts = _standardized(histories, mean, spread)[0], data.counts[: histories.n_items]
        company, audiences = Company.fit(histories, effort.axes, rng)
        fame, people = np.log(counts, dtype=np.float32), Features.fit(data.users)
        audiences = np.column_stack([audiences, (fame - fame.mean()) / max(fame.std(), 1)])
        users = Side(ratings, company.of(histories), people, effort.size, rng.spawn(1)[0])
        found = sample(
            users, Side(ratings.transposed(len(counts)), audiences, features, effort.size, rng), effort.sweeps
        )

        stranger, attributes = found.dense_weights[-1:], None
        if people.width:  # A visitor, who has no attributes, is taken to have the usual ones.
            attributes = people.matrix[:, users.shared] @ found.weights
            stranger = stranger + (usual := attributes.mean(axis=0))
            attributes = np.concatenate([attributes - usual, np.zeros_like(stranger)])
        prior = UserPrior(Beliefs(stranger, found.spread[None]), company, found.dense_weights[:-1], attributes)
        return cls(
            mean, spread, found.items, found.noises, prior, features, Newcomers.fit(found.items, counts, features)
        )

    def _sharpened(self, histories: Histories) -> "RatingModel":
        ratings = _standardized(histories, self.mean, self.spread)[0].transposed(len(self.items))
        users = Evidence(self.users(histories), np.full(len(histories), self.noise, np.float32))
        return replace(self, items=users.update(self.items, ratings))

    def _with_moods(self, histories: Histories) -> "RatingModel":
        """Hold some ratings back, and regress their errors on the moods around them."""
        if histories.times is None:
            return self
        held = (np.random.default_rng(0).random(len(histories.items)) < 0.1) & ~np.isnan(histories.values)
        rest, row_indices = histories.where(~held), histories.row_indices[held]
        errors = histories.values[held] - self.predict(rest, row_indices, histories.items[held], None)["prediction"]
        moods = _moods(*self.surprises(rest), row_indices, histories.times[held])
        weights = np.linalg.solve(moods.T @ moods + np.eye(len(MOOD_SPANS)), moods.T @ errors / self.spread)
        return replace(self, moods=weights.astype(np.float32))

    @cached_property
    def noise(self) -> float:
        """The variance of a usual rating's noise."""
        return float(self.noises.mean())

    def users(self, histories: Histories) -> Beliefs:
        """The posterior of each history's vector."""
        return self._catalog.update(self.prior.of(histories), _standardized(histories, self.mean, self.spread)[0])

    def predict(self, histories: Histories, row_indices: Ints, items: Ints, times: Ints | None) -> dict[str, Floats]:
        """`uncertainty` is the standard deviation of the real rating around `prediction`."""
        users, catalog = self.users(histories), self._catalog
        vectors, slopes = users.means[row_indices], catalog.partners.slopes[items]
        estimates = catalog.partners.offsets[items] + np.einsum("pf,pf->p", vectors, slopes)
        rated, surprises = self.surprises(histories, users)
        if self.moods is not None and times is not None and rated.times is not None:
            estimates += _moods(rated, surprises, row_indices, times) @ self.moods

        # How erratic each history is. Every well-determined coordinate has soaked up one rating's worth of noise.
        soaked = np.minimum((1 - users.variances / self.prior.stranger.variances).sum(axis=1), rated.lengths)
        erratic = (run_sums(rated.indptr, surprises**2) + USER_RATINGS) / (rated.lengths - soaked + USER_RATINGS)
        vectors[:, 0] = 1
        doubts = users.variances[row_indices] * slopes**2 + catalog.beliefs.variances[items] * vectors**2
        uncertainty = self.spread * np.sqrt(erratic[row_indices] * catalog.noises[items] + doubts.sum(axis=1))
        return {"prediction": self.mean + self.spread * estimates, "uncertainty": uncertainty}

    def table(self, histories: Histories) -> Floats:
        """The prediction for every history and item, at no particular time."""
        slopes, offsets, _ = self._catalog.partners
        return self.mean + self.spread * (self.users(histories).means @ slopes[:-1].T + offsets[:-1])

    def surprises(self, histories: Histories, users: Beliefs | None = None) -> tuple[Histories, Floats]:
        """The rated entries, and what each history's own vector leaves unexplained, in units of the item's noise."""
        ratings, rated = _standardized(histories, self.mean, self.spread)
        return rated, misses(ratings, *self._catalog.partners, (users or self.users(histories)).means)

    def with_catalog(self, items: Catalog) -> "RatingModel":
        features = self.features.with_catalog(items)
        return self if features is self.features else replace(self, features=features)

    def is_sound(self) -> bool:
        size, width = self.items.means.shape
        return (
            size == len(self.prior.company.axes) <= self.features.matrix.shape[0]
            and is_table(self.noises, size)
            and self.prior.stranger.means.shape == self.newcomers.typical.means.shape == (1, width)
        )

    @cached_property
    def _catalog(self) -> Evidence:
        beliefs = self.newcomers.after(self.items, self.features)
        return Evidence(beliefs, np.pad(self.noises, (0, len(beliefs) - len(self.items)), constant_values=self.noise))


def _standardized(histories: Histories, mean: float, spread: float) -> tuple[Sparse, Histories]:
    """The rated entries: as standardized ratings, and as they were."""
    rated = histories.rated()
    return rated.sparse(((rated.values - mean) / spread).astype(np.float32, copy=False)), rated


def _moods(rated: Histories, surprises: Floats, row_indices: Ints, times: Ints) -> Floats:
    assert rated.times is not None
    by_time = Sparse(rated.indptr, rated.times, surprises)
    return recent_means(by_time, row_indices, times, MOOD_SPANS, MOOD_REACH, MOOD_SHRINK)
