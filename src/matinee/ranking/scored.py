"""Scores that were worked out once, to be ranked in several ways."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from matinee.arrays import Floats
from matinee.data.histories import Histories
from matinee.models.base import Scorer
from matinee.ranking.ranker import Ranker


@dataclass(frozen=True, eq=False)
class Scored(Scorer, tag="scored"):
    """The same scores whoever asks."""

    scores: Floats  # Shape (items,).

    starts_cold: ClassVar[bool] = True

    def score(self, histories: Histories) -> Floats:
        return np.tile(self.scores, (len(histories), 1))


def scores_of(ranker: Ranker, scorer: Scorer, history: Histories) -> Floats:
    """Shape (items,): what one person's list is ranked by."""
    is_cold = not (scorer.starts_cold or len(history.items))
    scores: Floats = (ranker.popularity if is_cold else scorer).score(history)[0]
    return scores
