from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from matinee import progress
from matinee.arrays import Floats
from matinee.data.dataset import Dataset
from matinee.data.histories import Histories
from matinee.errors import MatineeError
from matinee.kernels import parallel
from matinee.kernels.least_squares import solve
from matinee.kernels.sgd import band_entries, sweep
from matinee.kernels.vectors import padded
from matinee.models.base import Model
from matinee.models.factors import RatingFactors, rated_counts, rating_spread
from matinee.models.settings import Range, log_range, setting

START = 0.02  # The spread of the random factors.
CELL_ENTRIES, MAX_BANDS = 1 << 17, 16
PRIOR_ENTRIES = 60  # Solving for a history of n ratings takes the ridge l2·(n / 2 + PRIOR_ENTRIES).


@dataclass(frozen=True)
class FunkSVD(Model):
    """Predict a rating as mean + user's bias + item's bias + x·y, by stochastic gradient descent (Koren et al. 2009).

    Ratings are divided by their standard deviation, so the settings mean the same on any scale. Users and items are
    cut into bands. The cells on one diagonal of that grid share no vector, so they train side by side and the result
    does not depend on which finishes first (Gemulla et al. 2011).
    """

    factors: int = setting(100, search=(16, 32, 64, 100, 200), low=1, help="The length of each vector.")
    epochs: int = setting(30, search=Range(10, 100), low=1, help="Passes over the ratings.")
    l2: float = setting(0.05, search=log_range(0.01, 0.3), low=1e-4, help="The ridge that each rating adds.")
    learning_rate: float = setting(0.01, search=log_range(0.002, 0.03), low=1e-9, high=1, help="The size of a step.")
    popularity: float = setting(
        0.8, search=Range(0, 2), high=100, help="How much lists favor well-known items; 0 ranks by predicted rating."
    )
    seed: int = setting(0, help="Chooses the random start.")

    def fit(self, data: Dataset) -> "FunkFactors":
        counts, (mean, spread) = rated_counts(data, self.factors), rating_spread(data.histories, self.name)
        entries = len(data.histories.items)
        bands = min(2 ** int(np.log2(max(entries / CELL_ENTRIES, 1)) / 2), MAX_BANDS)
        runs = parallel.balanced(data.histories.indptr, -(-entries // bands))

        def cut(users: slice) -> tuple[np.ndarray, ...]:
            part = data.histories[users]
            cells = band_entries(part.indptr, part.items, part.values, mean, spread, bands)
            return *cells, padded(len(part), self.factors), np.zeros(len(part), np.float32)

        users, factors, biases = parallel.run(cut, runs), padded(len(counts), self.factors), padded(1, len(counts))[0]
        noise = np.random.default_rng(self.seed).standard_normal((len(counts), self.factors), np.float32)
        factors[:, : self.factors] = START * noise

        def train(shift: int, band: int) -> None:
            indptrs, *rest = users[band]
            rates = np.float32(self.learning_rate), np.float32(self.l2)
            sweep(indptrs[(band + shift) % bands], *rest, factors, biases, *rates)

        for _ in progress.track(range(self.epochs), "Funk SVD"):
            for shift in range(bands):
                parallel.run(partial(train, shift), range(len(users)))
            if not np.abs(biases).max() < 1e3:
                raise MatineeError("the factors of funk-svd grew without bound; lower learning_rate or l2")

        # One more factor, which is 1 for every item, lets a history's bias be solved for with the rest of its vector.
        table = padded(len(counts) + 1, self.factors + 1)
        table[:-1, : self.factors], table[:, self.factors] = factors[:, : self.factors], 1
        usual, floor = mean + spread * biases[: len(counts)], min(data.feedback.low, 0)
        return FunkFactors(table[:-1], counts, usual, mean, table[-1], self.popularity * spread, floor, self.l2)


@dataclass(frozen=True, eq=False)
class FunkFactors(RatingFactors):
    l2: float

    def fold_in(self, histories: Histories) -> Floats:
        rated = histories.where(~np.isnan(histories.values))
        residuals = rated.values - self.usual[rated.items]
        ridges = (self.l2 * (rated.lengths / 2 + PRIOR_ENTRIES)).astype(np.float32)
        return solve(rated.indptr, rated.items, np.ones_like(residuals), residuals, self.factors, self._flat, ridges)

    def user_traits(self, vectors: Floats) -> Floats:
        return vectors * (1 - self.unknown_factors)

    @cached_property
    def _flat(self) -> Floats:
        return padded(1, self.factors.shape[1])
