"""Training examples: histories packed end to end, so that every position has something to predict."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.data.histories import Histories
from matinee.models.neural.context import GAP_COLUMNS, contexts_of, has_gaps

FLATTENING = 0.5  # Negatives are drawn by this power of their popularity.
UNTIMED = 0.25  # The share of histories whose gaps are hidden, as those of a given history may be.


class Batch(NamedTuple):
    items: Ints  # (rows, positions).
    contexts: Floats  # (rows, positions, contexts).
    segments: Ints  # (rows, positions): equal within a history.
    targets: Ints  # (rows · positions, ahead).
    shares: Floats  # Of each target; 0 past the end of a history.
    negatives: Ints  # (negatives,), shared by all positions.
    corrections: Floats  # The logarithm of how many items each negative stands for; -inf for an empty slot.
    is_negative: Mask  # (rows · positions, negatives): not so for a target, nor for an item that came before.


def pairs_in(histories: Histories) -> int:
    """The entries that another follows."""
    return len(histories.items) - int(np.count_nonzero(histories.lengths))


def inclusion(counts: Ints, draws: int) -> Floats:
    """Each item's chance to be among so many distinct negatives. Where all fit it is 1, and the softmax is exact."""
    odds = counts.astype(np.float64) ** FLATTENING * (counts > 0)
    if np.count_nonzero(odds) <= draws:
        return np.sign(odds)
    falling = np.sort(odds)[::-1]
    # The scale that would be right if the first k items were certain; the largest of these is the true one.
    scales = (draws - np.arange(draws)) / falling[::-1].cumsum()[::-1][:draws]
    chances: Floats = np.minimum(odds * scales.max(), 1)
    return chances


def batches(
    log: Histories, rows: int, length: int, draws: int, smoothing: Floats, rng: np.random.Generator
) -> Iterator[Batch]:
    """Epoch after epoch. Each lays the histories end to end in a new order, and cuts that into rows.

    `smoothing` has the share of the target that goes to the next item, to the one after it, and so on. Without times,
    each history is also put in a new order, so that the network learns it as a set.
    """
    chances = inclusion(np.bincount(log.items, minlength=log.n_items), draws)
    marks, is_gapped = chances.cumsum(), has_gaps(log)
    while True:
        epoch = log if log.times is not None else _shuffled(log, rng)
        order = rng.permutation(np.flatnonzero(log.lengths > 1))
        starts = np.append(0, (log.lengths[order] - 1).cumsum())
        is_untimed = rng.random(len(order)) < (UNTIMED if is_gapped else 1)
        count = -(-starts[-1] // (rows * length)) * rows
        for some in rng.permutation(count).reshape(-1, rows):
            laps, places = np.divmod(some[:, None] * length + np.arange(length), starts[-1])
            owners = starts.searchsorted(places, "right") - 1
            users, depths = order[owners], places - starts[owners]
            entries = log.indptr[users] + depths
            contexts = contexts_of(epoch, entries, depths)
            contexts[is_untimed[owners], GAP_COLUMNS] = 0
            ahead, ends = entries.reshape(-1, 1) + np.arange(len(smoothing)) + 1, log.indptr[users.reshape(-1, 1) + 1]
            shares = smoothing * (ahead < ends)
            drawn = marks.searchsorted(rng.random() + np.arange(draws), "right")  # Systematic sampling.
            negatives = drawn[drawn < len(marks)]
            yield Batch(
                epoch.items[entries],
                contexts,
                (owners + laps * len(order)).astype(np.int32),
                epoch.items[np.minimum(ahead, ends - 1)],
                shares / shares.sum(axis=1, keepdims=True),
                np.pad(negatives, (0, draws - len(negatives))).astype(np.int32),
                np.append(-np.log(chances[negatives]), np.full(draws - len(negatives), -np.inf)).astype(np.float32),
                _still_to_come(epoch, users.ravel(), depths.ravel() + len(smoothing), negatives, draws),
            )


def _still_to_come(log: Histories, users: Ints, depths: Ints, negatives: Ints, draws: int) -> Mask:
    """Shape (positions, draws): the negatives that the user has not had up to each depth.

    Lists leave out what a person has had, so the network need not spend itself on learning that.
    """
    distinct, owners = np.unique(users, return_inverse=True)
    whole = Histories(log.indptr, log.items, log.n_items, log.feedback)[distinct]
    slots = np.full(log.n_items, draws, np.int32)
    slots[negatives] = np.arange(len(negatives))
    had_at, rows = np.full((len(distinct), draws + 1), np.iinfo(np.int32).max, np.int32), whole.row_indices
    had_at[rows, slots[whole.items]] = np.arange(len(rows)) - whole.indptr[rows]
    is_to_come: Mask = had_at[owners, :draws] > depths[:, None].astype(np.int32)
    return is_to_come


def _shuffled(log: Histories, rng: np.random.Generator) -> Histories:
    order = np.argsort(log.row_indices + rng.random(len(log.items)))
    columns = {name: column[order] for name, column in log.columns().items()}
    return Histories(log.indptr, n_items=log.n_items, feedback=log.feedback, **columns)
