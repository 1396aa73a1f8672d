"""Lists that respect series: a dislike carries across one, and its parts come in order, a few at a time."""

from collections.abc import Callable

import numpy as np

from matinee.arrays import Ints, Mask
from matinee.data.histories import Histories
from matinee.data.series import Series
from matinee.kernels.series import arrange
from matinee.ranking.lists import Lists

# Parts trade places within fixed runs of so many ranks, so that a list is the start of every longer one.
# Runs of 20 and 50 cost 0.6% and 2.2% of NDCG@10 in a replay of ml-latest-small.
WINDOW = 10
MOST_PARTS = 2  # Of one series in a run. It cost no NDCG@10 on a validation replay of ml-latest-small.
SPARE = 10  # Extra candidates, to stand in for the parts that must wait.


def in_series_order(
    series: Series | None, histories: Histories, n: int, rank: Callable[[int], Lists], most: int = MOST_PARTS
) -> Lists:
    """The first `n` places of the lists that `rank` gives to any depth, as `arrange` orders them."""
    if series is None:
        return rank(n)
    seen = histories.without_impressions()
    known = seen.indptr, seen.items, seen.strength, series.series_of, series.place_of, len(series)
    depth = -(-n // WINDOW) * WINDOW + SPARE
    while True:
        lists = rank(min(depth, series.n_items))
        items, scores, sources = lists.items.copy(), lists.scores.copy(), lists.sources.copy()  # Contiguous.
        items, scores, sources, is_shallow = arrange(items, scores, sources, *known, WINDOW, most, n)
        if not is_shallow or depth >= series.n_items:
            return Lists(items, scores, sources)
        depth *= 3


def next_parts(series: Series | None, history: Histories, allowed: Mask) -> tuple[Ints, Ints]:
    """What is next in each series that one person is following, most recent first, and the part that it follows.

    That is the first allowed part after the furthest one seen, if they liked some part and did not dislike that one.
    """
    pairs: dict[int, int] = {}
    if series is not None:
        history = history.without_impressions()
        belongs, places = series.series_of[history.items], series.place_of[history.items]
        followed = set(belongs[history.liked].tolist()) - {-1}
        for one in (one for one in dict.fromkeys(belongs[::-1].tolist()) if one in followed):
            furthest = np.where(belongs == one, places, -1).argmax()
            later = series.parts[places[furthest] + 1 : series.indptr[one + 1]]
            if not history.disliked[furthest] and allowed[later].any():
                pairs[later[allowed[later]][0]] = history.items[furthest]
    return np.array(list(pairs), np.int32), np.array(list(pairs.values()), np.int32)
