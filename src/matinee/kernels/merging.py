"""Turning log rows into histories: events oldest first, and their view with one entry a pair."""

import math
from typing import Any

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.kernels.jit import inline, kernel

SHORT = 12  # Runs up to this length are left to an insertion sort.


@kernel
def group(keys: Ints, size: int) -> tuple[Ints, Ints]:
    """A stable counting sort: the rows with key k are `order[indptr[k] : indptr[k + 1]]`."""
    indptr = np.zeros(size + 2, np.int64)
    for key in keys:
        indptr[np.uint64(key + 2)] += 1
    for key in range(size):
        indptr[key + 2] += indptr[key + 1]
    order, row = np.empty(len(keys), np.int32), np.uint64(0)
    while row < len(keys):
        key = keys[row]
        to = np.uint64(indptr[key + 1])
        while row < len(keys) and keys[row] == key:  # Many logs have each user's rows together.
            order[to] = row
            to, row = to + np.uint64(1), row + np.uint64(1)
        indptr[key + 1] = to
    return indptr[:-1], order


@kernel
def take_runs(indptr: Ints, values: Ints, runs: Ints) -> Ints:
    """Some runs of `values`, end to end, as int64."""
    taken, to = np.empty((indptr[runs + 1] - indptr[runs]).sum(), np.int64), np.uint64(0)
    for run in runs:
        for at in range(np.uint64(indptr[run]), np.uint64(indptr[run + 1])):
            taken[to] = values[at]
            to += np.uint64(1)
    return taken


@kernel
def take(values: Any, rows: Ints, taken: Any) -> Any:
    """`taken[:] = values[rows]`, without NumPy's check of each row."""
    for at in range(np.uint64(len(rows))):
        taken[at] = values[np.uint64(rows[at])]
    return taken


@inline
def _mix(bits: np.uint64) -> np.uint64:
    """The SplitMix64 finalizer."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def pair_keys(indptr: Ints, items: Ints, times: Ints, user_hashes: Ints, item_hashes: Ints) -> Ints:
    """Keys that order each history by time, then by a hash of the two ids. `times` may be empty."""
    keys = np.empty(len(items), np.uint64)
    for user in range(len(indptr) - 1):
        start, stop = np.uint64(indptr[user]), np.uint64(indptr[user + 1])
        user_hash = user_hashes[user]
        for at in range(start, stop):
            keys[at] = _mix(user_hash + _mix(item_hashes[np.uint32(items[at])]))
        if len(times) and stop > start:
            first = last = times[start]
            for at in range(start, stop):
                first, last = min(first, times[at]), max(last, times[at])
            bits = np.uint64(math.frexp(last - first + 1.0)[1])
            for at in range(start, stop):
                keys[at] = np.uint64(times[at] - first) << (np.uint64(64) - bits) | keys[at] >> bits
    return keys


@kernel
def sort_runs(indptr: Ints, keys: Ints, values: Ints) -> None:
    """Sort each run of the uint64 `keys` in place and stably, and the int64 `values` with them.

    A run of n keys is dealt into n to 2n buckets of equal width, and so in turn is each bucket that is still long.
    An insertion sort then finishes the run, moving no key out of its bucket.
    """
    one, longest = np.uint64(1), np.diff(indptr).max() if len(indptr) > 1 else 0
    dealt_keys, dealt_values = np.empty(longest, np.uint64), np.empty(longest, np.int64)
    cursors, pending = np.empty(4 * longest, np.uint32), [(np.uint64(0), np.uint64(0))]
    for run in range(len(indptr) - 1):
        first, last = np.uint64(indptr[run]), np.uint64(indptr[run + 1])
        if last - first > SHORT:
            pending.append((first, last))
        while pending:
            start, stop = pending.pop()
            low, high = ~np.uint64(0), np.uint64(0)
            for at in range(start, stop):
                low, high = min(low, keys[at]), max(high, keys[at])
            if low >= high:
                continue
            shift = np.uint64(max(0, math.frexp((high - low) / (stop - start))[1] - 1))
            n_buckets, filled = ((high - low) >> shift) + one, np.uint64(0)
            cursors[:n_buckets] = 0
            for at in range(start, stop):
                cursors[(keys[at] - low) >> shift] += 1
            for bucket in range(n_buckets):
                size, cursors[bucket] = cursors[bucket], filled
                if size > SHORT:
                    pending.append((start + filled, start + filled + size))
                filled += size
            for at in range(start, stop):
                bucket = (keys[at] - low) >> shift
                dealt_keys[cursors[bucket]], dealt_values[cursors[bucket]] = keys[at], values[at]
                cursors[bucket] += 1
            for at in range(start, stop):
                keys[at], values[at] = dealt_keys[at - start], dealt_values[at - start]
        for at in range(first + one, last):
            key, value, to = keys[at], values[at], np.uint64(at)
            while to > first and keys[to - one] > key:
                keys[to], values[to] = keys[to - one], values[to - one]
                to -= one
            keys[to], values[to] = key, value


# The next three keep each item's latest place in an array that is never cleared: a place counts only if it lies in
# the history at hand and holds that item. So one short history costs the same in a catalog of any size (Briggs and
# Torczon 1993).


@kernel
def has_repeats(indptr: Ints, items: Ints, n_items: int) -> bool:
    """Whether any history names an item twice."""
    places = np.empty(n_items, np.uint32)
    for user in range(len(indptr) - 1):
        start = np.uint64(indptr[user])
        for at in range(start, np.uint64(indptr[user + 1])):
            item = np.uint32(items[at])
            if places[item] - start < at - start and items[places[item]] == item:  # A place before `start` wraps.
                return True
            places[item] = at
    return False


@kernel
def merge_repeats(
    indptr: Ints, items: Ints, ratings: Floats, amounts: Floats, seen: Mask, n_items: int, are_verdicts: bool
) -> Mask:
    """Fold each pair's events into its last one, in place, and mark the events to keep.

    Events come oldest first, and a column that the log lacks is empty. The latest rating stands, though a verdict of
    0 overrides no other. Amounts add up, but impressions count only for a pair that has nothing else.
    """
    keep = np.ones(len(items), np.bool_)
    latest = np.empty(n_items, np.int32)
    for user in range(len(indptr) - 1):
        for at in range(indptr[user], indptr[user + 1]):
            before = latest[items[at]]
            if indptr[user] <= before < at and items[before] == items[at]:
                if len(seen) and seen[before] and not seen[at]:
                    keep[at] = False
                    continue
                keep[before] = False
                is_rated = len(ratings) > 0 and not np.isnan(ratings[before])
                if is_rated and (np.isnan(ratings[at]) or (are_verdicts and ratings[at] == 0)):
                    ratings[at] = ratings[before]
                if len(amounts) and not (len(seen) and seen[at] != seen[before]):
                    amounts[at] += amounts[before]
            latest[items[at]] = at
    return keep


@kernel
def entries_of_events(indptr: Ints, items: Ints, event_indptr: Ints, event_items: Ints, n_items: int) -> Ints:
    """For each event, the entry of the same history that has its item, or -1."""
    entries = np.full(len(event_items), -1, np.int32)
    places = np.empty(n_items, np.int32)
    for user in range(len(indptr) - 1):
        for at in range(indptr[user], indptr[user + 1]):
            if 0 <= items[at] < n_items:  # Callers may have replaced the items.
                places[items[at]] = at
        for at in range(event_indptr[user], event_indptr[user + 1]):
            place = places[event_items[at]] if event_items[at] < n_items else -1
            if indptr[user] <= place < indptr[user + 1] and items[place] == event_items[at]:
                entries[at] = place
    return entries
