"""How alike two items are, by their fans and by the catalog at once.

With `taste` the link between them, `match` the share of the first's description that the second has, and `fame` the
second's standing from 0 to 1:  likeness = fame · (taste · (BASE + match²) + ALONE · match²) / (1 + BASE + ALONE).
"""

from typing import Any

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.kernels.jit import inline, kernel
from matinee.kernels.sparse import Sparse
from matinee.kernels.top import finish, offer

BASE = np.float32(0.9)  # What shared fans count for between items that have nothing else in common.
ALONE = np.float32(0.15)  # What a full match counts for between items that share no fans.
WHOLE = 1 + BASE + ALONE


@inline
def _describe(wanted: Floats, item: int, features: Sparse, emphasis: Floats) -> bool:
    """Spread an item's features over `wanted`, scaled so that it matches itself by 1. False if it has none."""
    starts, owned, values = features
    own = np.float32(0)
    for at in range(starts[item], starts[item + 1]):
        own += emphasis[owned[at]] * values[at] * values[at]
    for at in range(starts[item], starts[item + 1]):
        wanted[owned[at]] = emphasis[owned[at]] * values[at] / own if own > 0 else 0
    return bool(own > 0)


@inline
def _likeness(wanted: Floats, other: int, taste: np.float32, features: Sparse, fame: Floats) -> Any:
    starts, owned, values = features
    match = np.float32(0)
    for at in range(np.uint64(starts[other]), np.uint64(starts[other + 1])):
        match += wanted[np.uint32(owned[at])] * values[at]
    match = min(max(match, np.float32(0)), np.float32(1)) ** 2
    value = fame[other] * (taste * (BASE + match) + ALONE * match) / WHOLE
    return value if value > 0 else np.float32(-np.inf)


@kernel
def most_alike(
    items: Ints, scores: Floats, allowed: Mask,
    queries: Ints, links: Sparse, features: Sparse, emphasis: Floats, fame: Floats,
) -> None:  # fmt: skip
    """Each query's likest items. `links` may cover only the first items, and `fame` never rises along the catalog."""
    (firsts, linked, tastes), wanted = links, np.zeros(len(emphasis), np.float32)
    tried_by = np.full(len(fame), -1, np.int32)
    for row, item in enumerate(queries):
        best_items, best_scores, tried_by[item] = items[row], scores[row], row
        is_described = _describe(wanted, item, features, emphasis)
        if item < len(firsts) - 1:
            for at in range(firsts[item], firsts[item + 1]):
                tried_by[linked[at]] = row
                if allowed[linked[at]]:
                    offer(
                        best_items, best_scores, linked[at], _likeness(wanted, linked[at], tastes[at], features, fame)
                    )
        for other in range(len(fame) if is_described else 0):
            if fame[other] * ALONE / WHOLE < best_scores[0]:
                break
            if allowed[other] and tried_by[other] != row:
                value = _likeness(wanted, other, np.float32(0), features, fame)
                if value >= best_scores[0]:
                    offer(best_items, best_scores, np.int32(other), value)
        finish(best_items, best_scores)
        for at in range(features[0][item], features[0][item + 1]):
            wanted[features[1][at]] = 0
