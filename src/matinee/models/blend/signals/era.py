"""An item's age, and whether a history is of the same years. It needs a catalog with years."""

from collections.abc import Iterator

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.data.features import Features
from matinee.models.blend.past import centered
from matinee.models.blend.sources import Part, Vectors

# Periods are bumps along log(years old + YOUTH), so they widen with age: three years apart now, twenty a century ago.
PERIODS, YOUTH = 12, 5


def fit(features: Features, years: Floats | None, popularity: Ints) -> Iterator[Part]:
    if years is None:
        return
    is_dated, rated = np.isfinite(years), years[: len(popularity)]
    rated = rated[np.isfinite(rated)] if is_dated[: len(rated)].any() else np.zeros(1)
    ages = np.clip(np.quantile(rated, 0.995) - np.where(is_dated, years, np.median(rated)), 0, 200)
    logs = centered(np.log1p(ages), popularity)
    yield Part("years old", logs, {"prior": -0.2})
    yield Part("years old²", logs**2, {"prior": 0.0})
    yield Part("era match", Vectors(logs[:, None]), {"average": 0.3, "lately": 0.1}, taste=0.3)
    places = np.log1p(ages / YOUTH) / np.log1p(120 / YOUTH) * (PERIODS - 1)
    bumps = np.exp(-np.minimum(np.square(np.minimum(places, PERIODS - 1)[:, None] - np.arange(PERIODS)), 30))
    bumps *= is_dated[:, None] / np.linalg.norm(bumps, axis=1, keepdims=True)
    yield Part("same period", Vectors(bumps.astype(np.float32)), {}, taste=1.0)
