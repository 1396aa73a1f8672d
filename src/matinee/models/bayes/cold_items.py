"""Item cold start: vectors for items that nobody has rated."""

from dataclasses import dataclass

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.data.features import Features
from matinee.kernels.gaussian import draw_weights
from matinee.kernels.sparse import Sparse
from matinee.models.bayes.gaussians import Gaussians
from matinee.stored import Stored

RIDGE, WORD_RIDGE = 0.7, 3.0  # On the weights of a feature, and of a word of free text.
PASSES = 20  # Of coordinate descent.
SUPPORT = 20  # An item with n ratings weighs n / (n + SUPPORT).


@dataclass(frozen=True, eq=False)
class ColdItems(Stored, tag="cold-items"):
    """A ridge regression of the rated items' vectors on the catalog alone.

    The sampler's own weights will not do: there, who rated an item explains much that its genres would otherwise.
    """

    typical: Gaussians  # One row: an item of which nothing is known.
    chosen: Ints  # The features that have weights.
    weights: Floats  # Shape (chosen, width). Half precision, as features can far outnumber items.

    @classmethod
    def fit(cls, items: Gaussians, counts: Ints, features: Features) -> "ColdItems":
        support = (counts / (counts + SUPPORT)).astype(np.float32)
        shares = support[None] / support.sum()
        center = shares @ items.means
        variances = shares @ ((items.means - center) ** 2 + items.variances)

        chosen, postings = features.shared_among(len(items))
        entries = Sparse(postings.indptr, postings.indices, postings.data * np.sqrt(support)[postings.indices])
        residuals = (items.means - center) * np.sqrt(support)[:, None]
        weights, no_shocks = np.zeros((2, len(chosen), center.shape[1]), np.float32)
        is_word = (features.names["kind"] == "text").to_numpy()[chosen, None]
        ridges = np.where(is_word, WORD_RIDGE, RIDGE).astype(np.float32) + no_shocks
        for _ in range(PASSES):
            draw_weights(entries, ridges, no_shocks, weights, residuals)
        return cls(Gaussians(center, variances), chosen, weights.astype(np.float16))

    def after(self, items: Gaussians, features: Features) -> Gaussians:
        """The rated items, then the rest of the catalog, and last the typical item, which position -1 stands for."""
        guesses = features.matrix[len(items) :][:, self.chosen] @ self.weights.astype(np.float32)
        means = np.concatenate([items.means, self.typical.means + guesses, self.typical.means])
        return Gaussians(
            means, np.concatenate([items.variances, self.typical.variances.repeat(len(guesses) + 1, axis=0)])
        )
