"""Sums over what two sparse vectors share."""

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.kernels.jit import inline, kernel
from matinee.kernels.vectors import LANES, prefetch_entry

# The columns of a table of sums, over the places where both x and y have a value. A narrow table has the first two.
XY, SHARED, X, Y, XX, YY, GAP, OVERLAP = range(8)
NARROW, WIDE = 2, 8
ONE = np.float32(1)
STRIDE, NEXT = np.uint64(NARROW), np.uint64(1)  # Unsigned, which spares the test for negative indices.
AHEAD = 6  # Places between a prefetch and its use.


@inline
def fetch(members: Ints, ys: Floats, start: int, stop: int) -> None:
    """Start loading a place's first entries. Places lie all over memory, and the wait takes as long as the sums."""
    for step in range(0, 4 * LANES, LANES):
        prefetch_entry(members, min(start + step, stop))
        prefetch_entry(ys, min(start + step, stop))


@inline
def add_further(sums: Floats, pair: int, x: float, y: float) -> None:
    sums[pair, X] += x
    sums[pair, Y] += y
    sums[pair, XX] += x * x
    sums[pair, YY] += y * y
    sums[pair, GAP] += abs(x - y)
    sums[pair, OVERLAP] += abs(x) + abs(y) - abs(x - y)


@kernel
def count_terms(indptr: Ints, places: Ints, starts: Ints) -> Ints:
    """How many terms each row's sums have in `sum_pairs`."""
    terms = np.zeros(len(indptr) - 1, np.int64)
    for row in range(len(terms)):
        for place in places[indptr[row] : indptr[row + 1]]:
            terms[row] += starts[np.uint32(place) + NEXT] - starts[np.uint32(place)]
    return terms


@kernel
def sum_pairs(
    indptr: Ints, places: Ints, xs: Floats, starts: Ints, members: Ints, ys: Floats, size: int, width: int
) -> tuple[Ints, Ints, Floats]:
    """Pair each CSR row x with every vector y that shares a place with it: CSR offsets, the ys, and their sums.

    The `size` vectors y come by place, as CSR too. The cost follows the pairs that exist, however large `size` is.
    """
    rows, room = len(indptr) - 1, 1
    for terms in count_terms(indptr, places, starts):
        room += min(terms, size)
    offsets, others, sums = np.zeros(rows + 1, np.int64), np.empty(room, np.int32), np.empty((room, width), np.float32)
    running, further = np.zeros(size * NARROW, np.float32), np.zeros((size * (width == WIDE), WIDE), np.float32)

    for row in range(rows):
        found = np.uint64(offsets[row])
        for at in range(indptr[row], indptr[row + 1]):
            prefetch_entry(starts, places[min(at + 3 * AHEAD, len(places) - 1)])
            later = places[min(at + AHEAD, len(places) - 1)]
            fetch(members, ys, starts[later], starts[later + 1])
            x, start, stop = xs[at], np.uint64(starts[places[at]]), np.uint64(starts[places[at] + 1])
            for link in range(start, stop):
                member, term = members[link], x * ys[link]
                cell = np.uint32(member) * STRIDE
                products, shared = running[cell], running[cell + NEXT]
                running[cell], running[cell + NEXT], others[found] = products + term, shared + ONE, member
                found += np.uint64(shared == 0)  # Kept only on the first touch, with no branch.
            if width == WIDE:
                for link in range(start, stop):
                    add_further(further, members[link], x, ys[link])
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
