from collections.abc import Callable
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
from matinee.kernels.least_squares import add_rows
from matinee.kernels.nonnegative import descend_abreast, descend_each, descend_shared, orders
from matinee.kernels.sparse import Sparse
from matinee.kernels.vectors import padded
from matinee.models.base import Model
from matinee.models.factors.scorer import (
    CellFactors,
    Moments,
    RatingFactors,
    WithRatings,
    is_table,
    random_table,
    rated_counts,
    ratings_of,
)
from matinee.models.factors.shards import ITEM_BLOCK, chunks, shards
from matinee.models.settings import log_range, setting

# Passes over one vector's coordinates. In training, the next epoch carries on where they stop.
SWEEPS, SKIP_SWEEPS, FOLD_IN_SWEEPS = 3, 4, 300
MOMENTUM = 0.8  # With it, 12 epochs reach the training loss of 20 without on movies-20m.


@dataclass(frozen=True)
class NMF(Model, tag="nmf"):
    """Factor the ratings into vectors with no negative part, by alternating coordinate descent.

    With `missing=0` the loss is Σ (value - x·y)² over all cells, which ranks well. With `missing="skip"` it is over
    the rated cells only, which predicts ratings. A vector v with n entries adds l2·√(1 + n)·‖v - m‖², where m is zero
    in the first case and the mean vector in the second, so that little evidence means a middling rating, not the least.
    """

    factors: int = setting(32, search=(8, 16, 32, 64, 128), low=1, help="The length of each vector.")
    epochs: int = setting(12, low=1, help="Passes over the ratings.")
    l2: float = setting(1.0, search=log_range(0.1, 10), high=1e9, help="Higher values give safer lists.")
    missing: Literal["auto", 0, "skip"] = setting(
        "auto", help="What a missing rating counts as; auto fits both, 0 for lists and skip for predicted ratings."
    )
    seed: int = setting(0, help="Chooses the random start.")

    def fit(self, data: Dataset) -> "NMFFactors | NMFRatings":
        histories, counts = data.histories, rated_counts(data, self.factors)
        with parallel.serial_blas():
            ratings = None if self.missing == 0 else self._fit_rated(histories, counts)
            if self.missing == "skip":
                if ratings is None:
                    raise MatineeError(
                        "with missing=skip nmf needs ratings, and this log has none; use --set missing=0"
                    )
                return ratings
            factors = self._fit_all(histories, counts)
        return NMFFactors(factors, counts, self) if ratings is None else NMFBoth(factors, counts, self, ratings)

    def _fit_all(self, histories: Histories, counts: Floats) -> Floats:
        users, ridges = shards(histories, _cells, len(counts), self.factors), self.ridges(counts)
        factors = random_table(len(counts), self.factors, np.random.default_rng(self.seed), 0, 1)
        factors *= np.sqrt(counts / np.sqrt(counts.sum() * self.factors))[:, None]

        def step_items(targets: Floats, gram: Floats, block: slice) -> None:
            descend_abreast(factors[block], targets[block], gram, ridges[block], orders(self.factors, SWEEPS))

        earlier = factors.copy()
        for epoch in progress.track(range(self.epochs), "NMF"):
            _extrapolate(factors, earlier, epoch)
            step_users = partial(NMFFactors(factors, counts, self).step, descend_abreast, SWEEPS)
            gram, targets = np.zeros((factors.shape[1],) * 2), padded(len(counts), self.factors)
            for shard in users:
                gram += shard.update_users(step_users)
                shard.add_to_items(add_rows, targets)
            parallel.run(
                partial(step_items, targets, gram.astype(np.float32)), parallel.blocks(len(counts), ITEM_BLOCK)
            )
        return factors

    def _fit_rated(self, histories: Histories, counts: Floats) -> "NMFRatings | None":
        size, mean, spread = Moments.of(histories, ratings_of)
        if not size:
            return None
        floor = histories.feedback.floor
        by_user = _rated_cells(histories, floor, spread)
        by_item = by_user.transposed(len(counts))
        rng, even = np.random.default_rng(self.seed), ((mean - floor) / spread / self.factors) ** 0.5
        # The first predictions are near the mean.
        vectors, factors = (random_table(len(x), self.factors, rng, even / 2, 1.5 * even) for x in (histories, counts))

        def step(table: Floats, entries: Sparse, others: Floats, typical: Floats, chunk: slice) -> None:
            self.step_rated(table[chunk], entries.rows(chunk), others, typical, SKIP_SWEEPS)

        earlier = factors.copy()
        for epoch in progress.track(range(self.epochs), "NMF of ratings"):
            _extrapolate(factors, earlier, epoch)
            for table, entries, others in ((vectors, by_user, factors), (factors, by_item, vectors)):
                parallel.run(partial(step, table, entries, others, _mean(table)), chunks(entries))
        user, item = _mean(vectors), _mean(factors)
        factors[np.diff(by_item.indptr) == 0] = item
        usual, unknown = floor + spread * (factors @ user), floor + spread * float(item @ user)
        return NMFRatings(factors, counts, usual, unknown, item, spread, floor, user, self)

    def step_rated(self, vectors: Floats, entries: Sparse, factors: Floats, typical: Floats, sweeps: int) -> None:
        """Improve the vectors of users or of items, on their rated cells only."""
        ridges = self.ridges(np.diff(entries.indptr))
        targets = ridges[:, None] * typical
        add_rows(targets, *entries, factors)
        descend_each(vectors, targets, entries.indptr, entries.columns, factors, ridges, orders(self.factors, sweeps))

    def ridges(self, counts: Floats | Ints) -> Floats:
        return self.l2 * np.sqrt(counts.astype(np.float32) + 1)


