"""What people thought of an item. It needs a log that tells a like from a mere entry."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from matinee.arrays import Floats
from matinee.data.histories import Histories
from matinee.models.blend.past import Past, centered
from matinee.models.blend.sources import Part

SHRINK = 5  # As if this many more people had found the item ordinary.


def fit(past: Past) -> Iterator[Part]:
    if past.histories.feedback.kind == "pairs":
        return

    def sums(part: Histories) -> Floats:
        rows, strength, trust = part.row_indices, part.strength, past.trust[part.rows].repeat(part.lengths)
        usual = np.bincount(rows, strength, len(part)) / np.maximum(part.lengths, 1)
        columns = (1, part.liked, strength - usual[rows])
        return np.stack([np.bincount(part.items, trust * column, part.n_items) for column in columns])

    entries, likes, praise = replace(past.histories, rows=np.arange(len(past.histories))).total(sums)
    share = (likes + SHRINK * likes.sum() / entries.sum()) / (entries + SHRINK)
    yield Part("rating", centered(praise / (entries + SHRINK), past.counts), {"prior": 1.5}, taste=0.8)
    yield Part("share of likes", centered(np.log(share + 0.01), past.counts), {"prior": 1.0})
