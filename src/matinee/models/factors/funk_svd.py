from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

import numpy as np

from matinee import progress
from matinee.arrays import Floats, Ints
from matinee.data.dataset import Dataset
from matinee.data.histories import Histories
from matinee.errors import MatineeError
from matinee.kernels import parallel
from matinee.kernels.least_squares import solve
from matinee.kernels.sgd import band_entries, sweep
from matinee.kernels.sparse import Sparse
from matinee.kernels.vectors import padded
from matinee.models.base import Model
from matinee.models.factors.als import ALS, ALSFactors
from matinee.models.factors.scorer import (
    Moments,
    RatingFactors,
    WithRatings,
    is_table,
    random_table,
    rated_counts,
    ratings_of,
    unit_rows,
)
from matinee.models.settings import Range, log_range, setting

START = 0.035  # Factors start uniform within this distance of 0.
DIVERGED = 1e3  # No factor of standardized ratings has reason to come near this.
CELL_ENTRIES, MAX_BANDS = 1 << 17, 16  # The least in a cell of the grid of `_descend`, and its largest side.
PRIOR_ENTRIES = 60  # Solving for a history of n ratings takes the ridge l2·(n / 2 + PRIOR_ENTRIES).
POPULARITY, TASTE_L2 = 3.0, 0.008  # See `FunkTaste`.