@dataclass(frozen=True, eq=False)
class NMFFactors(CellFactors, tag="nmf-factors"):
    model: NMF

    def fold_in(self, histories: Histories) -> Floats:
        kept = histories.welcomed()  # Any filled cell lifts its item's neighbors, however low it is.
        vectors = padded(len(kept), self.model.factors)
        self.step(descend_shared, FOLD_IN_SWEEPS, vectors, kept.sparse(_cells(kept)))
        return vectors

    def step(self, descend: Callable[..., None], sweeps: int, vectors: Floats, entries: Sparse) -> None:
        targets, ridges = padded(*vectors.shape), self.model.ridges(np.diff(entries.indptr))
        add_rows(targets, *entries, self.factors)
        descend(vectors, targets, self._gram, ridges, orders(self.model.factors, sweeps))

    def themes(self, data: Dataset) -> Floats:
        return self.item_vectors(data)

    def is_sound(self) -> bool:
        return super().is_sound() and _fits(self.factors, self.model)

    @property
    def _dimensions(self) -> int:
        return self.model.factors

    @cached_property
    def _gram(self) -> Floats:
        with parallel.serial_blas():
            return self.factors.T @ self.factors


@dataclass(frozen=True, eq=False)
class NMFRatings(RatingFactors, tag="nmf-ratings"):
    """A history's vector here is how far its non-negative one lies from the `typical` user's, in rating units."""

    typical: Floats
    model: NMF

    def fold_in(self, histories: Histories) -> Floats:
        entries = _rated_cells(histories, self.floor, self.spread)
        vectors = np.tile(self.typical, (len(histories), 1))
        self.model.step_rated(vectors, entries, self.factors, self.typical, FOLD_IN_SWEEPS)
        deviations: Floats = (vectors - self.typical) * self.spread * (np.diff(entries.indptr) > 0)[:, None]
        return deviations

    def themes(self, data: Dataset) -> Floats:
        return self.item_vectors(data)

    def is_sound(self) -> bool:
        return super().is_sound() and _fits(self.factors, self.model) and is_table(self.typical, self.factors.shape[1])


@dataclass(frozen=True, eq=False)
class NMFBoth(WithRatings, NMFFactors, tag="nmf-both"):
    """One factoring for lists and another for predicted ratings."""


def _extrapolate(factors: Floats, earlier: Floats, epoch: int) -> None:
    """Carry on in the direction of the last epoch's move (Ang and Gillis 2019), and keep its end in `earlier`.

    The first move, from the random start, says nothing of the next.
    """
    move = factors - earlier
    earlier[:] = factors
    np.maximum(factors + MOMENTUM * (epoch > 1) * move, 0, out=factors)


def _cells(histories: Histories) -> Floats:
    """Stars as a share of the top of their scale; otherwise the strength, if it is positive."""
    strength = histories.strength
    return np.maximum((strength + 3) / 5 if histories.feedback.kind == "stars" else strength, 0)


def _rated_cells(histories: Histories, floor: float, spread: float) -> Sparse:
    rated = histories.rated()
    return rated.sparse((rated.values - floor) / spread)


def _mean(table: Floats) -> Floats:
    mean: Floats = table.mean(axis=0, dtype=np.float64).astype(np.float32)
    return mean


def _fits(factors: Floats, model: NMF) -> bool:
    return bool(factors.shape[1] == padded(0, model.factors).shape[1])
