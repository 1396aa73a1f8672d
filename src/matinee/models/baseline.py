"""The rating predictor of models that only rank."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.data.histories import Histories
from matinee.kernels.biases import item_sums, user_biases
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
            totals, counts = total(partial(fitted._residuals, has_user_bias)).T
            shift = totals.sum() / max(counts.sum(), 1)
            item_bias = (totals - shift * counts) / (counts + ITEM_SHRINK)
            fitted = cls(float(fitted.mean + shift), item_bias.astype(np.float32))
        return fitted

    def _residuals(self, has_user_bias: bool, histories: Histories) -> Floats:
        """Shape (items, 2): the sum of what the mean and the users' biases leave of its ratings, and their number."""
        offsets = self.mean + (self.user_bias(histories) if has_user_bias else np.zeros(len(histories), np.float32))
        return item_sums(*histories.sparse(histories.values), offsets, histories.n_items)

    def user_bias(self, histories: Histories) -> Floats:
        return user_biases(*histories.sparse(histories.values), self.mean, self._covering(histories), USER_SHRINK)

    def predict(self, histories: Histories, row_indices: Ints, items: Ints, times: Ints | None) -> dict[str, Floats]:
        item_bias = np.where(items >= 0, self._covering(histories)[items], 0)
        return {"prediction": self.mean + item_bias + self.user_bias(histories)[row_indices]}

    def _covering(self, histories: Histories) -> Floats:
        """`item_bias`, with a 0 for each item added since the fit. Kernels check no bounds."""
        added = histories.n_items - len(self.item_bias)
        return np.pad(self.item_bias, (0, added)) if added > 0 else self.item_bias
