"""Each item's most similar others, in one pass that sums, compares and selects.

The pairs of a row never leave the cache. A popular item is compared with the more popular ones alone, and each such
pair is also *offered* to the other's list. Almost all of them fall below that list's floor, the worst of its best k
so far, and cost no more. A rare item has too few pairs for that to pay, and is compared with all the items.
"""

import threading

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.kernels import parallel
from matinee.kernels.bands import TERM_COST, Split
from matinee.kernels.best import NOTHING, POSITIVE, keep_best, narrow, pack, score_of, unpack
from matinee.kernels.jit import kernel
from matinee.kernels.measures import COSINE, OFFSET, SCALE, ZERO, of_pair, shrunk
from matinee.kernels.pairs import AHEAD, NARROW, NEXT, ONE, SHARED, XY, add_further, fetch
from matinee.kernels.sparse import Sparse
from matinee.kernels.top import Top
from matinee.kernels.vectors import add_two, lowest_bit, padded, prefetch, prefetch_entry

POPULAR_TERMS = 100  # An item is popular if its row has this many terms for each neighbor that it keeps.
OFFERS = 1 << 16  # How many a thread gathers before it hands them over.
WORD = 64  # Pairs compared at once, a bit each.
CHUNK = np.uint64(8)  # Terms that share one test of the end, and one prefetch.
LIFT, FLOOR = 2, 3  # The columns that follow the terms in a table of items. A rare item has a floor of NaN.


