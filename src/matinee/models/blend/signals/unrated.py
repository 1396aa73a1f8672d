"""The more unrated items a catalog has, the more of them match any history by chance, so each must match better."""

from collections.abc import Iterator

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.data.features import Features
from matinee.models.blend.sources import Part


def fit(features: Features, years: Floats | None, popularity: Ints) -> Iterator[Part]:
    """Scores are about log odds, so this keeps the unrated items' total odds from growing with their number."""
    crowding = np.zeros(features.matrix.shape[0], np.float32)
    crowding[len(popularity) :] = -np.log(len(crowding) / len(popularity))
    yield Part("unrated", crowding, {"prior": 1.0}, taste=1.0)  # Replay lists no such item, so the weight stays.
