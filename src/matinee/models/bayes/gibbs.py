"""The Gibbs sampler (Salakhutdinov and Mnih 2008; Rendle 2013).

Every variance is drawn with the rest: one for each factor, one for each factor and group of features, and one for
the noise of each user and of each item. A whole vector is drawn at once, and all vectors of one side in parallel.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from matinee import progress
from matinee.arrays import Floats
from matinee.data.features import Features
from matinee.kernels import parallel
from matinee.kernels.gaussian import draw_short_vectors, draw_vectors, draw_weights, rating_errors
from matinee.kernels.sparse import Sparse, run_sums
from matinee.kernels.vectors import LANES, padded
from matinee.models.bayes.gaussians import Gaussians, Partners
from matinee.models.bayes.implicit import thin_svd
from matinee.models.bayes.rows import TALL_BLOCK, cross, row_blocks

# Variances start here, in standardized ratings, and are drawn once the vectors have had some sweeps to form.
# They start high because a variance shrinks in a few sweeps but takes hundreds to grow.
START_FACTORS, START_BIAS, START_FEATURES, START_NOISE, SETTLING = 0.2, 0.1, 0.2, 0.6, 3
USER_RATINGS, ITEM_RATINGS = 20, 100  # A user's or item's noise is shrunk to the usual as if by so many ratings.
LEAST_NOISE = 0.01  # Or a log of equal ratings would divide by zero.
PINNED = 1e-12  # The variance that holds a table's padding at zero.


def normal(rng: np.random.Generator, *shape: int) -> Floats:
    """Standard normal draws, each one of 65,536 quantiles. NumPy's own would take a third of a sweep."""
    size = math.prod(shape)
    return _quantiles().take(rng.bit_generator.random_raw(size // 4 + 1).view(np.uint16)[:size]).reshape(shape)


@cache
def _quantiles() -> Floats:
    from scipy.special import ndtri

    quantiles: Floats = ndtri((np.arange(1 << 16) + 0.5) / (1 << 16)).astype(np.float32)
    return quantiles


class Side:
    """The state of the users or of the items. Their `dense` features form one group, and each sparse column one."""

    def __init__(self, ratings: Sparse, dense: Floats, sparse: Features, size: int, rng: np.random.Generator) -> None:
        self.ratings, self.size, self.rng, self.counts = ratings, size, rng, np.diff(ratings.indptr)
        self.blocks = [(block, rng.spawn(1)[0]) for block in row_blocks(ratings)]
        self.units, self.sizes, self.basis = thin_svd(np.column_stack([dense, np.ones(len(dense), np.float32)]))
        self.shared, postings = sparse.shared_among(len(dense))
        self.postings, self.masses = Sparse.of(postings), run_sums(postings.indptr, postings.data**2)[:, None]
        self.groups = sparse.groups[self.shared]

        self.means, self.variances = padded(len(dense), size), padded(len(dense), size)
        self.dense_weights, self.weights = padded(len(self.basis), size), padded(len(self.shared), size)
        self.noises = np.ones(len(dense), np.float32)  # A rating's noise is its user's times its item's.
        self.spread = self._pinned(START_FACTORS / np.sqrt(size))  # The variances around the prior means.
        self.spread[0] = START_BIAS
        self.dense_spread = self.spread
        self.group_spreads = np.tile(self.spread * START_FEATURES, (len(sparse.encoders), 1))
        self.draws = normal(rng, *self.means.shape) * np.sqrt(self.spread)
        self.residuals = self.draws.copy()  # Each draw less its prior mean.

    def draw_vectors(self, other: "Side") -> Floats:
        """Draw every vector, and return each row's sum of squared errors, each over its partner's noise."""
        partners = Partners.of(other.draws, other.noises)

        def draw(task: tuple[slice, np.random.Generator]) -> Floats:
            block, rng = task
            ratings, noises = self.ratings.rows(block), self.noises[block, None]
            means, variances, draws = self.means[block], self.variances[block], self.draws[block]
            priors = draws - self.residuals[block]
            # The kernel knows only the partners' noise, so it works in units of the row's own.
            means[:], variances[:] = priors, self.spread / noises
            draws[:] = normal(rng, *draws.shape) * np.sqrt(noises)
            is_short = self.counts[block] < means.shape[1] - LANES  # About where the two ways cost the same.
            draw_vectors(ratings, *partners, means, variances, draws, np.flatnonzero(~is_short))
            if is_short.any():
                errors = normal(rng, int(self.counts[block].sum()))
                errors *= np.sqrt(noises[:, 0]).repeat(self.counts[block])
                draw_short_vectors(ratings, *partners, means, variances, draws, np.flatnonzero(is_short), errors)
            variances *= noises
            np.subtract(draws, priors, out=self.residuals[block])
            return run_sums(ratings.indptr, rating_errors(ratings, *partners, draws) ** 2)

        return np.concatenate(parallel.run(draw, self.blocks))

    def draw_noises(self, errors: Floats, usual: float, weight: int) -> None:
        self.noises[:] = np.maximum((errors + weight * usual) / self.rng.chisquare(self.counts + weight), LEAST_NOISE)

    def draw_priors(self, with_spreads: bool) -> None:
        """Regress the vectors on their features. In the basis of their SVD, the dense weights are independent."""
        residuals, sizes = self.residuals, self.sizes[:, None]
        ridge = self.spread / self.dense_spread
        slope = sizes * cross(self.units, residuals) - ridge * self.dense_weights
        step = (slope + normal(self.rng, *slope.shape) * np.sqrt(self.spread * (sizes**2 + ridge))) / (sizes**2 + ridge)
        self.dense_weights += step

        def explain(rows: slice) -> None:
            residuals[rows] -= self.units[rows] @ (sizes * step)

        parallel.run(explain, parallel.blocks(len(residuals), TALL_BLOCK))

        ridges = (self.spread / self.group_spreads)[self.groups]
        shocks = normal(self.rng, *ridges.shape) * np.sqrt(self.spread * (self.masses + ridges))
        draw_weights(self.postings, ridges, shocks, self.weights, residuals)
        if with_spreads:
            self.spread, self.dense_spread = self._variances(residuals), self._variances(self.dense_weights)
            for group in np.unique(self.groups):
                self.group_spreads[group] = self._variances(self.weights[self.groups == group])

    def _variances(self, samples: Floats) -> Floats:
        """A draw for each column, under a vague prior."""
        squares = np.einsum("rf,rf->f", samples, samples)
        return self._pinned((squares + 0.01) / self.rng.chisquare(len(samples) + 1, len(squares)))

    def _pinned(self, variances: Floats | float) -> Floats:
        return np.where(np.arange(self.means.shape[1]) < self.size, variances, PINNED).astype(np.float32)


class Summary(NamedTuple):
    """What a new history needs of the chain. Each field can be averaged over sweeps."""

    means: Floats  # Of the items' vectors.
    squares: Floats
    variances: Floats  # Given everything else.
    noises: Floats  # Of each item's ratings by a usual user.
    dense_weights: Floats  # Of the users' features, with the constant's last.
    weights: Floats
    spread: Floats

    @classmethod
    def of(cls, users: Side, items: Side, noise: float, rotation: Floats) -> "Summary":
        means, variances = items.means @ rotation, items.variances @ rotation**2
        dense = users.basis @ users.dense_weights
        of_users = dense @ rotation, users.weights @ rotation, users.spread @ rotation**2
        return cls(means, means**2, variances, noise * items.noises, *of_users)

    @property
    def items(self) -> Gaussians:
        return Gaussians(self.means, self.variances + np.maximum(self.squares - self.means**2, 0))


def sample(users: Side, items: Side, sweeps: int) -> Summary:
    """Run the chain, and average all but its start."""
    burn_in, noise = min(max(sweeps // 8, 8), sweeps // 2), START_NOISE
    users.noises[:] = noise
    rotation, factors, totals = np.eye(len(items.spread), dtype=np.float32), slice(1, items.size), None
    for sweep in progress.track(range(sweeps), "Sampling ratings"):
        is_settled, errors = sweep >= SETTLING, users.draw_vectors(items)
        if is_settled:
            noise = max(float(errors.sum() + 1) / users.rng.chisquare(users.counts.sum() + 1), LEAST_NOISE)
            users.draw_noises(errors, noise, USER_RATINGS)
        errors = items.draw_vectors(users)
        if is_settled:
            items.draw_noises(errors, 1, ITEM_RATINGS)
            items.noises /= items.noises.mean()  # Only the product with the users' noises is determined.
        for side in (users, items):
            side.draw_priors(with_spreads=is_settled)
        if totals is not None:
            # Factors drift by rotation, which would blur their average. So align each draw with the earlier ones.
            left, _, right = np.linalg.svd(cross(items.means, totals.means)[factors, factors])
            rotation[factors, factors] = left @ right
            totals = Summary(*map(np.add, totals, Summary.of(users, items, noise, rotation)))
        elif sweep == burn_in:
            totals = Summary.of(users, items, noise, rotation)
    assert totals is not None
    return Summary(*(total / (sweeps - burn_in) for total in totals))
