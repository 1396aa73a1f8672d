from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

import numpy as np

from matinee import progress
from matinee.arrays import Floats, Ints
from matinee.data.dataset import Dataset
from matinee.data.histories import Histories
from matinee.kernels import parallel
from matinee.kernels.least_squares import add_rows
from matinee.kernels.nonnegative import descend_each, descend_shared
from matinee.kernels.vectors import padded
from matinee.models.base import Model, Predictor
from matinee.models.factors import FactorScorer, RatingFactors, is_table, rated_counts, rating_spread
from matinee.models.settings import log_range, setting
from matinee.models.shards import Entries, shards

# Passes over one vector's coordinates. In training, the next epoch carries on where they stop.
SWEEPS, SKIP_SWEEPS, FOLD_IN_SWEEPS = 2, 10, 500


@dataclass(frozen=True)
class NMF(Model):
    """Factor the ratings into vectors with no negative part, by alternating coordinate descent.

    With `missing=0` the loss is Σ (value - x·y)² over all cells, which ranks well. With `missing="skip"` it is over
    the rated cells only, which predicts ratings. A vector v with n entries adds l2·√(1 + n)·‖v - m‖², where m is zero
    in the first case and the mean vector in the second, so that little evidence means an average rating, not the lowest.
    """

    factors: int = setting(32, search=(8, 16, 32, 64, 128), low=1, help="The length of each vector.")
    epochs: int = setting(20, low=1, help="Passes over the ratings.")
    l2: float = setting(1.0, search=log_range(0.1, 10), high=1e9, help="Higher values give safer lists.")
    missing: Literal["auto", 0, "skip"] = setting(
        "auto", help="What a missing rating counts as; auto fits both, 0 for lists and skip for predicted ratings."
    )
    popularity: float = setting(0.8, high=100, help="With skip, how much lists favor well-known items.")
    seed: int = setting(0, help="Chooses the random start.")

    def fit(self, data: Dataset) -> "NMFFactors | NMFRatings":
        counts = rated_counts(data, self.factors)
        ratings = data.histories.ratings
        with parallel.serial_blas():
            if self.missing == "skip":
                return self._fit_rated(data.histories, counts)
            factors = self._fit_all(data.histories, counts)
            if self.missing == 0 or ratings is None or np.isnan(ratings).all():
                return NMFFactors(factors, counts, self)
            return NMFBoth(factors, counts, self, self._fit_rated(data.histories, counts))

    def ridges(self, counts: Floats | Ints) -> Floats:
        return self.l2 * np.sqrt(counts.astype(np.float32) + 1)

    def _random(self, rows: int, draw: int) -> Floats:
        table = padded(rows, self.factors)
        table[:, : self.factors] = np.random.default_rng([self.seed, draw]).random((rows, self.factors), np.float32)
        return table

    def _fit_all(self, histories: Histories, counts: Floats) -> Floats:
        users, ridges = shards(histories, _cells, len(counts), self.factors), self.ridges(counts)
        factors = self._random(len(counts), 0)
        factors **= POWER
        factors *= np.sqrt(counts / counts.sum() * np.sqrt(counts.sum() / self.factors))[:, None] * START

        def step_items(targets: Floats, gram: Floats, block: slice) -> None:
            descend_shared(factors[block], targets[block], gram, ridges[block], SWEEPS)

        for _ in progress.track(range(self.epochs), "NMF"):
            step_users = partial(NMFFactors(factors, counts, self).step, SWEEPS)
            gram, targets = np.zeros((factors.shape[1],) * 2), padded(len(counts), self.factors)
            for shard in users:
                gram += shard.update_users(step_users)
                shard.add_to_items(add_rows, targets)
            step = partial(step_items, targets, gram[: self.factors].astype(np.float32))
            parallel.run(step, parallel.blocks(len(counts), 4096))
        return factors

    def _fit_rated(self, histories: Histories, counts: Floats) -> "NMFRatings":
        mean, spread = rating_spread(histories, 'nmf with missing="skip"')
        rated = histories.where(~np.isnan(histories.values))
        floor = float(min(histories.feedback.low, rated.values.min(), 0))
        by_user = Entries(rated.indptr, rated.items, (rated.values - floor) / spread)
        by_item = by_user.turned(len(counts))
        vectors, factors = self._random(len(rated), 1), self._random(len(counts), 0)
        for table in (vectors, factors):
            table[:, : self.factors] += 0.5
            table *= np.float32(np.sqrt((mean - floor) / spread / self.factors))

        def step(table: Floats, entries: Entries, others: Floats, typical: Floats, chunk: slice) -> None:
            self.step_rated(table[chunk], entries.rows(chunk), others, typical, SKIP_SWEEPS)

        for _ in progress.track(range(self.epochs), "NMF"):
            for table, entries, others in ((vectors, by_user, factors), (factors, by_item, vectors)):
                parallel.run(partial(step, table, entries, others, _mean(table)), entries.chunks())
        user, item = _mean(vectors), _mean(factors)
        usual, unknown = floor + spread * (factors @ user), floor + spread * float(item @ user)
        return NMFRatings(factors, counts, usual, unknown, item, self.popularity * spread, floor, user, spread, self)

    def step_rated(self, vectors: Floats, entries: Entries, factors: Floats, typical: Floats, sweeps: int) -> None:
        """Improve the vectors of users or of items, on their rated cells only."""
        ridges = self.ridges(np.diff(entries.indptr))
        targets = ridges[:, None] * typical
        add_rows(targets, *entries, factors)
        descend_each(vectors, targets, entries.indptr, entries.columns, factors, ridges, self.factors, sweeps)


