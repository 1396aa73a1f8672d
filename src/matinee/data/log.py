"""A log as it was read: one row for each thing that someone did, before repeats are merged."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.data.catalog import Catalog
from matinee.data.feedback import Feedback
from matinee.data.histories import COLUMNS, Histories
from matinee.kernels import merging, parallel


@dataclass(frozen=True, eq=False)
class Log:
    """Rows in file order. `user` and `item` are positions in the two catalogs, which may list more than the rows name.

    The other columns are as in `Histories`. A row without an amount has 0, and one without a rating NaN.
    """

    users: Catalog
    items: Catalog
    user: Ints
    item: Ints
    feedback: Feedback
    ratings: Floats | None = None
    amounts: Floats | None = None
    seen: Mask | None = None
    times: Ints | None = None
    min_item_ratings: int = 0
    min_user_ratings: int = 0
    names: Ints | None = None
    baskets: Ints | None = None

    def __len__(self) -> int:
        return len(self.user)

    def columns(self) -> dict[str, Any]:
        return {name: column for name in list(COLUMNS)[1:] if (column := getattr(self, name)) is not None}

    def select(self, rows: Mask | Ints) -> "Log":
        """Some of the rows, with the same catalogs."""
        columns = {name: column[rows] for name, column in self.columns().items()}
        return replace(self, user=self.user[rows], item=self.item[rows], **columns)

    def histories(self, user_order: Ints | None = None) -> Histories:
        """One history for each user, in catalog order or `user_order`."""
        events = self.timelines(user_order)
        chunks = parallel.balanced(events.indptr, max(1 << 16, len(self.items)))

        def has_repeats(chunk: slice) -> bool:
            return merging.has_repeats(events.indptr[chunk.start : chunk.stop + 1], events.items, events.n_items)

        if not any(parallel.run(has_repeats, chunks)):
            return events
        unnamed = replace(events, names=None, baskets=None)
        return replace(_joined(lambda chunk: unnamed[chunk].merged(), chunks, unnamed), events=events)

    def timelines(self, user_order: Ints | None = None) -> Histories:
        """Each user's rows, unmerged: by time, then by a hash of the two ids, then in file order."""
        starts, grouped = merging.group(self.user, len(self.users))
        order = np.arange(len(self.users)) if user_order is None else user_order.astype(np.int64, copy=False)
        indptr = np.concatenate([[0], np.cumsum(np.diff(starts)[order])])
        source = {"items": self.item, **self.columns()}
        source = {name: column.astype(COLUMNS[name], copy=False) for name, column in source.items()}
        user_hashes, item_hashes = self.users.hashes[order], self.items.hashes
        ordered: dict[str, Any] = {name: np.empty(indptr[-1], COLUMNS[name]) for name in source}

        def fill(chunk: slice) -> None:
            rows, runs = merging.take_runs(starts, grouped, order[chunk]), indptr[chunk.start : chunk.stop + 1]

            def taken(name: str) -> Any:
                return merging.take(source[name], rows, ordered[name][runs[0] : runs[-1]])

            times = taken("times") if "times" in source else np.zeros(0, np.int64)
            keys = merging.pair_keys(runs - runs[0], taken("items"), times, user_hashes[chunk], item_hashes)
            merging.sort_runs(runs - runs[0], keys, rows)
            for name in source:
                taken(name)

        parallel.run(fill, parallel.balanced(indptr, 1 << 16))
        return Histories(indptr, n_items=len(self.items), feedback=self.feedback, **ordered)


def _joined(merge: Callable[[slice], Histories], chunks: list[slice], events: Histories) -> Histories:
    """The pairs of each chunk of `events`, end to end."""
    # There is room for every event, but the pages that repeats leave unwritten cost nothing.
    pairs = {name: np.empty_like(column) for name, column in events.columns().items()}
    indptr, size = np.zeros_like(events.indptr), 0
    for chunk, part in zip(chunks, parallel.stream(merge, chunks), strict=True):
        indptr[chunk.start + 1 : chunk.stop + 1] = size + part.indptr[1:]
        for name, column in part.columns().items():
            pairs[name][size : size + len(column)] = column
        size += len(part.items)
    columns: dict[str, Any] = {name: column[:size] for name, column in pairs.items()}
    return replace(events, indptr=indptr, **columns)
