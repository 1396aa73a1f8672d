"""What a timeline shows beyond its pairs: repeats, steps and baskets."""

from dataclasses import replace
from typing import Any

import numpy as np

from matinee.arrays import Ints, Mask
from matinee.data.histories import Histories
from matinee.kernels.sequences import Steps

SAMPLE = 1 << 18  # Events that are enough to tell what kind of log it is.


def choices(histories: Histories) -> Histories:
    """The events in which people took up an item that they have not since disliked or returned.

    Without times, those of one basket stand together.
    """
    events, is_kept = histories.timeline, histories.timeline.chosen
    if histories.events is not None and not is_kept.all():  # Only an event that is no choice can undo one.
        is_kept = is_kept & np.append(histories.welcome, False)[histories.entries_of_events()]
    events = events.where(is_kept)
    return _sorted_by(events, events.baskets) if events.times is None and events.baskets is not None else events


def shuffled(events: Histories) -> Histories:
    """Untimed `choices` with a random time for each step, so that they can be replayed."""
    steps = steps_of(events).steps
    times = np.random.default_rng(0).permutation(len(steps) + 1)[steps]
    return _sorted_by(replace(events, times=times), times)


def _sorted_by(events: Histories, keys: Ints) -> Histories:
    order = np.lexsort((keys, events.row_indices))
    columns: dict[str, Any] = {name: column[order] for name, column in events.columns().items()}
    return replace(events, **columns)


def run_starts(events: Histories, keys: Ints | None) -> Mask:
    """The events that begin a timeline, or whose key differs from the one before; all of them without keys."""
    starts = np.ones(len(events.items) + 1, np.bool_)
    if keys is not None:
        np.not_equal(keys[1:], keys[:-1], out=starts[1:-1])
        starts[events.indptr] = True
    return starts[:-1]


def steps_of(events: Histories) -> Steps:
    """Events are one step if they share a time, or a basket where there are no times."""
    starts = run_starts(events, events.baskets if events.times is None else events.times)
    if events.times is None and events.baskets is not None:
        starts |= events.baskets < 0
    times = np.zeros(len(starts), np.int64) if events.times is None else events.times
    return Steps(events.indptr, events.items, starts.cumsum(dtype=np.int32), times, events.strength)


def baskets_of(events: Histories, steps: Ints) -> Ints:
    """Shape (events,): a number from 0 for each basket, which is an order or visit if known, and else a step."""
    if events.baskets is None:
        return steps - 1
    named = events.row_indices.astype(np.int64) << 32 | events.baskets
    return np.unique(np.where(events.baskets < 0, -steps, named), return_inverse=True)[1].astype(np.int32)


def shares_steps(events: Histories) -> bool:
    """Whether a third or more of the choices join another in a step, as the lines of orders do."""
    if events.times is None and events.baskets is None:
        return False
    some = choices(events[: int(np.searchsorted(events.indptr, SAMPLE))])
    return bool(len(some.items) and 3 * steps_of(some).steps[-1] <= 2 * len(some.items))


def repeat_rate(histories: Histories) -> float:
    """The share of choices whose item the person had at an earlier step. Two lines of one order are one choice."""
    if histories.events is None:
        return 0.0
    events = choices(histories[: int(np.searchsorted(histories.events.indptr, 4 * SAMPLE))])
    pairs, chosen = (
        len(np.unique(owners.astype(np.int64) * events.n_items + events.items))
        for owners in (events.row_indices, steps_of(events).steps)
    )
    return 1 - pairs / chosen if chosen else 0.0
