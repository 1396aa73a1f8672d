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
from matinee.kernels.matching import Sparse
from matinee.models.base import Predictor
from matinee.models.bayes.beliefs import Beliefs, Partners, run_sums, turned
from matinee.models.bayes.company import Company
from matinee.models.bayes.gibbs import NOISE_RATINGS, Side, sample
from matinee.models.bayes.newcomers import Newcomers
from matinee.models.factors import Moments, is_table

# Ratings given within moments of each other, or on one day, err the same way (Koren 2009).
MOOD_SPANS, MOOD_REACH, MOOD_SHRINK = np.array([60.0, 86_400.0]), 48, 3.0
MOOD_SAMPLE = 300_000  # The entries that the weights of those two moods are learned from.
LATER_RUNS = 9  # The most runs of users that refine the items after the chain's own.


class Effort(NamedTuple):
    size: int = 16  # Of a vector, with its bias.
    sweeps: int = 24
    axes: int = 32  # Of who rated what.
    entries: int = 3_000_000  # About the most that the chain runs on.


@dataclass(frozen=True, eq=False)
class RatingModel(Predictor):
    """The posterior of the items. No user's vector is stored: any history is solved for when it is asked about."""

    mean: float
    spread: float  # Ratings are standardized by these two.
    noise: float
    items: Beliefs  # Of the items that have entries, which are the first.
    company: Company
    taste: Floats  # From a history's `company` to its prior mean.
    stranger: Beliefs  # One row: the prior of an empty history.
    attributes: Floats | None  # What each user's attributes add to the prior mean, then a row of zeros.
    features: Features
    newcomers: Newcomers
    moods: Floats | None = None  # The weight of each of `MOOD_SPANS`.

    @classmethod
    def fit(cls, data: Dataset, features: Features, effort: Effort | None = None, seed: int = 0) -> "RatingModel":
        """Learn from the first run of users by sampling, then let further runs sharpen the items in one pass."""
        if effort is None:  # Bare pairs have one value, which takes no learning.
            effort = Effort(1, 1, 1, 1000) if data.feedback.kind == "pairs" else Effort()
        counts = data.counts[: np.count_nonzero(data.counts)]
        everyone = replace(data.histories, n_items=len(counts))
        first, *later = parallel.balanced(everyone.indptr + 8 * np.arange(len(everyone) + 1), effort.entries)
        histories, rng = everyone[first], np.random.default_rng(seed)
        size, mean, spread = Moments.of(histories, lambda part: part.values)
        mean = mean if size else (data.feedback.low + data.feedback.high) / 2

        company, audiences = Company.fit(histories, effort.axes, rng)
        ratings, people = _standardized(histories, mean, spread)[0], Features.fit(data.users)
        tastes, fame = company.of(histories), np.log(counts, dtype=np.float32)
        users = Side(ratings, _with_constant(tastes), people, effort.size, rng.spawn(1)[0])
        dense = _with_constant(np.column_stack([audiences, (fame - fame.mean()) / max(fame.std(), 1)]))
        found = sample(users, Side(turned(ratings, len(counts)), dense, features, effort.size, rng), effort.sweeps)

        taste, stranger, attributes = found.user_weights[:-1], found.user_weights[-1:], None
        if people.width:
            attributes = people.matrix[:, users.shared] @ found.attribute_weights
            stranger = stranger + (typical := attributes.mean(axis=0))
            attributes = np.concatenate([attributes - typical, np.zeros_like(stranger)])
        prior, newcomers = Beliefs(stranger, found.user_spread[None]), Newcomers.fit(found.items, counts, features)
        model = cls(mean, spread, found.noise, found.items, company, taste, prior, attributes, features, newcomers)
        for run in later[:LATER_RUNS]:
            model = model._sharpened(everyone[run])
        return model._with_moods(histories[parallel.balanced(histories.indptr, MOOD_SAMPLE)[0]])

    def _sharpened(self, histories: Histories) -> "RatingModel":
        ratings = turned(_standardized(histories, self.mean, self.spread)[0], len(self.items))
        return replace(self, items=self.items.given(ratings, Partners.of(self.users(histories)), self.noise))

    def _with_moods(self, histories: Histories) -> "RatingModel":
        """Hold some ratings back, and regress their errors on the moods around them."""
        if histories.times is None:
            return self
        held = (np.random.default_rng(0).random(len(histories.items)) < 0.1) & ~np.isnan(histories.values)
        rest, owners = histories.where(~held), histories.owners[held]
        errors = histories.values[held] - self.predict(rest, owners, histories.items[held], None)["prediction"]
        moods = self._moods(*self.surprises(rest), owners, histories.times[held])
        weights = np.linalg.solve(moods.T @ moods + np.eye(len(MOOD_SPANS)), moods.T @ errors / self.spread)
        return replace(self, moods=weights.astype(np.float32))

    def users(self, histories: Histories) -> Beliefs:
        """The posterior of each history's vector."""
        means = self.stranger.means + self.company.of(histories) @ self.taste
        if self.attributes is not None and histories.rows is not None:
            means += self.attributes[histories.rows]
        ratings, _ = _standardized(histories, self.mean, self.spread)
        return Beliefs(means, self.stranger.variances).given(ratings, self._partners, self.noise)

    def predict(self, histories: Histories, owners: Ints, items: Ints, times: Ints | None) -> dict[str, Floats]:
        """`uncertainty` is the standard deviation of the real rating around `prediction`."""
        users, partners = self.users(histories), self._partners
        vectors, slopes = users.means[owners], partners.slopes[items]
        estimates = partners.offsets[items] + np.einsum("pf,pf->p", vectors, slopes)
        rated, left = self._misses(histories, users)
        if self.moods is not None and times is not None and rated.times is not None:
            estimates += self._moods(rated, left, owners, times) @ self.moods

        # Each well-determined coordinate has soaked up one rating's worth of noise.
        fitted = np.minimum((1 - users.variances / self.stranger.variances).sum(axis=1), rated.lengths)
        noises = run_sums(rated.indptr, left**2) + NOISE_RATINGS * self.noise
        noises /= rated.lengths - fitted + NOISE_RATINGS
        vectors[:, 0] = 1
        doubts = users.variances[owners] * slopes**2 + self._catalog.variances[items] * vectors**2
        uncertainty = self.spread * np.sqrt(noises[owners] + doubts.sum(axis=1))
        return {"prediction": self.mean + self.spread * estimates, "uncertainty": uncertainty}

    def table(self, histories: Histories) -> Floats:
        """The prediction for every history and item, at no particular time."""
        slopes, offsets = self._partners.slopes[:-1], self._partners.offsets[:-1]
        return self.mean + self.spread * (self.users(histories).means @ slopes.T + offsets)

    def surprises(self, histories: Histories) -> tuple[Histories, Floats]:
        """The rated entries, and what each history's own vector leaves unexplained of them."""
        return self._misses(histories, self.users(histories))

    def with_catalog(self, items: Catalog) -> "RatingModel":
        return replace(self, features=self.features.with_catalog(items))

    def is_sound(self) -> bool:
        size, width = self.items.means.shape
        return (
            size == len(self.company.axes) <= self.features.matrix.shape[0]
            and is_table(self.taste, self.company.axes.shape[1], width)
            and self.stranger.means.shape == self.newcomers.typical.means.shape == (1, width)
        )

    def _misses(self, histories: Histories, users: Beliefs) -> tuple[Histories, Floats]:
        ratings, rated = _standardized(histories, self.mean, self.spread)
        return rated, misses(ratings, self._partners.slopes, self._partners.offsets, users.means)

    @staticmethod
    def _moods(rated: Histories, left: Floats, owners: Ints, times: Ints) -> Floats:
        assert rated.times is not None
        return recent_means((rated.indptr, rated.times, left), owners, times, MOOD_SPANS, MOOD_REACH, MOOD_SHRINK)

    @cached_property
    def _catalog(self) -> Beliefs:
        return self.newcomers.after(self.items, self.features)

    @cached_property
    def _partners(self) -> Partners:
        return Partners.of(self._catalog)


def _standardized(histories: Histories, mean: float, spread: float) -> tuple[Sparse, Histories]:
    rated = histories.where(~np.isnan(histories.values))
    return (rated.indptr, rated.items, ((rated.values - mean) / spread).astype(np.float32, copy=False)), rated


def _with_constant(table: Floats) -> Floats:
    return np.column_stack([table, np.ones(len(table), np.float32)])
