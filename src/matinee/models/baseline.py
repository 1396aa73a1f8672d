"""The rating predictor of models that only rank."""

from dataclasses import dataclass

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.data.histories import Histories
from matinee.kernels import parallel
from matinee.models.base import Predictor

# A bias is a mean of residuals, shrunk as if there were this many more of zero (Koren 2010).
ITEM_SHRINK, USER_SHRINK = 5.0, 5.0


@dataclass(frozen=True, eq=False)
class Baseline(Predictor):
    """The mean rating, plus the item's bias, plus the bias of the history."""

    mean: float
    item_bias: Floats

    @classmethod
    def fit(cls, histories: Histories, sweeps: int = 2) -> "Baseline":
        def residuals(chunk: slice) -> Floats:
            part = histories[chunk]
            left = part.values - fitted.mean - np.repeat(fitted.user_bias(part), part.lengths) * (sweep > 0)
            rated = ~np.isnan(left)
            return np.stack([np.bincount(part.items, column, size) for column in (np.where(rated, left, 0), rated)])

        size, chunks = histories.n_items, parallel.balanced(histories.indptr, 1 << 20)
        fitted = cls(0.0, np.zeros(size, np.float32))
        for sweep in range(sweeps):  # noqa: B007  `residuals` reads it.
            totals, counts = sum(parallel.stream(residuals, chunks), np.zeros((2, size)))
            shift = totals.sum() / max(counts.sum(), 1)
            item_bias = (totals - shift * counts) / (counts + ITEM_SHRINK)
            fitted = cls(float(fitted.mean + shift), item_bias.astype(np.float32))
        return fitted

    def user_bias(self, histories: Histories) -> Floats:
        left = histories.values - self.mean - self.item_bias[histories.items]
        rated = ~np.isnan(left)
        owners = histories.owners[rated]
        totals, counts = (np.bincount(owners, weights, len(histories)) for weights in (left[rated], None))
        return (totals / (counts + USER_SHRINK)).astype(np.float32)

    def predict(self, histories: Histories, owners: Ints, items: Ints, times: Ints | None) -> dict[str, Floats]:
        item_bias = np.where(items >= 0, self.item_bias[items], 0)
        return {"prediction": self.mean + item_bias + self.user_bias(histories)[owners]}
