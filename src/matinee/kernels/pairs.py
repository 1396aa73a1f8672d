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
STRIDE, NEXT = np.uint64(NARROW), np.uint64(1)  # Unsigned, which spares the test for negative indices.
AHEAD, WINDOW = 4, 1024  # In places.
COARSE = 20  # The bits of a float that a histogram drops, which leaves eight bins to each power of two.


@inline
def _fetch(members: Floats, ys: Floats, start: int) -> None:
    """Start loading a place's first entries. Places lie all over memory, and the wait takes as long as the sums.

    `prefetch` takes float tables, so both arrays come viewed as a table of one row.
    """
    for line in range(start, start + 6 * LANES, LANES):
        prefetch(members, 0, line)
        prefetch(ys, 0, line)


@inline
def _add_further(sums: Floats, pair: int, x: float, y: float) -> None:
    sums[pair, X] += x
    sums[pair, Y] += y
    sums[pair, XX] += x * x
    sums[pair, YY] += y * y
    sums[pair, GAP] += abs(x - y)
    sums[pair, OVERLAP] += abs(x) + abs(y) - abs(x - y)


@kernel
def sum_pairs(
    indptr: Ints, places: Ints, xs: Floats, starts: Ints, members: Ints, ys: Floats, size: int, width: int
) -> tuple[Ints, Ints, Floats]:
    """Pair each CSR row x with every vector y that shares a place with it: CSR offsets, the ys, and their sums.

    The `size` vectors y come by place, as CSR too. The cost follows the pairs that exist, however large `size` is.
    """
    rows, room = len(indptr) - 1, 1
    for row in range(rows):
        work = 0
        for at in range(indptr[row], indptr[row + 1]):
            work += starts[places[at] + 1] - starts[places[at]]
        room += min(work, size)
    offsets, others, sums = np.zeros(rows + 1, np.int64), np.empty(room, np.int32), np.empty((room, width), np.float32)
    running, further = np.zeros(size * NARROW, np.float32), np.zeros((size * (width == WIDE), WIDE), np.float32)
    member_lines, y_lines = members.view(np.float32).reshape(1, -1), ys.reshape(1, -1)
    start_lines = starts.view(np.float32).reshape(1, -1)  # Even where a place starts is far away in memory.

    for row in range(rows):
        found = np.uint64(offsets[row])
        for at in range(indptr[row], indptr[row + 1]):
            prefetch(start_lines, 0, places[min(at + 3 * AHEAD, len(places) - 1)] * (starts.itemsize // 4))
            _fetch(member_lines, y_lines, starts[places[min(at + AHEAD, len(places) - 1)]])
            x, start, stop = xs[at], np.uint64(starts[places[at]]), np.uint64(starts[places[at] + 1])
            for link in range(start, stop):
                member, term = members[link], x * ys[link]
                cell = np.uint32(member) * STRIDE
                products, shared = running[cell], running[cell + NEXT]
                running[cell], running[cell + NEXT], others[found] = products + term, shared + ONE, member
                found += np.uint64(shared == 0)  # Kept only on the first touch, with no branch.
            if width == WIDE:
                for link in range(start, stop):
                    _add_further(further, members[link], x, ys[link])
        for pair in range(np.uint64(offsets[row]), found):
            touched = np.uint32(others[pair]) * STRIDE
            sums[pair, XY], sums[pair, SHARED] = running[touched], running[touched + NEXT]
            running[touched] = running[touched + NEXT] = 0
            if width == WIDE:
                for column in range(NARROW, WIDE):
                    sums[pair, column], further[others[pair], column] = further[others[pair], column], 0
        offsets[row + 1] = found
    return offsets, others[: offsets[-1]], sums[: offsets[-1]]


@kernel
def sum_earlier_pairs(
    indptr: Ints, places: Ints, xs: Floats, starts: Ints, members: Ints, ys: Floats, first: int, width: int
) -> tuple[Ints, Ints, Floats]:
    """`sum_pairs` for a dense catalog: the rows are the vectors from `first` on, and meet only those before them.

    Both arrays must have sorted indices. All rows take a window of places in turn, while it is in the cache.
    """
    rows, size = len(indptr) - 1, first + len(indptr) - 1
    sums, cursors = np.zeros((rows * size, width), np.float32), indptr[:-1].copy()
    running, stride = sums.reshape(-1), np.uint64(width)
    member_lines, y_lines = members.view(np.float32).reshape(1, -1), ys.reshape(1, -1)
    for window_end in range(WINDOW, len(starts) + WINDOW, WINDOW):
        for row in range(rows):
            at, own, corner = cursors[row], first + row, np.uint64(row * size * width)
            while at < indptr[row + 1] and places[at] < window_end:
                _fetch(member_lines, y_lines, starts[places[min(at + AHEAD, len(places) - 1)]])
                x, start = xs[at], np.uint64(starts[places[at]])
                link = start
                while members[link] != own:
                    cell = corner + np.uint32(members[link]) * stride
                    running[cell] += x * ys[link]
                    running[cell + NEXT] += ONE
                    link += NEXT
                if width == WIDE:
                    for again in range(start, link):
                        _add_further(sums, row * size + members[again], x, ys[again])
                at += 1
            cursors[row] = at

    offsets, others, found = np.zeros(rows + 1, np.int64), np.empty(rows * size, np.int32), 0
    for row in range(rows):
        for other in range(first + row):
            if sums[row * size + other, SHARED]:
                for column in range(width):
                    sums[found, column] = sums[row * size + other, column]
                others[found] = other
                found += 1
        offsets[row + 1] = found
    return offsets, others[:found], sums[:found]


@kernel
def offer_pairs(
    offsets: Ints, others: Ints, values: Floats, own: Ints, items: Ints, scores: Floats, floors: Floats
) -> None:
    """Offer each row's list its values from its floor up, leaving out its `own` position."""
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
    """The first four sums for row `rows[p]` of one CSR array and row `others[p]` of another.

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
