from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from matinee import progress
from matinee.arrays import Floats, Ints
from matinee.data.dataset import Dataset
from matinee.data.histories import Histories
from matinee.errors import MatineeError
from matinee.kernels import parallel
from matinee.kernels.least_squares import TINY, add_curvatures, add_gradients, descend, solve
from matinee.kernels.sparse import Sparse
from matinee.kernels.vectors import padded
from matinee.models.base import Model, lone_discount
from matinee.models.factors.scorer import CellFactors, is_table, random_table, rated_counts
from matinee.models.factors.shards import ITEM_BLOCK, Shard, shards
from matinee.models.settings import Range, log_range, setting


@dataclass(frozen=True)
class ALS(Model, tag="als"):
    """Matrix factorization for implicit feedback, by alternating least squares (Hu et al. 2008).

    The loss is Σ (1 + w)·(p - x·y)² over all cells, plus l2·(1 + n)^l2_growth·‖v‖² for each vector v with n entries
    (Rendle et al. 2022). An empty cell has p = 0 and w = 0; `weigh` gives the others.

    An epoch moves each user, then each item, one step. The empty cells are nearly all of a vector's curvature, and
    theirs is one Gram matrix shared by all, so in its eigenbasis a single step lands close to the exact solution.
    """

    factors: int = setting(64, search=(16, 32, 64, 128, 256), low=1, help="The length of each vector.")
    epochs: int = setting(15, low=1, help="Passes over the ratings.")
    l2: float = setting(4.5, search=log_range(0.1, 100), low=1e-4, high=1e9, help="Higher values give safer lists.")
    l2_growth: float = setting(
        0.5, search=Range(0, 1), high=1, help="A vector with n entries has the ridge l2·(1 + n) to this power."
    )
    confidence: float = setting(
        3.0, search=log_range(0.2, 50), low=1e-6, high=1e6, help="How much more than an empty cell a like weighs."
    )
    seed: int = setting(0, help="Chooses the random start.")

    def fit(self, data: Dataset) -> "ALSFactors":
        counts = rated_counts(data, self.factors)
        with parallel.serial_blas():
            users = shards(data.histories, self.weigh, len(counts), self.factors)
            fitted, rotation = self.start(counts)
            for _ in progress.track(range(self.epochs), "ALS"):
                fitted, rotation = fitted.step_items(*fitted.sweep(users, rotation), partial(curvatures_along, users))
        return fitted

    def start(self, counts: Floats) -> tuple["ALSFactors", Floats]:
        """Random factors for items with so many entries, and a rotation as `step_items` returns one."""
        factors = random_table(len(counts), self.factors, np.random.default_rng(self.seed), -0.5, 0.5)
        # Longer for popular items, as they will end up, and with a Gram matrix of about a tenth of the ridge.
        factors *= np.sqrt(counts / counts.sum() * self.ridges(counts).mean())[:, None]
        return ALSFactors.diagonalized(factors, counts, self)

    def weigh(self, histories: Histories) -> Floats:
        """Each entry's w, with a sign that is negative where p = 0: for a dislike, or an item shown and passed over."""
        strength = histories.strength
        return np.where(histories.welcome, 1 + strength, np.minimum(strength, 0)) * np.float32(self.confidence / 2)

    def ridges(self, counts: Floats | Ints) -> Floats:
        ridges: Floats = self.l2 * (counts.astype(np.float32) + 1) ** self.l2_growth
        return ridges