def find(
    by_user: Sparse, top: Top, formula: tuple[int, bool, float], width: int, terms: Floats, lift: Floats,
    label: str | None,
) -> None:  # fmt: skip
    """Fill each item's list with the highest positive `similarity * lift[other]` among items that share a user.

    `formula` and `terms` are as `measures.between` takes them, and `width` is how many sums a pair needs.
    """
    (size, k), split = top.items.shape, Split.of(by_user, len(top.items), banded=width == NARROW)
    work, room = split.terms(), k + k // 2 + 8
    popular = max(split.head, int(np.count_nonzero(work > POPULAR_TERMS * k)))
    items = np.column_stack([terms, lift, np.where(np.arange(size) < popular, POSITIVE, np.nan)]).astype(np.float32)
    offered, counts, lock = np.empty((popular, room), np.int64), np.zeros(popular, np.int64), threading.Lock()
    is_plain = formula[:2] == (COSINE, False) and not terms[:, OFFSET].any()  # The default has a loop of its own.

    def search(rows: slice) -> None:
        dense = padded(rows.stop - rows.start, split.head), padded(rows.stop - rows.start, split.head)
        split.add_dense(dense[0], rows, dense[1])
        best, sums = np.empty((len(dense[0]), k + k // 4), np.int64), np.zeros((size, width), np.float32)
        offers, done = np.empty((OFFERS + popular, 2), np.int64), 0
        entries = *dense, *split.by_item, *split.by_user
        while done < len(best):
            done, count = _search(rows.start, done, *entries, *formula, is_plain, items, popular, k, sums, best, offers)
            with lock:  # The best k are the same in whichever order the offers come.
                _accept(offers[:count], offered, counts, items, k)
        best.sort()
        unpack(best, *top.rows(rows))

    parallel.run(search, split.runs(TERM_COST * work + 100 * k), label)

    def merge(rows: slice) -> None:
        keys = np.where(np.arange(room) < counts[rows, None], offered[rows], NOTHING)
        unpack(keys, *(theirs := Top.blank(*keys.shape)))
        own = np.arange(rows.start, rows.stop, dtype=np.int32)
        entries = Sparse(room * np.arange(len(keys) + 1), theirs.items.ravel(), theirs.scores.ravel())
        keep_best(top.rows(rows), entries, own)

    parallel.run(merge, parallel.blocks(popular, 1024))


@kernel
def _add_row(
    row: int, limit: int, count: int, sums: Floats, touched: Ints,
    indptr: Ints, users: Ints, xs: Floats, starts: Ints, others: Ints, ys: Floats,
) -> int:  # fmt: skip
    """Add a row's terms with the items before `limit`, and list those in `touched`, while there are at most `limit`."""
    filled = np.uint64(count)
    for entry in range(indptr[row], indptr[row + 1]):
        prefetch_entry(starts, users[min(entry + 3 * AHEAD, len(users) - 1)])
        later = np.uint32(users[min(entry + AHEAD, len(users) - 1)])
        fetch(others, ys, starts[later], starts[later + 1])
        x, user, filled = xs[entry], np.uint32(users[entry]), min(filled, np.uint64(limit))
        at, stop = np.uint64(starts[user]), np.uint64(starts[user + 1])
        while at + CHUNK <= stop and others[at + CHUNK - NEXT] < limit:
            prefetch_entry(others, at + 12 * CHUNK)
            prefetch_entry(ys, at + 12 * CHUNK)
            for step in range(CHUNK):
                other = touched[filled + step] = others[at + step]
                add_two(sums, np.uint32(other), XY, x * ys[at + step], ONE)
            at, filled = at + CHUNK, filled + CHUNK
        while at < stop and others[at] < limit:
            other = touched[filled] = others[at]
            add_two(sums, np.uint32(other), XY, x * ys[at], ONE)
            at, filled = at + NEXT, filled + NEXT
        if sums.shape[1] > NARROW:
            for link in range(np.uint64(starts[user]), at):
                add_further(sums, others[link], x, ys[link])
    return int(filled)


@kernel
def _compare(
    row: int, touched: Ints, start: int, stop: int, sums: Floats, items: Floats, floor: np.float32, word: Floats,
    measure: int, skips: bool, shrink: float, is_plain: bool,
) -> int:  # fmt: skip
    """Use up the sums of up to 64 touched items. Returns a bit for each pair that reaches either list's floor.

    No processor can predict which do, so no branch depends on it. The rows of `word` take the pairs' values in this
    row's list and in the others', and the others' floors.
    """
    own_offset, own_scale, own_lift = items[row, OFFSET], items[row, SCALE], items[row, LIFT]
    for at in range(np.uint64(stop - start)):
        other = np.uint32(touched[np.uint64(start) + at])
        prefetch(items, touched[np.uint64(max(start - WORD, 0)) + at], 0)
        shared = sums[other, SHARED]
        if is_plain:
            value = sums[other, XY] * (own_scale * items[other, SCALE])
        else:
            value = of_pair(measure, skips, sums, other, own_offset, own_scale, items, other) if shared else ZERO
            for column in range(NARROW, sums.shape[1]):
                sums[other, column] = ZERO
        word[0, at], word[1, at], word[2, at], word[3, at] = items[other, LIFT], value, items[other, FLOOR], shared
        sums[other, XY] = sums[other, SHARED] = ZERO
    damping, reached = np.float32(shrink), 0
    for at in range(stop - start):
        value = shrunk(word[1, at], word[3, at], damping)
        mine, theirs = value * word[0, at], value * own_lift
        word[0, at], word[1, at] = mine, theirs
        reached |= int((mine >= floor) | (theirs >= word[2, at])) << at
    return reached


@kernel
def _search(
    first: int, done: int, products: Floats, shares: Floats,
    indptr: Ints, users: Ints, xs: Floats, starts: Ints, others: Ints, ys: Floats,
    measure: int, skips: bool, shrink: float, is_plain: bool, items: Floats, popular: int, k: int,
    sums: Floats, best: Ints, offers: Ints,
) -> tuple[int, int]:  # fmt: skip
    """Go on with a run of rows until `offers` is full. Returns how many rows are done, and how many offers there are.

    `products` and `shares` hold the run's dense part, and `best` takes its keys. `sums` comes and leaves as zeros.
    """
    touched, word = np.empty(2 * len(items), np.int32), np.empty((4, WORD), np.float32)
    keys, offered = np.empty(2 * k + WORD, np.int64), 0
    while done < len(best) and offered + popular < len(offers):
        row = first + done
        limit = row if row < popular else len(items)
        count = min(products.shape[1], limit)
        for at in range(count):
            sums[at, XY], sums[at, SHARED], touched[at] = products[done, at], shares[done, at], at
        count = _add_row(row, limit, count, sums, touched, indptr, users, xs, starts, others, ys)
        if count >= limit:  # It is quicker to look at every item.
            count = limit
            for at in range(limit):
                touched[at] = limit - 1 - at
        sums[row] = 0

        floor, kept = POSITIVE, 0
        # Backward, as a rare item's best neighbors are other rare ones, and an early high floor spares work.
        for stop in range(count, 0, -WORD):
            start = max(stop - WORD, 0)
            reached = _compare(row, touched, start, stop, sums, items, floor, word, measure, skips, shrink, is_plain)
            while reached:
                bit, reached = np.uint64(lowest_bit(reached)), reached & (reached - 1)
                other, mine, theirs = touched[np.uint64(start) + bit], word[0, bit], word[1, bit]
                keys[np.uint64(kept)] = pack(other, mine)
                offers[np.uint64(offered), 0], offers[np.uint64(offered), 1] = other, pack(np.int32(row), theirs)
                kept, offered = kept + (mine >= floor), offered + (theirs >= word[2, bit])
            if kept > 2 * k:
                kept = narrow(keys[:kept], k, k + k // 4)
                floor = score_of(keys[:kept].max())

        kept = narrow(keys[:kept], k, best.shape[1])
        for at in range(best.shape[1]):
            best[done, at] = keys[at] if at < kept else NOTHING
        if kept >= k and row < popular:  # Another thread may undo this, which is safe: the older floor still holds.
            items[row, FLOOR] = max(items[row, FLOOR], score_of(keys[:kept].max()))
        done += 1
    return done, offered


@kernel
def _accept(offers: Ints, keys: Ints, counts: Ints, items: Floats, k: int) -> None:
    """Append each offer to its item's `keys`. When those fill up, keep the best `k`, whose worst is a new floor."""
    for at in range(len(offers)):
        item, key, later = offers[at, 0], offers[at, 1], offers[min(at + 2 * AHEAD, len(offers) - 1), 0]
        prefetch_entry(keys, later * keys.shape[1] + counts[later])
        if score_of(key) >= items[item, FLOOR]:
            keys[item, counts[item]] = key
            counts[item] += 1
            if counts[item] == keys.shape[1]:
                counts[item] = narrow(keys[item], k, k)
                items[item, FLOOR] = max(items[item, FLOOR], score_of(np.int64(keys[item, :k].max())))