@dataclass(frozen=True)
class FunkSVD(Model, tag="funk-svd"):
    """Predict a rating as mean + user's bias + item's bias + x·y, by stochastic gradient descent (Koren et al. 2009).

    Ratings are divided by their standard deviation, so the settings mean the same on any scale. Where most entries
    have no rating, the factors behind the lists learn instead to tell a history's items from random ones.
    """

    factors: int = setting(100, search=(16, 32, 64, 100, 200), low=1, help="The length of each vector.")
    epochs: int = setting(30, search=Range(10, 100), low=1, help="Passes over the ratings.")
    l2: float = setting(0.05, search=log_range(0.01, 0.3), help="The ridge that each rating adds.")
    learning_rate: float = setting(0.01, search=log_range(0.002, 0.03), low=1e-9, high=1, help="The size of a step.")
    rank_by: Literal["taste", "rating"] = setting(
        "taste", help="Whether lists hold items like the history's own, or well-known ones with high predicted ratings."
    )
    seed: int = setting(0, help="Chooses the random start.")

    def fit(self, data: Dataset) -> "FunkTaste | FunkRatings":
        histories, counts = data.histories, rated_counts(data, self.factors)
        rated = Moments.of(histories, ratings_of)
        ratings = self._fit_ratings(histories, counts, rated) if rated.size else None
        if self.rank_by == "rating":
            if ratings is None:
                raise MatineeError("this log has no ratings to rank by; use --set rank_by=taste")
            return ratings
        if ratings is not None and 2 * rated.size >= len(histories.items):
            factors = ratings.factors
        else:
            factors, _ = self._descend(histories, counts, None)
        taste = FunkTaste.of(factors[:, : self.factors], counts)
        return taste if ratings is None else FunkBoth(**vars(taste), ratings=ratings)

    def _fit_ratings(self, histories: Histories, counts: Floats, rated: Moments) -> "FunkRatings":
        factors, biases = self._descend(histories, counts, rated)
        # One more factor, which is 1 for every item, lets a history's bias be solved for with the rest of its vector.
        table = padded(len(counts) + 1, self.factors + 1)
        table[:-1, : self.factors], table[:, self.factors] = factors[:, : self.factors], 1
        usual, floor = rated.mean + rated.spread * biases, histories.feedback.floor
        return FunkRatings(table[:-1], counts, usual, rated.mean, table[-1], rated.spread, floor, self.l2)

    def _descend(self, histories: Histories, counts: Floats, rated: Moments | None) -> tuple[Floats, Floats]:
        """The items' factors and biases, learned from the ratings or else from `_with_negatives`.

        Users and items are cut into bands. The cells on one diagonal of that grid share no vector, so they train side
        by side and the result does not depend on which finishes first (Gemulla et al. 2011).
        """
        bands = min(2 ** int(np.log2(max(len(histories.items) / CELL_ENTRIES, 1)) / 2), MAX_BANDS)
        runs = parallel.balanced(histories.indptr, -(-len(histories.items) // bands))
        sizes = [run.stop - run.start for run in runs]
        users = [(padded(size, self.factors), np.zeros(size, np.float32)) for size in sizes]
        factors = random_table(len(counts), self.factors, np.random.default_rng(self.seed), -START, START)
        biases = padded(1, len(counts))[0, : len(counts)]

        def cut(epoch: int, run: slice) -> tuple[Ints, Ints, Floats]:
            part = histories[run]
            if rated is not None:
                return band_entries(part.indptr, part.items, part.values, rated.mean, rated.spread, bands)
            rng = np.random.default_rng([self.seed, epoch, run.start])
            return band_entries(*_with_negatives(part, len(counts), rng), 0.5, 0.5, bands)

        def train(shift: int, band: int) -> None:
            indptrs, items, ratings = cells[band]
            rates = np.float32(self.learning_rate), np.float32(self.l2)
            sweep(indptrs[(band + shift) % bands], items, ratings, *users[band], factors, biases, *rates)

        for epoch in progress.track(range(self.epochs), "Funk SVD"):
            if epoch == 0 or rated is None:
                cells = parallel.run(partial(cut, epoch), runs)
            for shift in range(bands):
                parallel.run(partial(train, shift), range(len(runs)))
            if not max(factors.max(), -factors.min()) < DIVERGED:
                raise MatineeError("the factors of funk-svd grew without bound; lower learning_rate or l2")
        factors[biases == 0] = 0  # An item whose entries are all unrated never left its random start.
        return factors, biases


def _with_negatives(histories: Histories, n_items: int, rng: np.random.Generator) -> Sparse:
    """1 for each welcome entry and 0 for the others, each followed by a sampled negative at 0."""
    items, values = histories.items.repeat(2), histories.welcome.astype(np.float32).repeat(2)
    items[1::2], values[1::2] = rng.integers(n_items, size=len(histories.items), dtype=np.int32), 0
    return Sparse(2 * histories.indptr, items, values)


@dataclass(frozen=True, eq=False)
class FunkRatings(RatingFactors, tag="funk-ratings"):
    l2: float

    def fold_in(self, histories: Histories) -> Floats:
        rated = histories.rated()
        residuals = rated.values - self.usual[rated.items]
        ridges = (max(self.l2, 1e-3) * (rated.lengths / 2 + PRIOR_ENTRIES)).astype(np.float32)
        return solve(rated.indptr, rated.items, np.ones_like(residuals), residuals, self.factors, self._flat, ridges)

    def similarity_vectors(self, vectors: Floats) -> Floats:
        return vectors * (1 - self.unknown_factors)

    @cached_property
    def _flat(self) -> Floats:
        return padded(1, self.factors.shape[1])


@dataclass(frozen=True, eq=False)
class FunkTaste(ALSFactors, tag="funk-taste"):
    """Lists from the directions of the factors.

    A predicted rating says how much one would like a film, not whether one would watch it. So here an item is its
    direction and one more factor for its popularity, at a length that grows with its entries, and a history is solved
    for as in ALS: the vector that best picks its items out of the whole catalog.
    """

    popularity_axis: Floats

    @staticmethod
    def of(factors: Floats, counts: Floats) -> "FunkTaste":
        size = factors.shape[1]
        table = padded(len(counts), size + 1)
        table[:, :size], table[:, size] = unit_rows(factors), POPULARITY * np.sqrt(counts / counts.max())
        table *= np.sqrt(counts / counts.sum())[:, None]
        with parallel.serial_blas():
            rotated, rotation = ALSFactors.diagonalized(table, counts, ALS(factors=size + 1, l2=TASTE_L2))
        return FunkTaste(**vars(rotated), popularity_axis=rotation[size].copy())

    def similarity_factors(self) -> Floats:
        return self.similarity_vectors(self.factors)

    def similarity_vectors(self, vectors: Floats) -> Floats:
        return vectors - np.outer(np.einsum("vf,f->v", vectors, self.popularity_axis), self.popularity_axis)

    def is_sound(self) -> bool:
        return super().is_sound() and is_table(self.popularity_axis, self.factors.shape[1])


@dataclass(frozen=True, eq=False)
class FunkBoth(WithRatings, FunkTaste, tag="funk-both"):
    """Taste for lists, and the factors as they were learned for predicted ratings."""
