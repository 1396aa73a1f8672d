"""Turning log rows into histories: events oldest first, and their view with one entry a pair."""

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.kernels.jit import inline, kernel


@kernel
def group(keys: Ints, size: int) -> tuple[Ints, Ints]:
    """A stable counting sort: the rows with key k are `order[indptr[k] : indptr[k + 1]]`."""
    indptr = np.zeros(size + 2, np.int64)
    for key in keys:
        indptr[key + 2] += 1
    for key in range(size):
        indptr[key + 2] += indptr[key + 1]
    order = np.empty(len(keys), np.int32)
    for row in range(len(keys)):
        order[indptr[keys[row] + 1]] = row
        indptr[keys[row] + 1] += 1
    return indptr[:-1], order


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
        start, stop = indptr[user], indptr[user + 1]
        for at in range(start, stop):
            keys[at] = _mix(user_hashes[user] + _mix(item_hashes[items[at]]))
        if len(times) and stop > start:
            first = last = times[start]
            for at in range(start, stop):
                first, last = min(first, times[at]), max(last, times[at])
            bits = np.uint64(np.log2(last - first + 1.0) + 1)
            for at in range(start, stop):
                keys[at] = np.uint64(times[at] - first) << (np.uint64(64) - bits) | keys[at] >> bits
    return keys


def order_runs(indptr: Ints, keys: Ints) -> Ints:
    """The permutation that sorts `keys` within each run, keeping ties in their order.

    NumPy sorts plain integers with vector instructions, many times faster than any sort of indices. So each key is
    shortened to make room for its run and its index, and the few pairs that this puts out of order are then mended.
    """
    bits = np.uint64(max(1, len(keys).bit_length()))
    packed = _pack(indptr, keys, bits)
    packed.sort()
    return _unpack(indptr, keys, packed.view(np.int64), bits)


@kernel
def _pack(indptr: Ints, keys: Ints, bits: np.uint64) -> Ints:
    """In fixed point, start + length · key / 2⁶⁴, with the index in the last `bits` bits."""
    packed = np.empty(len(keys), np.uint64)
    for run in range(len(indptr) - 1):
        start, length = np.uint64(indptr[run]) << (np.uint64(64) - bits), np.uint64(indptr[run + 1] - indptr[run])
        for at in range(indptr[run], indptr[run + 1]):
            packed[at] = (start + length * (keys[at] >> bits)) >> bits << bits | np.uint64(at)
    return packed


@kernel
def _unpack(indptr: Ints, keys: Ints, order: Ints, bits: np.uint64) -> Ints:
    """Keep only the indices, and finish with an insertion sort on the whole keys."""
    for run in range(len(indptr) - 1):
        for at in range(indptr[run], indptr[run + 1]):
            index, to = order[at] & ((1 << np.int64(bits)) - 1), at
            while to > indptr[run] and keys[order[to - 1]] > keys[index]:
                order[to] = order[to - 1]
                to -= 1
            order[to] = index
    return order


@inline
def _place(places: Ints, items: Ints, item: int, start: int, stop: int) -> int:
    """`places[item]` if the item stands there, between `start` and `stop`; else -1.

    So `places` need never be cleared, and one short history costs the same in a catalog of any size (Briggs and
    Torczon 1993).
    """
    place = places[item]
    return place if start <= place < stop and items[place] == item else -1


@kernel
def has_repeats(indptr: Ints, items: Ints, n_items: int) -> bool:
    """Whether any history names an item twice."""
    places = np.empty(n_items, np.int32)
    for user in range(len(indptr) - 1):
        for at in range(indptr[user], indptr[user + 1]):
            if _place(places, items, items[at], indptr[user], at) >= 0:
                return True
            places[items[at]] = at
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
            before = _place(latest, items, items[at], indptr[user], at)
            if before >= 0:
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
            if event_items[at] < n_items:
                entries[at] = _place(places, items, event_items[at], indptr[user], indptr[user + 1])
    return entries
