"""Numbering distinct keys in the order of their first appearance, with a linear-probing hash table."""

from collections.abc import Iterable

import numpy as np

from matinee.arrays import Ints
from matinee.kernels.jit import kernel
from matinee.kernels.vectors import prefetch_entry

GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ / φ, for Knuth's multiplicative hashing.
AHEAD = np.uint64(16)  # Rows by which the memory is asked for a slot before it is needed.


def factorize(blocks: Iterable[Ints], n_rows: int) -> tuple[Ints, Ints]:
    """For `n_rows` uint64 keys that come in blocks: the code of each row, and the first row of each code."""
    slots: Ints = np.zeros((0, 2), np.uint64)
    firsts: list[Ints] = [np.zeros(0, np.int64)]
    codes, size, start = np.empty(n_rows, np.int32), 0, 0
    for keys in blocks:
        if 4 * (size + len(keys)) >= 3 * len(slots):
            slots = _rehashed(slots, 2 << (size + len(keys)).bit_length())
        firsts.append(start + _number(keys, slots, size, codes[start : start + len(keys)]))
        size, start = size + len(firsts[-1]), start + len(keys)
    return codes, np.concatenate(firsts)


@kernel
def _number(keys: Ints, slots: Ints, size: int, codes: Ints) -> Ints:
    """Fill `codes`, and give the rows with a new key. A slot holds a key and its code plus 1, or zeros if free."""
    last, shift = np.uint64(len(slots) - 1), np.uint64(64.5 - np.log2(len(slots)))
    firsts, found = np.empty(len(keys), np.int64), 0
    for row in range(np.uint64(len(keys))):
        key = keys[row]
        prefetch_entry(slots, 2 * np.int64(keys[min(row + AHEAD, np.uint64(len(keys) - 1))] * GOLDEN >> shift))
        at = key * GOLDEN >> shift
        while slots[at, 0] != key and slots[at, 1]:
            at = (at + np.uint64(1)) & last
        if not slots[at, 1]:
            firsts[found] = row
            found += 1
            slots[at, 0], slots[at, 1] = key, size + found
        codes[row] = slots[at, 1] - np.uint64(1)
    return firsts[:found]


@kernel
def _rehashed(old: Ints, capacity: int) -> Ints:
    slots = np.zeros((capacity, 2), np.uint64)
    last, shift = np.uint64(capacity - 1), np.uint64(64.5 - np.log2(capacity))
    for slot in range(len(old)):
        if old[slot, 1]:
            at = old[slot, 0] * GOLDEN >> shift
            while slots[at, 1]:
                at = (at + np.uint64(1)) & last
            slots[at, 0], slots[at, 1] = old[slot, 0], old[slot, 1]
    return slots
