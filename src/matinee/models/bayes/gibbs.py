"""The Gibbs sampler (Salakhutdinov and Mnih 2008; Rendle 2013).

Every variance is drawn with the rest: one for each factor, one for each factor and group of features, and one for
each user's noise. A whole vector is drawn at once, and all vectors of one side in parallel.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from matinee import progress
from matinee.arrays import Floats
from matinee.data.features import Features
from matinee.kernels import parallel
from matinee.kernels.gaussian import draw_vectors, draw_weights, misses
from matinee.kernels.matching import Sparse
from matinee.kernels.vectors import padded
from matinee.models.bayes.beliefs import PINNED, Beliefs, row_blocks, rows_of, run_sums, split
from matinee.models.bayes.company import orthogonal

# Variances start here, in standardized ratings, and are drawn once the vectors have had some sweeps to form.
START_FACTORS, START_FEATURES, START_NOISE, SETTLING = 0.2, 0.2, 0.6, 3
NOISE_RATINGS = 20  # A user's noise is shrunk to everyone's as if by this many ratings.


class Side:
    """The state of the users, or of the items."""

    def __init__(self, ratings: Sparse, dense: Floats, features: Features, size: int, rng: np.random.Generator) -> None:
        self.ratings, self.rng, self.counts = ratings, rng, np.diff(ratings[0])
        self.blocks = [(block, rng.spawn(1)[0]) for block in row_blocks(ratings[0])]
        self.units, self.sizes, self.basis = orthogonal(dense)

        self.shared, postings = features.shared_among(len(dense))
        self.postings = postings.indptr, postings.indices, postings.data
        self.masses = run_sums(postings.indptr, postings.data**2)[:, None]
        self.groups = features.groups[self.shared]
        self.group_starts = np.searchsorted(self.groups, np.arange(len(features.encoders) + 1))

        self.draws, self.priors, self.means, self.variances = (padded(len(dense), size) for _ in range(4))
        self.dense_weights, self.weights = padded(dense.shape[1], size), padded(len(self.shared), size)
        self.is_live = np.arange(self.draws.shape[1]) < size
        self.spread = self._pinned(START_FACTORS / np.sqrt(size))
        self.spread[0] = START_FACTORS / 2
        self.dense_spread = self.spread.copy()
        self.group_spreads = np.tile(self.spread * START_FEATURES, (len(features.encoders), 1))
        self.draws[:] = self._normal(self.draws) * np.sqrt(self.spread)

    def draw_vectors(self, partners: Floats, trust: Floats, noises: Floats) -> Floats:
        """Draw every vector, where a rating's variance is the row's noise over the partner's trust squared."""
        slopes, offsets = split(partners)

        def draw(task: tuple[slice, np.random.Generator]) -> Floats:
            block, rng = task
            ratings, noise = rows_of(self.ratings, block), noises[block, None]
            means, variances, draws = self.means[block], self.variances[block], self.draws[block]
            means[:], variances[:] = self.priors[block], self.spread / noise
            rng.standard_normal(dtype=np.float32, out=draws)
            draws *= np.sqrt(noise)
            draw_vectors(ratings, slopes, offsets, trust, means, variances, draws)
            variances *= noise
            return run_sums(ratings[0], misses(ratings, slopes, offsets, draws) ** 2)

        return np.concatenate(parallel.run(draw, self.blocks))

    def draw_priors(self, with_spreads: bool) -> None:
        """Regress the vectors on their features."""
        residuals, sizes = self.draws - self.priors, self.sizes[:, None]
        ridge = self.spread / self.dense_spread
        slope = sizes * (self.units.T @ residuals) - ridge * self.dense_weights
        step = (slope + self._normal(slope) * np.sqrt(self.spread * (sizes**2 + ridge))) / (sizes**2 + ridge)
        self.dense_weights += step
        residuals -= self.units @ (sizes * step)

        ridges = (self.spread / self.group_spreads)[self.groups]
        shocks = self._normal(ridges) * np.sqrt(self.spread * (self.masses + ridges))
        draw_weights(self.postings, ridges, shocks, self.weights, residuals)
        self.priors = self.draws - residuals
        if with_spreads:
            self.spread, self.dense_spread = self._variance(residuals), self._variance(self.dense_weights)
            for group, weights in enumerate(np.split(self.weights, self.group_starts[1:])[:-1]):
                self.group_spreads[group] = self._variance(weights)

    def _variance(self, samples: Floats) -> Floats:
        """A draw for each column, under a vague prior."""
        squares = np.einsum("rf,rf->f", samples, samples)
        return self._pinned((squares + 0.01) / self.rng.chisquare(len(samples) + 1, len(squares)))

    def _pinned(self, variances: Floats | float) -> Floats:
        return np.where(self.is_live, variances, PINNED).astype(np.float32)

    def _normal(self, like: Floats) -> Floats:
        return self.rng.standard_normal(like.shape, np.float32)


class Averages(NamedTuple):
    """The chain's averages, which are all that a new history needs."""

    items: Beliefs
    user_weights: Floats  # Of the users' dense features.
    attribute_weights: Floats  # Of their `shared` sparse ones.
    user_spread: Floats  # The variances around a user's prior mean.
    noise: float


def sample(users: Side, items: Side, sweeps: int) -> Averages:
    """Run the chain, and average all but its start."""
    noises, noise = np.full(len(users.counts), START_NOISE, np.float32), START_NOISE
    ones, burn_in = np.ones(len(items.counts), np.float32), min(max(sweeps // 8, 8), sweeps // 2)
    turn, sums = np.eye(len(items.spread), dtype=np.float32), list[Floats]()
    for sweep in progress.track(range(sweeps), "Sampling ratings"):
        errors = users.draw_vectors(items.draws, ones, noises)
        if sweep >= SETTLING:
            # The floor keeps a log of all but equal ratings from dividing by zero.
            noise = max(float(errors.sum() + 1) / users.rng.chisquare(users.counts.sum() + 1), 0.01)
            noises[:] = (errors + NOISE_RATINGS * noise) / users.rng.chisquare(users.counts + NOISE_RATINGS)
        items.draw_vectors(users.draws, noises**-0.5, ones)
        parallel.run(partial(Side.draw_priors, with_spreads=sweep >= SETTLING), [users, items])
        if sweep < burn_in:
            continue
        if sums:  # Factors drift by rotation, which would blur their average. So turn each draw to face the earlier.
            live = slice(1, int(items.is_live.sum()))
            left, _, right = np.linalg.svd(items.means[:, live].T @ sums[0][:, live])
            turn[live, live] = left @ right
        means = items.means @ turn
        terms = [means, means**2, items.variances @ turn**2, users.basis @ users.dense_weights @ turn]
        terms += [users.weights @ turn, users.spread @ turn**2, np.float32([noise])]
        sums = [total + term for total, term in zip(sums, terms, strict=True)] if sums else terms
    means, squares, variances, weights, attributes, spread, noises = (total / (sweeps - burn_in) for total in sums)
    return Averages(
        Beliefs(means, variances + np.maximum(squares - means**2, 0)), weights, attributes, spread, float(noises[0])
    )
