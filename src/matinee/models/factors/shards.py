"""The entries of a run of users, laid out for training factors."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from matinee.arrays import Floats
from matinee.data.histories import Histories
from matinee.kernels import parallel
from matinee.kernels.sparse import Sparse
from matinee.kernels.vectors import padded

SHARD_ENTRIES = 1 << 21  # Few enough for a shard's vectors to stay in cache while the items read them.
CHUNK_ENTRIES, ITEM_BLOCK = 1 << 17, 2048  # The entries, or the items, that one thread takes at once.
ROW_COST = 8  # A row costs about as much as this many entries.


def chunks(entries: Sparse) -> list[slice]:
    return entries.runs(ROW_COST, CHUNK_ENTRIES)


class Shard(NamedTuple):
    """Some users' entries, both ways round, and those users' vectors. Sums for the items add up over shards."""

    by_user: Sparse
    by_item: Sparse
    vectors: Floats

    @classmethod
    def of(cls, histories: Histories, weights: Floats, n_items: int, factors: int) -> Self:
        """`n_items` may leave out the unrated items that end the catalog."""
        by_user = histories.sparse(weights)
        return cls(by_user, by_user.transposed(n_items), padded(len(histories), factors))

    def update_users(self, update: Callable[[Floats, Sparse], None]) -> Floats:
        """Run `update` on all cores over runs of the vectors and their entries. Returns their new Gram matrix."""

        def run(chunk: slice) -> Floats:
            update(vectors := self.vectors[chunk], self.by_user.rows(chunk))
            return vectors.T @ vectors

        return sum(parallel.stream(run, chunks(self.by_user)), np.zeros((self.vectors.shape[1],) * 2))

    def add_to_items(self, kernel: Callable[..., None], *tables: Floats) -> None:
        """Run `kernel(*tables, *entries, vectors)` on all cores over runs of items. Tables have one row an item."""

        def run(chunk: slice) -> None:
            kernel(*(table[chunk] for table in tables), *self.by_item.rows(chunk), self.vectors)

        parallel.run(run, chunks(self.by_item))


def shards(histories: Histories, weigh: Callable[[Histories], Floats], n_items: int, factors: int) -> list[Shard]:
    """Cut the users into shards, each large enough to be worth a pass over the items."""

    def build(users: slice) -> Shard:
        part = histories[users]
        weights = np.empty(len(part.items), np.float32)
        for run in parallel.balanced(part.indptr, CHUNK_ENTRIES):  # So that the temporaries stay in cache.
            weights[part.indptr[run.start] : part.indptr[run.stop]] = weigh(part[run])
        return Shard.of(part, weights, n_items, factors)

    return parallel.run(build, parallel.balanced(histories.indptr, max(SHARD_ENTRIES, ROW_COST * n_items)))
