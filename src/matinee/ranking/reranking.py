"""Trading a little accuracy for lists that are less obvious or less alike.

Candidates come as one row a list, with items of -1 and scores of -inf where a row runs short.
"""

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.data.dataset import Dataset
from matinee.kernels.membership import look_up
from matinee.models.base import Scorer

# The share of a dial's term when it is turned up fully, so that relevance always has a say.
MOST_NOVELTY, MOST_DIVERSITY = 0.5, 0.75
LOOKALIKES = 300
# By place among an item's neighbors, which means the same for every model.
LIKENESS = 1 - np.log1p(np.arange(LOOKALIKES, dtype=np.float32) / 3) / np.log1p(LOOKALIKES / 3, dtype=np.float32)


class Lookalikes:
    """How like an item another is, from 1 for its closest neighbor down to 0. Neighbors are found once and kept."""

    def __init__(self, scorer: Scorer, data: Dataset) -> None:
        self.scorer, self.data = scorer, data
        self.found: dict[int, Ints] = {}

    def likeness(self, items: Ints, candidates: Ints) -> Floats:
        """That of each row of `candidates` to the row's item."""
        size, asked = len(self.data.items), items.tolist()
        if new := [item for item in set(asked) if item not in self.found]:
            top = self.scorer.neighbors(
                np.array(new, np.int32), min(LOOKALIKES, size), np.ones(size, np.bool_), self.data
            )
            self.found.update(zip(new, top.items, strict=True))
        return look_up(np.stack([self.found[item] for item in asked]), LIKENESS, candidates, size)


def _from_0_to_1(values: Floats, is_listed: Mask) -> Floats:
    low = values.min(axis=1, where=is_listed, initial=np.inf, keepdims=True)
    span = values.max(axis=1, where=is_listed, initial=-np.inf, keepdims=True) - low
    above: Floats = np.subtract(values, low, where=is_listed, out=np.zeros(values.shape))
    return above / np.where(span > 0, span, 1)


def with_novelty(items: Ints, scores: Floats, popularity: Floats, novelty: float) -> Floats:
    """Mix the candidates' scores with how little known they are."""
    share, is_listed = MOST_NOVELTY * novelty, items >= 0
    relevance, obscurity = (_from_0_to_1(values, is_listed) for values in (scores, -np.log1p(popularity[items])))
    return np.where(is_listed, (1 - share) * relevance + share * obscurity, -np.inf)


def diversified(items: Ints, merit: Floats, lookalikes: Lookalikes, diversity: float, n: int) -> tuple[Ints, Floats]:
    """Pick `n` of each row by maximal marginal relevance (Carbonell and Goldstein 1998): their places, and values.

    A candidate's value is its merit less its greatest likeness to any pick so far.
    """
    share, rows = MOST_DIVERSITY * diversity, np.arange(len(items))
    places, values = np.empty((len(items), n), np.int64), np.empty((len(items), n), np.float32)
    left, redundancy = (1 - share) * merit, np.zeros(merit.shape, np.float32)
    for rank in range(n):
        value = left + share * (1 - redundancy)
        places[:, rank] = picks = value.argmax(axis=1)
        values[:, rank], left[rows, picks] = value[rows, picks], -np.inf
        if share and rank < n - 1:
            np.maximum(redundancy, lookalikes.likeness(np.maximum(items[rows, picks], 0), items), out=redundancy)
    return places, values
