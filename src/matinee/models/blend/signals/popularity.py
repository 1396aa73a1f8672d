"""How many people chose an item, and whether a history is as well known as it."""

from collections.abc import Iterator

import numpy as np

from matinee.arrays import Floats
from matinee.data.histories import Histories
from matinee.models.blend.past import ERA_MEMORY, Past, centered
from matinee.models.blend.sources import Part, Vectors

SHRINK = 0.1  # Each user has one vote to share out. One with this share of the median history has half a vote.


def fit(past: Past) -> Iterator[Part]:
    typical = np.median(past.histories.lengths[past.histories.lengths > 0])

    def share_of_a_vote(part: Histories, entries: slice) -> Floats:
        current, rows = past.faded(ERA_MEMORY, entries), part.row_indices
        return current / (np.bincount(rows, current, len(part)) + SHRINK * typical)[rows]

    logs, votes = centered(np.log1p(past.popularity), past.counts), past.tally(share_of_a_vote)
    votes = centered(np.log1p(votes * past.counts.sum() / np.maximum(votes.sum(), 1)), past.counts)
    yield Part("popularity", logs, {"prior": 0.0}, taste=-0.35)
    yield Part("popularity²", centered(logs**2, past.counts), {"prior": 0.0}, taste=-0.18)
    yield Part("popularity among light users", votes, {"prior": 0.5})
    yield Part("popularity match", Vectors(logs[:, None]), {"average": 0.0, "lately": 0.0})
