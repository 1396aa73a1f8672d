"""Splitting a users-by-items matrix X into a dense corner D and a sparse rest S, to compute XᵀX.

Most of the terms of XᵀX come from active users and popular items. Users are therefore sorted by activity and cut into
groups, and each group's first items, its *head*, are taken as dense: the more active the group, the longer. Then

    XᵀX = XᵀD + SᵀS    below the diagonal.

XᵀD is summed a band of 64 columns at a time, in vector registers. That is several times quicker than scattering terms
one by one once about a tenth of the band is filled.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.kernels import parallel
from matinee.kernels.jit import inline, kernel
from matinee.kernels.pairs import count_terms
from matinee.kernels.sparse import Sparse
from matinee.kernels.vectors import LANES, add_bytes, load, padded, prefetch, store, widen, zeros

BAND, MOST_BANDS = 4 * LANES, 128
GROUP_USERS, GROUP_ENTRIES = 1024, 1 << 19  # The most in a group, so that one band of it stays in cache.
TABLE_CELLS = 1 << 23  # The most of XᵀD that one run of rows has.
LEAST_WORK = 1 << 25  # Of a run of rows.
# In processor cycles: a term of SᵀS; in one band of one group, an entry, an item and a user; and a cell of XᵀD.
TERM_COST, ENTRY_COST, ITEM_COST, USER_COST, CELL_COST = 4, 14, 60, 40, 10
RUNS = 25  # About how often each band is laid out, once for each run of rows.


class Group(NamedTuple):
    size: int
    head: int
    by_item: Sparse  # All the entries of the group, whose users are numbered from 0.


class Split(NamedTuple):
    groups: list[Group]  # Those that have a head.
    by_item: Sparse  # S, both ways round and with sorted rows.
    by_user: Sparse

    @classmethod
    def of(cls, by_user: Sparse, n_items: int, *, banded: bool = True) -> "Split":
        """Items should stand in about falling popularity. Without `banded`, all of X is sparse."""
        by_user = by_user._replace(indptr=by_user.indptr.astype(np.int64, copy=False))
        lengths = np.diff(by_user.indptr)
        order = np.argsort(~np.minimum(lengths, 65_535).astype(np.uint16), kind="stable")
        work = np.maximum(lengths[order], GROUP_ENTRIES // GROUP_USERS).cumsum()
        members = [order[run] for run in parallel.balanced(np.append(0, work), GROUP_ENTRIES)]
        heads = _heads(by_user, members, n_items) if banded else [0] * len(members)
        cuts, uncut = np.zeros((2, len(lengths)), np.int32)
        for users, head in zip(members, heads, strict=True):
            cuts[users] = head

        def group(at: int) -> Group:
            entries = Sparse(*_entries_from(*by_user, members[at], uncut))
            return Group(len(members[at]), heads[at], entries.transposed(n_items))

        groups = parallel.run(group, np.flatnonzero(heads).tolist())
        rest = Sparse(*_entries_from(*by_user, np.arange(len(cuts)), cuts)) if groups else by_user
        by_item = rest.transposed(n_items)
        del rest
        return cls(groups, by_item, by_item.transposed(len(cuts)))

    @property
    def head(self) -> int:
        """The columns of D."""
        return max((group.head for group in self.groups), default=0)

    def terms(self) -> Ints:
        """Shape (items,): how many terms each whole row of SᵀS has."""
        return count_terms(*self.by_item[:2], self.by_user.indptr)

    def runs(self, cycles: Ints) -> list[slice]:
        """Runs of rows that are worth laying the bands out for, given what else each row costs."""
        rows, layout = np.arange(len(cycles)), 0
        for size, head, entries in self.groups:
            cycles = cycles + ENTRY_COST * np.diff(entries.indptr) * np.minimum(rows + BAND, head) // BAND
            layout += USER_COST * size * head // BAND
        share = int(cycles.sum()) // (6 * parallel.thread_count())  # A row's sums do not depend on its run.
        work = max(LEAST_WORK, 100 * len(rows), 4 * layout, min(share, 50 * layout))
        return parallel.balanced(np.append(0, np.cumsum(cycles + work * self.head // TABLE_CELLS)), work)

    def add_dense(self, sums: Floats, rows: slice, counts: Floats | None = None) -> None:
        """Add some rows of XᵀD to `sums`, up to the diagonal at least, and how many terms each has to `counts`."""
        lines = padded(max((group.size for group in self.groups), default=0), BAND + LANES)
        counts = np.zeros((0, 0), np.float32) if counts is None else counts
        for corner in range(0, min(self.head, rows.stop), BAND):
            for size, head, entries in self.groups:
                if corner < head:
                    _add_band(sums, counts, rows.start, corner, *entries, lines[:size])


def _heads(by_user: Sparse, members: Sequence[Ints], n_items: int) -> list[int]:
    """For each group of users, the head that saves the most time."""
    bands = min(n_items // BAND, MOST_BANDS)
    entries = np.array([_count_bands(*by_user[:2], users, bands) for users in members], np.float64)
    users, later = np.array([[max(len(some), 1)] for some in members]), entries[:, ::-1].cumsum(axis=1)[:, ::-1]
    sparse = TERM_COST * entries * (later - entries / 2) / users
    dense = ENTRY_COST * later + ITEM_COST * np.minimum(later / 4, n_items) + RUNS * USER_COST * users + 2 * n_items
    saved = np.pad((sparse - dense)[:, :bands], ((0, 0), (1, 0))).cumsum(axis=1)  # By a head of so many bands.
    # Every row pays for the longest head.
    net = np.maximum.accumulate(saved, axis=1).sum(axis=0) - CELL_COST * BAND * n_items * np.arange(bands + 1)
    heads: list[int] = (BAND * saved[:, : net.argmax() + 1].argmax(axis=1)).tolist()
    return heads


@kernel
def _count_bands(indptr: Ints, items: Ints, users: Ints, bands: int) -> Ints:
    """Some users' entries in each of the first bands, and then all their others."""
    counts = np.zeros(bands + 1, np.int64)
    for user in users:
        for at in range(np.uint64(indptr[user]), np.uint64(indptr[user + 1])):
            counts[np.uint64(min(items[at] // BAND, bands))] += 1
    return counts


@kernel
def _entries_from(indptr: Ints, items: Ints, values: Floats, users: Ints, firsts: Ints) -> tuple[Ints, Ints, Floats]:
    """Some users' rows, without the items before each user's first."""
    starts = np.zeros(len(users) + 1, np.int64)
    for row, user in enumerate(users):
        count = 0
        for at in range(np.uint64(indptr[user]), np.uint64(indptr[user + 1])):
            count += items[at] >= firsts[user]
        starts[row + 1] = starts[row] + count
    kept_items, kept_values = np.empty(starts[-1] + 1, np.int32), np.empty(starts[-1] + 1, np.float32)
    filled = np.uint64(0)
    for user in users:
        first = firsts[user]
        for at in range(np.uint64(indptr[user]), np.uint64(indptr[user + 1])):
            kept_items[filled], kept_values[filled] = items[at], values[at]
            filled += np.uint64(items[at] >= first)
    return starts, kept_items[:-1], kept_values[:-1]


@inline
def _add_four(table: Floats, row: int, at: int, a: Any, b: Any, c: Any, d: Any) -> None:
    store(table, row, at, load(table, row, at) + a)
    store(table, row, at + LANES, load(table, row, at + LANES) + b)
    store(table, row, at + 2 * LANES, load(table, row, at + 2 * LANES) + c)
    store(table, row, at + 3 * LANES, load(table, row, at + 3 * LANES) + d)


@kernel
def _add_band(
    sums: Floats, counts: Floats, first: int, corner: int, indptr: Ints, users: Ints, values: Floats, lines: Floats
) -> None:
    """A user's line holds their values in the band, and then a byte for each that is 1 where they have an entry."""
    lines.fill(0)
    present = lines.view(np.uint8)
    for column in range(BAND):
        for at in range(np.uint64(indptr[corner + column]), np.uint64(indptr[corner + column + 1])):
            lines[np.uint32(users[at]), column] = values[at]
            present[np.uint32(users[at]), 4 * BAND + column] = 1
    for row in range(max(corner - first, 0), len(sums)):
        start, stop = indptr[first + row], indptr[first + row + 1]
        while start < stop:
            for lane in range(corner, corner + BAND, LANES):
                prefetch(sums, row + 1, lane)
                prefetch(counts, row + 1, lane)
            a = b = c = d = shared = zeros()
            end = min(start + 255, stop)  # A byte counts no further.
            for at in range(np.uint64(start), np.uint64(end)):
                user, x = np.uint32(users[at]), values[at]
                a, b = a + load(lines, user, 0) * x, b + load(lines, user, LANES) * x
                c, d = c + load(lines, user, 2 * LANES) * x, d + load(lines, user, 3 * LANES) * x
                if len(counts):
                    shared = add_bytes(shared, load(lines, user, BAND))
            _add_four(sums, row, corner, a, b, c, d)
            if len(counts):
                a, b, c, d = widen(shared)
                _add_four(counts, row, corner, a, b, c, d)
            start = end