@dataclass(frozen=True, eq=False)
class ALSFactors(CellFactors, tag="als-factors"):
    """Factors rotated so that their Gram matrix is diagonal."""

    spectrum: Floats  # That diagonal, shape (1, width).
    model: ALS

    @classmethod
    def diagonalized(cls, factors: Floats, counts: Floats, model: ALS) -> tuple["ALSFactors", Floats]:
        """Rotate `factors` in place. Also returns the rotation, which users' vectors need too."""
        blocks = parallel.blocks(len(factors), ITEM_BLOCK)
        grams = parallel.stream(lambda block: factors[block].T @ factors[block], blocks)
        spectrum, rotation = _eigen(sum(grams, np.zeros((factors.shape[1],) * 2)), model.factors)
        parallel.run(lambda block: np.copyto(factors[block], factors[block] @ rotation), blocks)
        return cls(factors, counts, spectrum, model), rotation

    def fold_in(self, histories: Histories) -> Floats:
        weights, ridges = self.model.weigh(histories), self.model.ridges(histories.lengths)
        targets = (weights + 1) * (weights > 0)
        return solve(histories.indptr, histories.items, weights, targets, self.factors, self.spectrum, ridges)

    def contributions(self, history: Histories, items: Ints) -> Floats:
        """Exact for every entry, since leaving one out changes the history's system by rank one (Sherman-Morrison)."""
        is_known = history.items < len(self.factors)
        y = self._rows(self.factors, history.items).astype(np.float64)
        weights, count = self.model.weigh(history), int(is_known.sum())
        pulls, weights = (weights + 1) * (weights > 0), np.abs(weights)
        system, target = (y.T * weights) @ y + np.diag(self.spectrum[0]), pulls @ y
        ridge, lesser = self.model.ridges(np.array([count, max(count - 1, 0)]))  # It depends on the entries' number.
        whole = np.linalg.solve(system + ridge * np.eye(len(target)), target)
        inverse = np.linalg.inv(system + lesser * np.eye(len(target)))
        moves, vector = y @ inverse, inverse @ target
        steps = (pulls - weights * (y @ vector)) / (1 - weights * np.einsum("ef,ef->e", moves, y))
        asked = self._rows(self.factors, items) * lone_discount(self._rows(self.counts, items))[:, None]
        losses = (asked @ (whole - vector))[:, None] + asked @ moves.T * steps
        return np.where(is_known & history.welcome, losses, 0).astype(np.float32)

    def similarity_factors(self) -> Floats:
        """Whitened, or the leading directions, which mostly encode popularity, would decide the cosines."""
        traits: Floats = self.factors / np.sqrt(self.spectrum + self.spectrum.mean() / 20 + TINY)
        return traits

    def sweep(self, users: list[Shard], rotation: Floats) -> tuple[Floats, Floats]:
        """Move the users' vectors in place. Returns their Gram matrix, and their part of the items' gradients."""
        gram, gradients = np.zeros(rotation.shape), padded(*self.factors.shape)
        for shard in users:
            gram += shard.update_users(partial(self.step_users, rotation))
            shard.add_to_items(add_gradients, gradients, self.factors)
        return gram, gradients

    def step_users(self, rotation: Floats, vectors: Floats, entries: Sparse) -> None:
        vectors[:] = vectors @ rotation
        descend(vectors, *entries, self.factors, self.spectrum, self.model.ridges(np.diff(entries.indptr)))

    def step_items(
        self, gram: Floats, gradients: Floats, curvatures: Callable[[Floats], Floats]
    ) -> tuple["ALSFactors", Floats]:
        """Move each item to the lowest point along its preconditioned gradient, as `descend` does for users.

        Only sums over users go in: their Gram matrix, their `add_gradients`, and a function that returns their
        `add_curvatures` along some directions. The gradients and this scorer's factors are used up.
        """
        spectrum, basis = _eigen(gram, self.model.factors)
        factors, ridges = self.factors, self.model.ridges(self.counts)[:, None]
        directions, blocks = gradients, parallel.blocks(len(factors), ITEM_BLOCK)

        def aim(block: slice) -> Floats:
            diagonal = spectrum + ridges[block]
            direction = gradients[block] @ basis / diagonal + factors[block] @ basis
            np.matmul(direction, basis.T, out=directions[block])
            slopes: Floats = np.einsum("if,if->i", direction * diagonal, direction)
            return slopes

        slopes = np.concatenate(parallel.run(aim, blocks))
        directions *= (slopes / (TINY + slopes + curvatures(directions)))[:, None]
        factors -= directions
        return self.diagonalized(factors, self.counts, self.model)

    def is_sound(self) -> bool:
        return super().is_sound() and is_table(self.spectrum, 1, self.factors.shape[1])


def curvatures_along(users: list[Shard], directions: Floats) -> Floats:
    """The users' part of each item's curvature along its direction."""
    sums = np.zeros(len(directions), np.float32)
    for shard in users:
        shard.add_to_items(add_curvatures, sums, directions)
    return sums


def _eigen(gram: Floats, factors: int) -> tuple[Floats, Floats]:
    """The eigenvalues, as one row, and the eigenvectors of a padded Gram matrix. The padding stays in place."""
    if not np.isfinite(gram).all():
        raise MatineeError("the factors of als grew without bound; raise l2 or lower confidence")
    values, vectors = np.linalg.eigh(gram[:factors, :factors])
    spectrum, basis = padded(1, factors), np.eye(len(gram), dtype=np.float32)
    spectrum[0, :factors], basis[:factors, :factors] = np.maximum(values, 0), vectors
    return spectrum, basis
