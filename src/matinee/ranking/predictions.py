"""Predicting many pairs on all cores."""

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.data.histories import Histories
from matinee.kernels import parallel
from matinee.models.base import Predictor

POOR_CHANCE = 0.35  # A chance of a like below this is a likely dislike.
HABIT = 20  # From so many entries on, a history shows how its owner usually rates.


def predict(
    predictor: Predictor, histories: Histories, row_indices: Ints, items: Ints, times: Ints | None
) -> dict[str, Floats]:
    """The predictor's columns for pairs in any order, with `prediction` held to the rating scale."""
    order = np.argsort(row_indices, kind="stable")
    starts = np.searchsorted(row_indices[order], np.arange(len(histories) + 1))

    def predict_block(block: slice) -> dict[str, Floats]:
        pairs = order[starts[block.start] : starts[block.stop]]
        local = (row_indices[pairs] - block.start).astype(np.int32)
        return predictor.predict(histories[block], local, items[pairs], None if times is None else times[pairs])

    if not len(order):
        return {"prediction": np.zeros(0)}
    parts = parallel.run(predict_block, parallel.balanced(starts + histories.indptr, 1 << 16), "Predicting")
    columns: dict[str, Floats] = {name: np.empty(len(order)) for name in parts[0]}
    for name, column in columns.items():
        column[order] = np.concatenate([part[name] for part in parts])
    if (scale := histories.feedback).is_rated and not predictor.predicts_chance:
        columns["prediction"] = columns["prediction"].clip(scale.low, scale.high)
    return columns


def would_dislike(predictor: Predictor, history: Histories, items: Ints) -> Mask:
    """Predicted below the middle of the scale, and, as some rate everything low, below their usual rating."""
    if not len(items) or not (predictor.predicts_chance or history.feedback.is_rated):
        return np.zeros(len(items), np.bool_)
    predicted = predictor.predict(history, np.zeros(len(items), np.int32), items, None)["prediction"]
    if predictor.predicts_chance:
        return predicted < POOR_CHANCE
    usual = np.median(history.strength) if len(history.items) >= HABIT else 0
    return history.feedback.strength(len(items), predicted.astype(np.float32), None, None) < min(usual, 0)
