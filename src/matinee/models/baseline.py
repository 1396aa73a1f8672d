"""The rating predictor of models that only rank."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.data.histories import Histories
from matinee.kernels.sparse import run_sums
from matinee.models.base import Predictor

# A bias is a mean of residuals, shrunk as if there were this many more of zero (Koren 2010).
ITEM_SHRINK, USER_SHRINK = 5.0, 5.0


@dataclass(frozen=True, eq=False)
class Baseline(Predictor, tag="baseline"):
    """The mean rating, plus the item's bias, plus the bias of the history."""

    mean: float
    item_bias: Floats

    @classmethod
    def fit(cls, histories: Histories) -> "Baseline":
        return cls.from_sums(histories.total, histories.n_items)

    @classmethod
    def from_sums(cls, total: Callable[[Callable[[Histories], Floats]], Floats], n_items: int) -> "Baseline":
        """`total` adds up a function of histories over all the users, wherever they are."""
        fitted = cls(0.0, np.zeros(n_items, np.float32))
        for has_user_bias in (False, True):
            totals, counts = total(partial(fitted._residuals, has_user_bias))
            shift = totals.sum() / max(counts.sum(), 1)
            item_bias = (totals - shift * counts) / (counts + ITEM_SHRINK)
            fitted = cls(float(fitted.mean + shift), item_bias.astype(np.float32))
        return fitted

    def _residuals(self, has_user_bias: bool, histories: Histories) -> Floats:
        """For each item, the sum of what the mean and the users' biases leave of its ratings, and their number."""
        left = histories.values - self.mean
        if has_user_bias:
            left -= np.repeat(self.user_bias(histories), histories.lengths)
        rated = ~np.isnan(left)
        return np.stack(
            [np.bincount(histories.items, terms, histories.n_items) for terms in (np.where(rated, left, 0), rated)]
        )

    def user_bias(self, histories: Histories) -> Floats:
        left = histories.values - self.mean - self.item_bias[histories.items]
        rated = ~np.isnan(left)
        totals, counts = (run_sums(histories.indptr, terms) for terms in (np.where(rated, left, 0), rated))
        return totals / (counts + USER_SHRINK)

    def predict(self, histories: Histories, row_indices: Ints, items: Ints, times: Ints | None) -> dict[str, Floats]:
        item_bias = np.where(items >= 0, self.item_bias[items], 0)
        return {"prediction": self.mean + item_bias + self.user_bias(histories)[row_indices]}
