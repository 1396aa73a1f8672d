"""The sums of `pairs` for the head of a dense catalog, a band of vectors at a time.

Most users of any item have several of the most popular ones. So a band of those is spread out as a dense table, with
a line for each place, and every later vector adds up the lines of its places, sixteen sums to an instruction. In that
table a stored zero stands as -0, which tells it from a gap.
"""

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.kernels.jit import inline, kernel
from matinee.kernels.pairs import GAP, NARROW, OVERLAP, SHARED, WIDE, XX, XY, YY, X, Y
from matinee.kernels.vectors import LANES, load, magnitude, marks, padded, prefetch_entry, store, zeros

BAND = 4 * LANES
WINDOW = 8192  # Places whose lines stay in cache while all the vectors read them.
AHEAD = 8  # Vectors between a prefetch and its use.


@inline
def _add_narrow(sums: Floats, row: int, lines: Floats, corner: int, places: Ints, xs: Floats) -> int:
    """Add the lines of the leading places that lie in the window, and return how many those are."""
    a = b = c = d = e = f = g = h = zeros()
    at = 0
    while at < len(places) and places[np.uint64(at)] - corner < WINDOW:
        line, x = places[np.uint64(at)] - corner, xs[np.uint64(at)]
        p, q = load(lines, line, 0), load(lines, line, LANES)
        r, s = load(lines, line, 2 * LANES), load(lines, line, 3 * LANES)
        a, b, c, d = a + p * x, b + q * x, c + r * x, d + s * x
        e, f, g, h = e + marks(p), f + marks(q), g + marks(r), h + marks(s)
        at += 1
    for part, more in enumerate((a, b, c, d, e, f, g, h)):
        store(sums, row, part * LANES, load(sums, row, part * LANES) + more)
    return at


@inline
def _add_further(sums: Floats, row: int, lines: Floats, corner: int, places: Ints, xs: Floats) -> None:
    for lane in range(0, BAND, LANES):
        x_sum = y_sum = xx = yy = gap = overlap = zeros()
        for at in range(len(places)):
            y = load(lines, places[at] - corner, lane)
            x = marks(y) * xs[at]
            x_sum, y_sum, xx, yy, gap = x_sum + x, y_sum + y, xx + x * x, yy + y * y, gap + magnitude(x - y)
            overlap += magnitude(x) + magnitude(y) - magnitude(x - y)
        for column, more in ((X, x_sum), (Y, y_sum), (XX, xx), (YY, yy), (GAP, gap), (OVERLAP, overlap)):
            store(sums, row, column * BAND + lane, load(sums, row, column * BAND + lane) + more)


@kernel
def sum_band(indptr: Ints, places: Ints, xs: Floats, n_places: int, width: int) -> Floats:
    """For each of some sorted CSR rows, `width` runs of its sums with each of the first `BAND` of those rows."""
    rows, cursors = len(indptr) - 1, indptr[:-1].copy()
    sums, lines = padded(rows, width * BAND), padded(min(WINDOW, n_places), BAND)
    for corner in range(0, n_places, WINDOW):
        lines.fill(0)
        for row in range(min(BAND, rows)):
            at = cursors[row]
            while at < indptr[row + 1] and places[at] - corner < WINDOW:
                lines[places[at] - corner, row] = xs[at] if xs[at] else np.float32(-0.0)
                at += 1
        for row in range(rows):
            for lane in range(0, 2 * LANES, LANES):
                prefetch_entry(places, cursors[min(row + AHEAD, rows - 1)] + lane)
                prefetch_entry(xs, cursors[min(row + AHEAD, rows - 1)] + lane)
            start, stop = cursors[row], indptr[row + 1]
            if start < stop and places[start] - corner < WINDOW:
                cursors[row] += _add_narrow(sums, row, lines, corner, places[start:stop], xs[start:stop])
                if width == WIDE:
                    _add_further(sums, row, lines, corner, places[start : cursors[row]], xs[start:stop])
    return sums


@kernel
def band_pairs(table: Floats, first: int) -> tuple[Ints, Ints, Floats]:
    """As `sum_pairs` gives them, the pairs in a table of `sum_band` for the rows from `first` on; each pair once."""
    rows, width = len(table), table.shape[1] // BAND
    offsets, others = np.zeros(rows + 1, np.int64), np.empty(rows * BAND, np.int32)
    sums, found = np.empty((rows * BAND, width), np.float32), np.uint64(0)
    for row in range(rows):
        line = table[row]
        for other in range(np.uint64(min(row, BAND))):
            shared = line[np.uint64(SHARED * BAND) + other]
            others[found], sums[found, XY], sums[found, SHARED] = first + np.int64(other), line[other], shared
            for column in range(NARROW, width):
                sums[found, column] = line[np.uint64(column * BAND) + other]
            found += np.uint64(shared > 0)
        offsets[row + 1] = found
    return offsets, others[: offsets[-1]], sums[: offsets[-1]]
