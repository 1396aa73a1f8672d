"""Counting which items are chosen near each other along timelines."""

from typing import NamedTuple

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.kernels.jit import inline, kernel
from matinee.kernels.top import finish, offer

# The channels of a link from item i to item j: how often j was chosen near i, for each time that i was.
NEXT, AFTER, BEFORE, WITH, LATELY, CHANNELS = range(6)
REACH, REACH_STEPS = 64, 10  # How many events, and how many steps, count as near.


class Steps(NamedTuple):
    """Timelines of choices in CSR layout. A step is a run of one person's events that happened at once."""

    indptr: Ints
    items: Ints
    steps: Ints  # Rises by one from each step to the next.
    times: Ints
    strengths: Floats


@inline
def slot_of(slots: Ints, keys: Ints, table: Floats, size: int, key: int) -> tuple[int, int]:
    """The row of `table` for `key`, blank if it is new, and the rows now in use. `slots` need never be cleared.

    Once the table is full, its last row takes all new keys and is never read.
    """
    slot = int(slots[key])
    if 0 <= slot < size and keys[slot] == key:
        return slot, size
    slots[key], keys[size] = size, key
    for column in range(table.shape[1]):
        table[size, column] = 0
    return size, min(size + 1, len(keys) - 1)


@kernel
def count_links(
    sources: Ints, starts: Ints, stops: Ints, events: Ints, owners: Ints, log: Steps, baskets: Ints,
    as_source: Floats, as_target: Floats, fresh: Floats, rarity: Floats, most: int,
) -> tuple[Ints, Ints, Floats]:  # fmt: skip
    """The `most` strongest links of each source, from its events `events[starts[s] : stops[s]]`: lengths and runs."""
    lengths, links = np.zeros(len(sources), np.int64), np.empty(len(sources) * most, np.int32)
    values, filled = np.empty((len(links), CHANNELS), np.float32), 0
    slots, keys = np.empty(len(rarity), np.int32), np.empty(len(rarity) + 1, np.int32)
    table = np.empty((len(keys), CHANNELS), np.float32)
    best, merits = np.empty(most, np.int32), np.empty(most, np.float32)
    for nth, source in enumerate(sources):
        size, total, total_fresh = 0, 1.0, 0.1
        for at in events[starts[nth] : stops[nth]]:
            total, total_fresh = total + as_source[at], total_fresh + as_source[at] * fresh[at]
            for other in range(max(log.indptr[owners[at]], at - REACH), min(log.indptr[owners[at] + 1], at + REACH)):
                gap = log.steps[other] - log.steps[at]
                if abs(gap) > REACH_STEPS or log.items[other] == source:
                    continue
                slot, size = slot_of(slots, keys, table, size, log.items[other])
                weight = as_source[at] * as_target[other]
                near = weight / np.float32(np.sqrt(max(abs(gap), 1)))
                table[slot, NEXT] += weight * (gap == 1)
                table[slot, AFTER] += near * (gap > 0)
                table[slot, BEFORE] += near * (gap < 0)
                table[slot, WITH] += weight * (baskets[other] == baskets[at])
                table[slot, LATELY] += near * fresh[at]
        for place in range(most):
            best[place], merits[place] = -1, -np.inf
        for slot in range(size):
            offer(best, merits, keys[slot], nearness_of(table, slot) * rarity[keys[slot]])
        finish(best, merits)
        lengths[nth] = min(size, most)
        for item in best[: lengths[nth]]:
            links[filled] = item
            for channel in range(CHANNELS):
                values[filled, channel] = table[slots[item], channel] / (total_fresh if channel == LATELY else total)
            filled += 1
    return lengths, links[:filled].copy(), values[:filled].copy()


@inline
def nearness_of(values: Floats, at: int) -> np.float32:
    return np.float32(values[at, NEXT] + values[at, AFTER] + values[at, BEFORE] + 2 * values[at, WITH])
