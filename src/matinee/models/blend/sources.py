"""The shapes in which a weighted history spreads over the catalog. Each may cover only the first items."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.data.features import Features
from matinee.kernels import candidates as at
from matinee.kernels import credits
from matinee.kernels.blending import add_gathered, add_products
from matinee.kernels.factorizing import factorize
from matinee.kernels.matching import add_matches
from matinee.kernels.products import add_dense, add_sparse
from matinee.kernels.sparse import NO_VALUES, Sparse
from matinee.stored import Stored

if TYPE_CHECKING:
    from scipy.sparse import csr_array

RANKED, HALVING = 30, 5  # How many links `by_rank` keeps, and after how many their weight has halved.
WIDE, FEW_POINTS = 8, 0.3  # Looking a product up pays from so many dimensions, up to so many points an item.


class Source(Stored, ABC):
    """Item-to-item weights. `profiles` has a row a history, with a float32 weight for each of its items."""

    @property
    @abstractmethod
    def size(self) -> int:
        """How many items it writes to."""

    @abstractmethod
    def add_to(self, table: Floats, profiles: Sparse) -> None:
        """`table += profiles @ weights`, for a table of shape (histories, items)."""

    def at(self, profiles: Sparse, candidates: Ints) -> Floats:
        """What `add_to` would add at `candidates`, of shape (histories, candidates)."""
        table = np.zeros((len(candidates), self.size + 1), np.float32)
        self.add_to(table, profiles)
        return np.take_along_axis(table, np.minimum(candidates, self.size), axis=1)

    def between(self, indptr: Ints, items: Ints, lists: Ints) -> Floats | None:
        """Shape (entries, places): what an entry of weight 1 adds to its list. None if only a whole history counts."""
        return None


class Part(NamedTuple):
    """What a signal yields: a source or a prior, and its weights before any learning.

    A prior is an array of shape (items,) that speaks for an item whoever asks, and its one view is "prior".
    """

    name: str
    value: Source | Floats
    views: dict[str, float]  # For what comes next, by the view of the history; see `views`.
    taste: float = 0.0  # For what belongs with a few items.
    is_column: bool = False  # Of the catalog, which may hold anything, so the log has a say in its taste weight.


def alone(items: Ints) -> Sparse:
    """A profile for each item, of that item alone."""
    return Sparse(np.arange(len(items) + 1), items.astype(np.int32), np.ones(len(items), np.float32))


def _or_empty(scales: Floats | None) -> Floats:
    return NO_VALUES if scales is None else scales


def _scaled(profiles: Sparse, scales: Floats | None) -> Sparse:
    if scales is None:
        return profiles
    return Sparse(profiles.indptr, profiles.columns, profiles.values * scales.take(profiles.columns, mode="clip"))


@dataclass(frozen=True, eq=False)
class Dense(Source, tag="dense-weights"):
    """Weights between all pairs of the most popular items: each row of `table` times its scale."""

    table: np.ndarray
    scales: Floats | None = None

    @classmethod
    def packed(cls, weights: Floats) -> "Dense":
        """A byte a weight: a quarter of the file, and of the memory that a list reads. This overwrites `weights`."""
        scales = np.maximum(np.maximum(weights.max(axis=1), -weights.min(axis=1)), 1e-30) / np.float32(127)
        weights /= scales[:, None]
        return cls(np.rint(weights, out=weights).astype(np.int8), scales)

    @property
    def size(self) -> int:
        return len(self.table)

    def add_to(self, table: Floats, profiles: Sparse) -> None:
        add_dense(table, *_scaled(profiles, self.scales), self.table)

    def at(self, profiles: Sparse, candidates: Ints) -> Floats:
        return at.dense_at(_scaled(profiles, self.scales), candidates, self.table)

    def between(self, indptr: Ints, items: Ints, lists: Ints) -> Floats:
        return credits.dense_between(self.table, _or_empty(self.scales), indptr, items, lists)

    def is_sound(self) -> bool:
        return self.table.shape == (self.size, self.size)


@dataclass(frozen=True, eq=False)
class Links(Source, tag="links"):
    """An entry lifts the few items in its row of `table`, which are listed best first, times the row's scale."""

    table: "csr_array"
    scales: Floats | None = None

    @classmethod
    def packed(cls, table: "csr_array", most: Ints | int) -> "Links":
        """The `most` first links of each row, at a byte a weight."""
        links = leading_links(table, most)
        lengths, scales = np.diff(links.indptr), np.ones(links.shape[0], np.float32)
        scales[lengths > 0] = links.data[links.indptr[:-1][lengths > 0]] / 255
        links.data = np.rint(links.data / scales.repeat(lengths)).astype(np.uint8)
        return cls(links, scales)

    @property
    def size(self) -> int:
        return int(self.table.shape[1])

    @cached_property
    def by_rank(self) -> "csr_array":
        """The first links of each row, with a weight of 1 for the first and less for each further one."""
        links = leading_links(self.table, RANKED)
        ranks = np.arange(links.nnz, dtype=np.int32) - links.indptr[:-1].repeat(np.diff(links.indptr))
        links.data = (1 / (1 + np.arange(RANKED) / HALVING)).astype(np.float32)[ranks]
        return links

    @cached_property
    def _links(self) -> Sparse:
        return Sparse(self.table.indptr, self.table.indices, self.table.data)

    def add_to(self, table: Floats, profiles: Sparse) -> None:
        add_sparse(table, *_scaled(profiles, self.scales), *self._links)

    def at(self, profiles: Sparse, candidates: Ints) -> Floats:
        return at.links_at(_scaled(profiles, self.scales), candidates, self._links, self.size)

    def between(self, indptr: Ints, items: Ints, lists: Ints) -> Floats:
        return credits.links_between(self._links, _or_empty(self.scales), self.size, indptr, items, lists)


