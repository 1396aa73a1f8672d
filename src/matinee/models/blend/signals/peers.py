"""User-based collaborative filtering: the users who share the most with a history vote for what they chose."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from matinee.arrays import Floats
from matinee.data.histories import Histories
from matinee.kernels.blending import add_peer_votes
from matinee.kernels.sparse import Sparse
from matinee.models.blend.past import Past
from matinee.models.blend.sources import Part, Source

PEERS = 150
RARITY, DISCOUNT = 0.35, 0.2  # An item's count to minus these powers weighs it as evidence, and as a result.
SPARSE = 16  # The mean length of a history.
MOST_ENTRIES = 15_000_000  # The longest log that a model keeps a searchable copy of.
MOST_WORK = 150_000  # The most users that the items of an average history may have, for the search to be quick.


def fit(past: Past) -> Iterator[Part]:
    """With times, peers add nothing unless histories are short, and they would be most of the cost of a list."""
    counts = past.shape.counts
    if past.shape.is_timed and counts.sum() > SPARSE * past.shape.users:
        return
    if counts.sum() <= MOST_ENTRIES and np.square(counts, dtype=np.float64).sum() <= MOST_WORK * past.shape.users:
        yield Part("peers", Peers.of(past.chosen), {"average": 2.0})


@dataclass(frozen=True, eq=False)
class Peers(Source, tag="peers"):
    """Of a profile, only its items and its sum count."""

    chosen: Histories
    item_users: Histories  # `chosen` transposed: a row an item, whose entries are users.

    @classmethod
    def of(cls, chosen: Histories) -> "Peers":
        starts, users, _ = chosen.sparse().transposed(chosen.n_items)
        return cls(chosen, Histories(starts, users, len(chosen), chosen.feedback))

    @property
    def size(self) -> int:
        return len(self.item_users)

    @cached_property
    def _scales(self) -> tuple[Floats, Floats, Floats]:
        counts = np.maximum(self.item_users.lengths, 1).astype(np.float32)
        masses = self.chosen.matrix(np.ones(len(self.chosen.items), np.bool_)) @ counts**-RARITY
        return counts**-RARITY, masses, (counts / counts.max()) ** -DISCOUNT

    def add_to(self, table: Floats, profiles: Sparse) -> None:
        item_users, chosen = ((rows.indptr, rows.items) for rows in (self.item_users, self.chosen))
        add_peer_votes(table, profiles[:2], profiles.values, item_users, chosen, *self._scales, PEERS)

    def is_sound(self) -> bool:
        return self.size == self.chosen.n_items and len(self.chosen) == self.item_users.n_items
