"""Independent Gaussians over vectors, and what ratings teach them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from matinee.arrays import Floats
from matinee.kernels import parallel
from matinee.kernels.gaussian import draw_vectors
from matinee.kernels.sparse import Sparse
from matinee.kernels.vectors import LANES
from matinee.models.bayes.rows import padded_copy, row_blocks, sum_rows
from matinee.models.factors.scorer import is_table
from matinee.stored import Stored


@dataclass(frozen=True, eq=False)
class Gaussians(Stored, tag="gaussians"):
    means: Floats  # Shape (vectors, width), as is `variances`.
    variances: Floats

    def __len__(self) -> int:
        return len(self.means)

    def is_sound(self) -> bool:
        size, width = self.means.shape
        return width % LANES == 0 and is_table(self.means, size, width) and is_table(self.variances, size, width)


class Partners(NamedTuple):
    """The items' vectors as regressors for a user's ratings, or the users' for an item's.

    A partner's bias is a known offset. A slope of 1 takes its place, and multiplies the bias that is solved for.
    """

    slopes: Floats  # Shape (vectors, width).
    offsets: Floats  # Shape (vectors,), as is `trust`.
    trust: Floats  # One over the standard deviation of their ratings' noise.

    @classmethod
    def of(cls, vectors: Floats, noises: Floats) -> "Partners":
        slopes = padded_copy(vectors)
        slopes[:, 0] = 1
        return cls(slopes, vectors[:, 0].copy(), noises**-0.5)


class Posterior:
    """The posterior of the users or of the items, from which that of the other side follows."""

    def __init__(self, gaussians: Gaussians, noises: Floats) -> None:
        self.gaussians, self.noises, self.partners = gaussians, noises, Partners.of(gaussians.means, noises)
        self._ridges = gaussians.variances / noises[:, None]
        self._ridges[:, 0] = 0

    def update(self, prior: Gaussians, ratings: Sparse) -> Gaussians:
        """The variational posterior (Lim and Teh 2007), in which each rated partner's variance adds to the ridge.

        Without that term a history would be fitted to the very errors that it caused in its items' means.
        """
        variances = 1 / (1 / prior.variances + sum_rows(*ratings[:2], self._ridges))
        means = prior.means * variances / prior.variances

        def solve(block: slice) -> None:
            no_shocks, rows = np.zeros_like(means[block]), np.arange(block.stop - block.start)
            draw_vectors(ratings.rows(block), *self.partners, means[block], variances[block], no_shocks, rows)

        parallel.run(solve, row_blocks(ratings))
        return Gaussians(means, variances)