POWER = 1
START = 1


@dataclass(frozen=True, eq=False)
class NMFFactors(FactorScorer):
    model: NMF

    def fold_in(self, histories: Histories) -> Floats:
        """Every cell lifts its item's neighbors, however low its rating, so a dislike is left empty."""
        vectors = padded(len(histories), self.model.factors)
        self.step(
            FOLD_IN_SWEEPS, vectors, Entries(histories.indptr, histories.items, _cells(histories) * histories.welcome)
        )
        return vectors

    def step(self, sweeps: int, vectors: Floats, entries: Entries) -> None:
        targets = padded(len(vectors), self.model.factors)
        add_rows(targets, *entries, self.factors)
        descend_shared(vectors, targets, self._gram, self.model.ridges(np.diff(entries.indptr)), sweeps)

    def is_sound(self) -> bool:
        return super().is_sound() and padded(0, self.model.factors).shape[1] == self.factors.shape[1]

    @cached_property
    def _gram(self) -> Floats:
        with parallel.serial_blas():
            return (self.factors.T @ self.factors)[: self.model.factors]


@dataclass(frozen=True, eq=False)
class NMFRatings(RatingFactors):
    """A history's vector here is how far its non-negative one lies from the `typical` user's, in rating units."""

    typical: Floats
    spread: float
    model: NMF

    def fold_in(self, histories: Histories) -> Floats:
        rated = histories.where(~np.isnan(histories.values))
        entries = Entries(rated.indptr, rated.items, (rated.values - self.floor) / self.spread)
        vectors = np.tile(self.typical, (len(rated), 1))
        self.model.step_rated(vectors, entries, self.factors, self.typical, FOLD_IN_SWEEPS)
        deviations: Floats = (vectors - self.typical) * self.spread * (rated.lengths > 0)[:, None]
        return deviations

    def is_sound(self) -> bool:
        width = padded(0, self.model.factors).shape[1]
        return super().is_sound() and width == self.factors.shape[1] and is_table(self.typical, width)


@dataclass(frozen=True, eq=False)
class NMFBoth(NMFFactors, Predictor):
    ratings: NMFRatings

    def predict(self, histories: Histories, owners: Ints, items: Ints, times: Ints | None) -> dict[str, Floats]:
        return self.ratings.predict(histories, owners, items, times)


def _cells(histories: Histories) -> Floats:
    """Stars as a share of the top of their scale; otherwise the strength, if it is positive."""
    strength = histories.strength
    return np.maximum((strength + 3) / 5 if histories.feedback.kind == "stars" else strength, 0)


def _mean(table: Floats) -> Floats:
    mean: Floats = table.mean(axis=0, dtype=np.float64).astype(np.float32)
    return mean
