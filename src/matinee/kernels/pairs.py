"""Sums over what two sparse vectors share, and the best few of each vector's pairs."""

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.kernels.jit import kernel
from matinee.kernels.top import finish, offer

# The columns of a table of sums, over the places where both x and y have a value. A narrow table has the first two.
XY, SHARED, X, Y, XX, YY, GAP, OVERLAP = range(8)
NARROW, WIDE = 2, 8
ONE = np.float32(1)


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
    sums, running = np.empty((room, width), np.float32), np.zeros(size * width, np.float32)
    stride, shared = np.uint64(width), np.uint64(SHARED)

    for row in range(len(limits)):
        limit, found = np.uint64(limits[row]), np.uint64(offsets[row])
        is_crowded = work[row] > 2 * limits[row]  # Then one scan costs less than a list of the touched.
        for at in range(indptr[row], indptr[row + 1]):
            x = xs[at]
            for link in range(np.uint64(starts[places[at]]), np.uint64(starts[places[at] + 1])):
                other = np.uint64(members[link])
                if other >= limit:
                    break
                cell, y = other * stride, ys[link]
                if not is_crowded:
                    others[found] = other
                    found += np.uint64(running[cell + shared] == 0)
                running[cell] += x * y
                running[cell + shared] += ONE
                if width == WIDE:
                    line = np.int64(cell)
                    running[line + X] += x
                    running[line + Y] += y
                    running[line + XX] += x * x
                    running[line + YY] += y * y
                    running[line + GAP] += abs(x - y)
                    running[line + OVERLAP] += abs(x) + abs(y) - abs(x - y)
        if is_crowded:
            for vector in range(limit):
                others[found] = vector
                found += np.uint64(running[vector * stride + shared] != 0)
        for pair in range(np.uint64(offsets[row]), found):
            for column in range(stride):
                spot = np.uint64(others[pair]) * stride + column
                sums[pair, column], running[spot] = running[spot], 0
        offsets[row + 1] = found
    return offsets, others[: offsets[-1]], sums[: offsets[-1]]


@kernel
def offer_pairs(
    offsets: Ints, others: Ints, values: Floats, own: Ints, lift: Floats, items: Ints, scores: Floats, floors: Floats
) -> None:
    """Offer each row's list its pairs, at `value * lift[other]`, if that is positive and the other is not its `own`."""
    for row in range(len(own)):
        heap_items, heap_scores, floor = items[row], scores[row], floors[row]
        for pair in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            score = values[pair] * lift[np.uint32(others[pair])]
            if score >= floor and others[pair] != own[row]:
                offer(heap_items, heap_scores, others[pair], score)
                floor = max(floor, heap_scores[0])
        floors[row] = floor


@kernel
def offer_back(
    offsets: Ints, others: Ints, values: Floats, own: Ints, lift: Floats, items: Ints, scores: Floats, floors: Floats
) -> None:
    """The mirror image: offer each row's `own` position to the lists of its others."""
    for row in range(len(own)):
        scale = lift[own[row]]
        for pair in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            other, score = np.uint32(others[pair]), values[pair] * scale
            if score >= floors[other]:
                offer(items[other], scores[other], own[row], score)
                floors[other] = max(floors[other], scores[other, 0])


@kernel
def finish_all(items: Ints, scores: Floats) -> None:
    for row in range(len(items)):
        finish(items[row], scores[row])


@kernel
def sum_chosen_pairs(
    rows: Ints, indptr: Ints, places: Ints, xs: Floats, others: Ints, starts: Ints, spots: Ints, ys: Floats, size: int
) -> tuple[Floats, Floats, Floats]:
    """Σxy, Σx and Σy over the places shared by row `rows[p]` of one CSR array and row `others[p]` of another.

    Both have `size` columns. Equal `rows` should stand together, and an other of -1 shares nothing.
    """
    xy, x, y = np.zeros(len(rows)), np.zeros(len(rows)), np.zeros(len(rows))
    line, filled_by = np.zeros(size, np.float32), np.full(size, -1, np.int32)
    for pair in range(len(rows)):
        row = rows[pair]
        if pair == 0 or row != rows[pair - 1]:
            for at in range(indptr[row], indptr[row + 1]):
                line[places[at]], filled_by[places[at]] = xs[at], row
        if others[pair] >= 0:
            for at in range(starts[others[pair]], starts[others[pair] + 1]):
                if filled_by[spots[at]] == row:
                    xy[pair] += line[spots[at]] * ys[at]
                    x[pair] += line[spots[at]]
                    y[pair] += ys[at]
    return xy, x, y
