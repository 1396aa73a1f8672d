"""What item and user k-NN share: their settings, and rating normalization."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.data.feedback import Feedback
from matinee.data.histories import Histories
from matinee.models.base import Model
from matinee.models.baseline import Baseline
from matinee.models.knn.similarity import Measure, Name
from matinee.models.settings import log_range, setting
from matinee.stored import Stored

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Normalize = Literal["mean", "z-score", "none"]
SLOPE = 0.5  # What one star above a person's mean adds to an entry's weight of 1.
LEAST = 0.1  # The weight of an entry that is far below the mean, yet no dislike.
DISLIKE = 0.25  # How hard each unit of negative strength pushes neighbors down.
MOST_SHRINK = 3.0  # Neighbors are few, so a large shrink would leave predictions at the baseline.
SPREAD_PRIOR = 3.0  # A spread is estimated as if there were this many more ratings, of the usual spread.


@dataclass(frozen=True)
class KNN(Model):
    similarity: Name = setting("cosine", search=("cosine", "jaccard", "pearson"), help="How two vectors are compared.")
    missing: float | Literal["skip"] = setting(
        0.0, low=-1e6, high=1e6, help="What a missing rating counts as; skip compares shared ratings only."
    )
    neighbors: int = setting(100, search=log_range(10, 500), low=1, help="How many neighbors each one keeps.")
    shrink: float = setting(
        20.0, search=log_range(0.1, 500), help="A pair with n ratings in common is scaled by n / (n + shrink)."
    )
    normalize: Normalize = setting(
        "mean", search=("mean", "z-score", "none"), help="How each user's ratings are normalized."
    )

    @property
    def measure(self) -> Measure:
        return Measure(self.similarity, None if self.missing == "skip" else self.missing, self.shrink)

    def normalization(self, baseline: Baseline, feedback: Feedback) -> "Normalization":
        star = (feedback.high - feedback.floor) / 5 if feedback.is_rated else 1.0
        return Normalization(self.normalize, baseline, star, min(self.shrink, MOST_SHRINK))


@dataclass(frozen=True, eq=False)
class Normalization(Stored, tag="rating-normalization"):
    """Rating normalization: takes each user's bias and spread out of ratings, and puts them back in predictions."""

    normalize: Normalize
    baseline: Baseline
    star: float  # One fifth of the rating scale.
    shrink: float  # Predictions average as if this many more neighbors agreed with the baseline.

    def weights(self, histories: Histories) -> Floats:
        """Shape (entries,): the weight in a ranking, which is 1 at the person's own mean, and below 0 for a dislike.

        So a history of nothing but fives, or of one rating, still points somewhere.
        """
        strength, row_indices = histories.strength, histories.row_indices
        welcome, above = histories.welcome, strength - 1
        if self.normalize != "none":
            # Dislikes stay out of the mean, or adding one would lift the neighbors of everything else.
            totals, counts = (np.bincount(row_indices, terms, len(histories)) for terms in (above * welcome, welcome))
            above = above - (totals / np.maximum(counts, 1))[row_indices]
            if self.normalize == "z-score":
                above /= _spreads(row_indices[welcome], above[welcome], len(histories), 1.0)[row_indices]
        lifted = np.maximum(1 + SLOPE * above, LEAST)
        return np.where(welcome, lifted, DISLIKE * np.minimum(strength, 0)).astype(np.float32)

    def residuals(self, histories: Histories) -> tuple["csr_array", Floats]:
        """Each rating less its baseline, over its history's spread, shape (histories, items); and those spreads."""
        rated = histories.rated()
        row_indices = rated.row_indices
        left = rated.values - self._expected(rated, row_indices, rated.items)
        spreads = (
            _spreads(row_indices, left, len(rated), self.star) if self.normalize == "z-score" else np.ones(len(rated))
        )
        return rated.matrix(left / spreads[row_indices]), spreads

    def restore(
        self, histories: Histories, row_indices: Ints, items: Ints, weighted: Floats, weights: Floats, counts: Floats
    ) -> Floats:
        """Predictions, from each pair's Σ similarity·residual, Σ similarity and number of neighbors."""
        spreads = self.residuals(histories)[1][row_indices] if self.normalize == "z-score" else 1
        average = weighted / np.where(counts > 0, weights, 1) * counts / np.maximum(counts + self.shrink, 1)
        predictions: Floats = self._expected(histories, row_indices, items) + spreads * average
        return predictions

    def _expected(self, histories: Histories, row_indices: Ints, items: Ints) -> Floats:
        """The prediction without neighbors: the mean and both biases, or the mean alone if nothing is normalized."""
        if self.normalize == "none":
            return np.full(len(items), self.baseline.mean, np.float32)
        return self.baseline.predict(histories, row_indices, items, None)["prediction"]


def _spreads(row_indices: Ints, deviations: Floats, size: int, usual: float) -> Floats:
    squares, counts = (np.bincount(row_indices, weights, size) for weights in (deviations**2, None))
    spreads: Floats = np.sqrt((squares + SPREAD_PRIOR * usual**2) / (counts + SPREAD_PRIOR))
    return spreads
