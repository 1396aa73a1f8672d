"""Sums over what two sparse vectors share, and the best few of each vector's pairs."""

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.kernels.jit import inline, kernel
from matinee.kernels.top import finish, offer
from matinee.kernels.vectors import LANES, prefetch

# The columns of a table of sums, over the places where both x and y have a value. A narrow table has the first two.
XY, SHARED, X, Y, XX, YY, GAP, OVERLAP = range(8)
NARROW, WIDE = 2, 8
ONE = np.float32(1)
AHEAD = 4
COARSE = 20  # The bits of a float that a histogram drops, which leaves eight bins to each power of two.


@kernel
def sum_pairs(
    indptr: Ints, places: Ints, xs: Floats, limits: Ints, starts: Ints, members: Ints, ys: Floats, size: int, width: int
) -> tuple[Ints, Ints, Floats]:
    """Pair each CSR row x with every vector y that shares a place with it: CSR offsets, the ys, and their sums.

    The `size` vectors y come by place, as CSR too. Row r meets only those below `limits[r]`, which is either `size`
    or needs each place's members in rising order.
    """
    work, room = np.zeros(len(limits), np.int64), 1
    for row in range(len(limits)):
        for at in range(indptr[row], indptr[row + 1]):
            work[row] += starts[places[at] + 1] - starts[places[at]]
        room += min(work[row], limits[row])
    offsets, others = np.zeros(len(limits) + 1, np.int64), np.empty(room, np.int32)
    sums, running = np.empty((room, width), np.float32), np.zeros((size, NARROW), np.float32)
    further = np.zeros((size if width == WIDE else 0, WIDE), np.float32)
    member_lines, y_lines = members.view(np.float32).reshape(1, -1), ys.reshape(1, -1)

    for row in range(len(limits)):
        limit, first = np.uint32(limits[row]), np.uint64(offsets[row])
        found, is_crowded = first, work[row] > 2 * limits[row]  # If crowded, a scan costs less than a touched list.
        for at in range(indptr[row], indptr[row + 1]):
            if at + AHEAD < len(places):  # Places lie all over memory, and waiting for one takes as long as its sums.
                soon = places[at + AHEAD]
                for line in range(starts[soon], min(starts[soon + 1], starts[soon] + 8 * LANES), LANES):
                    prefetch(member_lines, 0, line)
                    prefetch(y_lines, 0, line)
            x, start, stop = xs[at], np.uint64(starts[places[at]]), np.uint64(starts[places[at] + 1])
            for link in range(start, stop):
                other = np.uint32(members[link])
                if other >= limit:
                    break
                if not is_crowded:
                    others[found] = other
                    found += np.uint64(running[other, SHARED] == 0)
                running[other, XY] += x * ys[link]
                running[other, SHARED] += ONE
            if width == WIDE:
                for link in range(start, stop):
                    if members[link] < limit:
                        _add_further(further, members[link], x, ys[link])
        if is_crowded:
            for vector in range(limit):
                others[found] = vector
                found += np.uint64(running[vector, SHARED] != 0)
        for pair in range(first, found):
            touched = np.uint32(others[pair])
            sums[pair, XY], sums[pair, SHARED] = running[touched, XY], running[touched, SHARED]
            running[touched, XY] = running[touched, SHARED] = 0
            if width == WIDE:
                for column in range(NARROW, WIDE):
                    sums[pair, column], further[touched, column] = further[touched, column], 0
        offsets[row + 1] = found
    return offsets, others[: offsets[-1]], sums[: offsets[-1]]


@inline
def _add_further(sums: Floats, other: int, x: float, y: float) -> None:
    sums[other, X] += x
    sums[other, Y] += y
    sums[other, XX] += x * x
    sums[other, YY] += y * y
    sums[other, GAP] += abs(x - y)
    sums[other, OVERLAP] += abs(x) + abs(y) - abs(x - y)


@kernel
def offer_pairs(
    offsets: Ints, others: Ints, values: Floats, own: Ints, items: Ints, scores: Floats, floors: Floats
) -> None:
    """Offer each row's list its values from its floor up, which must be positive, leaving out its `own` position."""
    bits, counts, k = values.view(np.uint32), np.empty(1 << (32 - COARSE), np.int32), items.shape[1]
    for row in range(len(own)):
        start, stop = np.uint64(offsets[row]), np.uint64(offsets[row + 1])
        heap_items, heap_scores, floor, lowest = items[row], scores[row], floors[row], 0
        if offsets[row + 1] - offsets[row] > 2 * k:
            # Positive floats order as their bits do, so a histogram of the leading bits rules out nearly all losers.
            counts.fill(0)
            for pair in range(start, stop):
                counts[bits[pair] >> COARSE] += 1
            lowest, above = len(counts) // 2, 0
            while lowest > 0 and above <= k:
                lowest -= 1
                above += counts[lowest]
        for pair in range(start, stop):
            if bits[pair] >> COARSE >= lowest and values[pair] >= floor and others[pair] != own[row]:
                offer(heap_items, heap_scores, others[pair], values[pair])
                floor = max(floor, heap_scores[0])
        floors[row] = floor


@kernel
def offer_back(
    offsets: Ints, others: Ints, values: Floats, own: Ints, items: Ints, scores: Floats, floors: Floats
) -> None:
    """The mirror image: offer each row's `own` position to the lists of its others."""
    for row in range(len(own)):
        for pair in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            other = np.uint32(others[pair])
            if values[pair] >= floors[other]:
                offer(items[other], scores[other], own[row], values[pair])
                floors[other] = max(floors[other], scores[other, 0])


@kernel
def finish_all(items: Ints, scores: Floats) -> None:
    for row in range(len(items)):
        finish(items[row], scores[row])


@kernel
def sum_chosen_pairs(
    rows: Ints, indptr: Ints, places: Ints, xs: Floats, others: Ints, starts: Ints, spots: Ints, ys: Floats, size: int
) -> Floats:
    """Σxy, the count, Σx and Σy over the places shared by row `rows[p]` of one CSR array and row `others[p]` of another.

    Both have `size` columns. Equal `rows` should stand together, and an other of -1 shares nothing.
    """
    sums = np.zeros((len(rows), 4))
    line, filled_by = np.zeros(size, np.float32), np.full(size, -1, np.int32)
    for pair in range(len(rows)):
        row = rows[pair]
        if pair == 0 or row != rows[pair - 1]:
            for at in range(indptr[row], indptr[row + 1]):
                line[places[at]], filled_by[places[at]] = xs[at], row
        if others[pair] >= 0:
            for at in range(starts[others[pair]], starts[others[pair] + 1]):
                if filled_by[spots[at]] == row:
                    sums[pair, XY] += line[spots[at]] * ys[at]
                    sums[pair, SHARED] += 1
                    sums[pair, X] += line[spots[at]]
                    sums[pair, Y] += ys[at]
    return sums
