"""Keeping the best few of many scores.

A list under construction is a heap with its worst entry at the root. It starts as -inf scores with items of -1,
which remain at the end of a list that runs short. Of two equal scores, the lower position is the better.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.kernels.jit import kernel
from matinee.kernels.sparse import Sparse

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Callers cast numbers to one width, so that each kernel is compiled once.
Int = int | np.integer[Any]
Float = float | np.floating[Any]


class Top(NamedTuple):
    """One list a row, best first."""

    items: Ints
    scores: Floats

    @classmethod
    def blank(cls, rows: int, n: int) -> "Top":
        return cls(np.full((rows, n), -1, np.int32), np.full((rows, n), -np.inf, np.float32))

    def rows(self, run: slice) -> "Top":
        """Some of the lists, on the same memory."""
        return Top(self.items[run], self.scores[run])

    def into_matrix(self, n_columns: int) -> "csr_array":
        """One row for each list, in the list's order. The lists are used up."""
        items, scores = self.items.reshape(-1), self.scores.reshape(-1)
        indptr = _close_gaps(items, scores, len(self.items))
        return Sparse(indptr, items[: indptr[-1]], scores[: indptr[-1]]).matrix(n_columns)

    @classmethod
    def stack(cls, parts: list["Top"]) -> "Top":
        if len(parts) == 1:
            return parts[0]
        return cls(np.concatenate([part.items for part in parts]), np.concatenate([part.scores for part in parts]))


@kernel
def _sink(items: Ints, scores: Floats, size: Int, item: Int, score: Float) -> None:
    """Put an entry in the root's place and restore the heap."""
    at = 0
    while 2 * at + 1 < size:
        child, other = 2 * at + 1, 2 * at + 2
        if other < size and (
            scores[other] < scores[child] or (scores[other] == scores[child] and items[other] > items[child])
        ):
            child = other
        if scores[child] > score or (scores[child] == score and items[child] < item):
            break
        items[at], scores[at] = items[child], scores[child]
        at = child
    items[at], scores[at] = item, score


@kernel
def offer(items: Ints, scores: Floats, item: Int, score: Float) -> None:
    """Keep the entry if it beats the worst. Hot loops test `score >= scores[0]` first, to save the call."""
    if score > scores[0] or (score == scores[0] and item < items[0]):
        _sink(items, scores, np.int64(len(items)), np.int32(item), np.float32(score))


@kernel
def finish(items: Ints, scores: Floats) -> None:
    """Turn a heap into a list, best first."""
    for size in range(len(items) - 1, 0, -1):
        item, score = items[size], scores[size]
        items[size], scores[size] = items[0], scores[0]
        _sink(items, scores, np.int64(size), item, score)


@kernel
def offer_run(items: Ints, scores: Floats, line: Floats, first: Int, allowed: Mask) -> None:
    """Offer `line`, the scores of the items from `first` on. Runs must come in rising order."""
    for start in range(0, len(line), 64):
        run, floor, better = line[start : start + 64], scores[0], np.int32(0)
        for at in range(len(run)):  # Counting vectorizes, and most runs hold nothing better.
            better += np.int32(run[at] > floor)
        if better:
            for at in range(len(run)):
                if run[at] > scores[0] and allowed[first + start + at]:
                    _sink(items, scores, np.int64(len(items)), np.int32(first + start + at), run[at])


@kernel
def select(table: Floats, allowed: Mask, indptr: Ints, skipped: Ints, items: Ints, scores: Floats) -> None:
    """Fill each row's list from that row of `table`, which is spoiled. Row r leaves out its run of `skipped`."""
    for row in range(len(table)):
        for at in range(indptr[row], indptr[row + 1]):
            table[row, skipped[at]] = -np.inf
        offer_run(items[row], scores[row], table[row], np.int64(0), allowed)
        finish(items[row], scores[row])


@kernel
def take_in_order(
    ranked: Ints, ranked_scores: Floats, indptr: Ints, skipped: Ints, n_items: int, items: Ints, scores: Floats
) -> None:
    """Fill each row's list from one finished list, leaving out the row's run of `skipped`."""
    skipped_by = np.full(n_items, -1, np.int32)
    for row in range(len(items)):
        for at in range(indptr[row], indptr[row + 1]):
            skipped_by[skipped[at]] = row
        filled = 0
        for at in range(len(ranked)):
            if filled == items.shape[1] or ranked[at] < 0:
                break
            if skipped_by[ranked[at]] != row:
                items[row, filled], scores[row, filled] = ranked[at], ranked_scores[at]
                filled += 1


@kernel
def _close_gaps(items: Ints, scores: Floats, rows: int) -> Ints:
    """Move the entries of so many flattened lists to the front, and return where each list then starts."""
    indptr, filled = np.zeros(rows + 1, np.int64), np.uint64(0)
    for row in range(rows):
        for at in range(np.uint64(row * (len(items) // rows)), np.uint64((row + 1) * (len(items) // rows))):
            item = items[filled] = items[at]
            scores[filled] = scores[at]
            filled += np.uint64(item >= 0)
        indptr[row + 1] = filled
    return indptr
