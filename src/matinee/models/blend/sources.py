"""The shapes in which a weighted history spreads over the catalog. Each may cover only the first items."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.data.catalog import Catalog
from matinee.data.dataset import Dataset
from matinee.data.features import Features
from matinee.data.histories import Histories
from matinee.kernels.blending import add_peer_votes, add_products
from matinee.kernels.products import add_dense, add_sparse
from matinee.kernels.sparse import Sparse
from matinee.models.linear.graph_filter import GraphFilter, GraphScorer
from matinee.stored import Stored

if TYPE_CHECKING:
    from scipy.sparse import csr_array

PEERS = 150
RARITY, PEER_DISCOUNT = 0.35, 0.2  # An item's count to minus these powers weighs it as evidence, and as a result.


class Source(Protocol):
    def add_to(self, table: Floats, histories: Histories, profile: Floats) -> None:
        """Add to each row of `table` what its history's entries, weighted by `profile`, say of every item."""

    def between(self, sources: Ints, targets: Ints) -> Floats:
        """What an entry of weight 1 for each source (a row) adds to each target (a column)."""


@dataclass(frozen=True, eq=False)
class Links(Stored, tag="links"):
    """An entry lifts the few items in its row, which are listed best first."""

    table: "csr_array"

    def add_to(self, table: Floats, histories: Histories, profile: Floats) -> None:
        add_sparse(table, histories.indptr, histories.items, profile, *Sparse.of(self.table))

    def between(self, sources: Ints, targets: Ints) -> Floats:
        return _within(self.table.shape, lambda rows, columns: self.table[rows][:, columns].toarray(), sources, targets)


@dataclass(frozen=True, eq=False)
class Vectors(Stored, tag="vectors"):
    """An entry lifts an item by the product of their `points`, after each is scaled by the `lift` of the item over
    that of the entry.
    """

    points: Floats
    lift: Floats | None = None

    @cached_property
    def _axes(self) -> Floats:
        return np.ascontiguousarray(self.points.T if self.lift is None else self.points.T * self.lift)

    def add_to(self, table: Floats, histories: Histories, profile: Floats) -> None:
        add_products(table, self._tastes(histories, profile), self._axes)

    def at(self, candidates: Ints, histories: Histories, profile: Floats) -> Floats:
        """What `add_to` would add to each history's row of `candidates`."""
        products = self.points.take(candidates, axis=0, mode="clip") @ self._tastes(histories, profile)[:, :, None]
        lift = 1 if self.lift is None else self.lift.take(candidates, mode="clip")
        return np.where(candidates < len(self.points), products[..., 0] * lift, np.float32(0))

    def _tastes(self, histories: Histories, profile: Floats) -> Floats:
        if self.lift is not None:
            profile = profile / self.lift.take(histories.items, mode="clip")
        tastes = np.zeros((len(histories), self.points.shape[1]), np.float32)
        add_dense(tastes, histories.indptr, histories.items, profile, self.points)
        return tastes

    def between(self, sources: Ints, targets: Ints) -> Floats:
        left, right = (
            self.points.take(items, axis=0, mode="clip") * (items < len(self.points))[:, None]
            for items in (sources, targets)
        )
        if self.lift is None:
            return left @ right.T
        return left @ right.T * self.lift.take(targets, mode="clip") / self.lift.take(sources, mode="clip")[:, None]

    def is_sound(self) -> bool:
        return self.points.ndim == 2 and (self.lift is None or self.lift.shape == (len(self.points),))


@dataclass(frozen=True, eq=False)
class Filtered(Stored, tag="filtered"):
    """The weights of `GraphFilter`, times `scale`."""

    graph: GraphScorer
    scale: float

    @classmethod
    def fit(cls, histories: Histories) -> "Filtered":
        graph = GraphFilter().fit(Dataset(Catalog.of([]), Catalog.of([]), histories))
        assert graph.local.sparse is not None
        strongest = leading_links(graph.local.sparse, 1).data  # Scaled to about the size of a cosine.
        return cls(graph, float(0.2 / strongest.mean()) if len(strongest) else 1.0)

    @property
    def size(self) -> int:
        return len(self.graph.smooth.basis)

    def add_to(self, table: Floats, histories: Histories, profile: Floats) -> None:
        known = histories.items < self.size
        self.graph.add_to(table, histories.where(known), profile[known] * np.float32(self.scale))

    def between(self, sources: Ints, targets: Ints) -> Floats:
        return _within((self.size, self.size), self.graph.between, sources, targets) * self.scale


@dataclass(frozen=True, eq=False)
class Matches:
    """An entry lifts the items that share its sparse features."""

    features: Features

    def add_to(self, table: Floats, histories: Histories, profile: Floats) -> None:
        self.features.add_matches(table, histories, profile)

    def between(self, sources: Ints, targets: Ints) -> Floats:
        return self.features.between(sources, targets)


@dataclass(frozen=True, eq=False)
class Peers(Stored, tag="peers"):
    """The users who share the most with a history vote for what they chose. Only the profile's sum counts."""

    chosen: Histories
    fans: Histories  # The same turned over: a row an item, whose entries are users.

    @classmethod
    def fit(cls, histories: Histories) -> "Peers":
        starts, users, _ = histories.sparse().transposed(histories.n_items)
        chosen = Histories(histories.indptr, histories.items, histories.n_items, histories.feedback)
        return cls(chosen, Histories(starts, users, len(histories), histories.feedback))

    @cached_property
    def _scales(self) -> tuple[Floats, Floats, Floats]:
        counts = np.maximum(self.fans.lengths, 1).astype(np.float32)
        masses = self.chosen.matrix(np.ones(len(self.chosen.items), np.bool_)) @ counts**-RARITY
        return counts**-RARITY, masses, (counts / counts.max()) ** -PEER_DISCOUNT

    def add_to(self, table: Floats, histories: Histories, profile: Floats) -> None:
        asked, fans, chosen = ((rows.indptr, rows.items) for rows in (histories, self.fans, self.chosen))
        add_peer_votes(table, asked, profile, fans, chosen, *self._scales, PEERS)

    def between(self, sources: Ints, targets: Ints) -> Floats:
        """Peers are found by the history as a whole, so no one entry takes the credit."""
        return np.zeros((len(sources), len(targets)), np.float32)

    def is_sound(self) -> bool:
        return len(self.fans) == self.chosen.n_items and len(self.chosen) == self.fans.n_items


def leading_links(table: "csr_array", most: int) -> "csr_array":
    """The first entries of each row, in their order."""
    from scipy.sparse import csr_array

    lengths = np.minimum(np.diff(table.indptr), most)
    starts = np.append(0, lengths.cumsum()).astype(np.int32)
    kept = np.arange(starts[-1], dtype=np.int32) + (table.indptr - starts)[:-1].repeat(lengths)
    return csr_array((table.data[kept], table.indices[kept], starts), table.shape)


def _within(shape: tuple[int, int], between: Callable[[Ints, Ints], Floats], sources: Ints, targets: Ints) -> Floats:
    """`between`, with zeros for the sources and targets past a table of that shape."""
    rows, columns = sources < shape[0], targets < shape[1]
    table = np.zeros((len(sources), len(targets)), np.float32)
    table[np.ix_(rows, columns)] = between(sources[rows], targets[columns])
    return table