@dataclass(frozen=True, eq=False)
class Vectors(Source, tag="vectors"):
    """The product of two items' `points`, shape (items, dimensions), times the target's `lift` over the source's."""

    points: Floats
    lift: Floats | None = None

    @property
    def size(self) -> int:
        return len(self.points)

    @cached_property
    def _axes(self) -> tuple[Floats, Ints | None]:
        """Shape (dimensions, items). Where items share few points, as by genres, only those, and each item's."""
        points, codes = self.points if self.lift is None else self.points * self.lift[:, None], None
        if self.lift is None and points.shape[1] >= WIDE:
            probes = np.einsum("if,f->i", points, np.sqrt(np.arange(points.shape[1]) + np.pi))
            found, firsts = factorize([probes.view(np.uint64)], len(points))
            if len(firsts) < FEW_POINTS * len(points) and np.array_equal(points[firsts][found], points):
                points, codes = points[firsts], found
        return np.ascontiguousarray(points.T), codes

    @cached_property
    def _drop(self) -> Floats | None:
        return None if self.lift is None else 1 / self.lift

    def add_to(self, table: Floats, profiles: Sparse) -> None:
        axes, codes = self._axes
        sums = table if codes is None else np.zeros((len(table), axes.shape[1]), np.float32)
        add_products(sums, self._user_vectors(profiles), axes)
        if codes is not None:
            add_gathered(table, sums, codes)

    def at(self, profiles: Sparse, candidates: Ints) -> Floats:
        products = at.vectors_at(self._user_vectors(profiles), candidates, self.points)
        return products if self.lift is None else products * self.lift.take(candidates, mode="clip")

    def between(self, indptr: Ints, items: Ints, lists: Ints) -> Floats:
        return credits.vectors_between(self.points, _or_empty(self.lift), indptr, items, lists)

    def _user_vectors(self, profiles: Sparse) -> Floats:
        vectors = np.zeros((len(profiles.indptr) - 1, self.points.shape[1]), np.float32)
        add_dense(vectors, *_scaled(profiles, self._drop), self.points)
        return vectors

    def is_sound(self) -> bool:
        return self.points.ndim == 2 and (self.lift is None or self.lift.shape == (len(self.points),))


@dataclass(frozen=True, eq=False)
class Matches(Source, tag="matches"):
    """An entry lifts the items that share its sparse features."""

    features: Features

    @property
    def size(self) -> int:
        return int(self.features.matrix.shape[0])

    @cached_property
    def _arrays(self) -> tuple[Sparse, Sparse]:
        return Sparse.of(self.features.matrix), Sparse.of(self.features.postings)

    def add_to(self, table: Floats, profiles: Sparse) -> None:
        add_matches(table, profiles, *self._arrays)

    def at(self, profiles: Sparse, candidates: Ints) -> Floats:
        return at.matches_at(profiles, candidates, self._arrays[0], self.features.width)

    def between(self, indptr: Ints, items: Ints, lists: Ints) -> Floats:
        return credits.matches_between(self._arrays[0], self.features.width, indptr, items, lists)


def leading_links(table: "csr_array", most: Ints | int) -> "csr_array":
    """The first entries of each row, in their order."""
    from scipy.sparse import csr_array

    lengths = np.minimum(np.diff(table.indptr), most)
    starts = np.append(0, lengths.cumsum()).astype(np.int32)
    kept = np.arange(starts[-1], dtype=np.int32) + (table.indptr - starts)[:-1].repeat(lengths)
    return csr_array((table.data[kept], table.indices[kept], starts), table.shape)
