"""`profile @ weights`, where a profile is one number for each entry of a history."""

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.kernels.jit import kernel
from matinee.kernels.top import finish, offer, offer_run
from matinee.kernels.vectors import LANES, load, padded, prefetch, store, zeros

SCAN_ADVANTAGE = 16  # Scanning a row of scores costs about this much less an item than visiting the touched ones.
AHEAD = np.uint64(16)  # Entries between a prefetch and its use.


@kernel
def add_sparse(
    table: Floats, indptr: Ints, items: Ints, profile: Floats, starts: Ints, targets: Ints, weights: Floats
) -> None:
    """Add to each row of `table` its history's profile times CSR weights. Items past their last row add nothing."""
    for row in range(len(table)):
        line = table[row]
        for at in range(indptr[row], indptr[row + 1]):
            scale = profile[at]
            if scale != 0 and items[at] < len(starts) - 1:
                for link in range(np.uint64(starts[items[at]]), np.uint64(starts[items[at] + 1])):
                    line[np.uint32(targets[link])] += scale * weights[link]


@kernel
def add_dense(table: Floats, indptr: Ints, items: Ints, profile: Floats, weights: Floats) -> None:
    """The same for dense weights, which may cover only the first items.

    The time goes into fetching their rows, so four are read side by side.
    """
    sources, scales = np.zeros(4, np.uint32), np.zeros(4, np.float32)
    for row in range(len(table)):
        line, waiting = table[row], 0
        for at in range(indptr[row], indptr[row + 1]):
            if profile[at] != 0 and items[at] < len(weights):
                sources[waiting], scales[waiting] = items[at], profile[at]
                waiting += 1
            if waiting == 4:
                a, b, c, d = weights[sources[0]], weights[sources[1]], weights[sources[2]], weights[sources[3]]
                p, q, r, s, waiting = scales[0], scales[1], scales[2], scales[3], 0
                for item in range(len(a)):
                    line[item] += p * a[item] + q * b[item] + r * c[item] + s * d[item]
        for last in range(waiting):
            a, p = weights[sources[last]], scales[last]
            for item in range(len(a)):
                line[item] += p * a[item]


@kernel
def top_products(
    indptr: Ints, sources: Ints, profile: Floats, dense: Floats, starts: Ints, targets: Ints, weights: Floats,
    allowed: Mask, skip_indptr: Ints, skipped: Ints, items: Ints, scores: Floats,
) -> None:  # fmt: skip
    """The lists that `select` would take from the sum of both products, on one line that stays in cache.

    Where a history touches few items, it costs only those.
    """
    table = np.zeros((1, len(allowed)), np.float32)
    line = table[0]
    for row in range(len(items)):
        best_items, best_scores, own = items[row], scores[row], indptr[row : row + 2]
        add_dense(table, own, sources, profile, dense)
        add_sparse(table, own, sources, profile, starts, targets, weights)
        skips, touched = skipped[skip_indptr[row] : skip_indptr[row + 1]], 0
        for item in skips:
            line[item] = -np.inf
        for source in sources[own[0] : own[1]]:
            touched += starts[source + 1] - starts[source] if source < len(starts) - 1 else 0
        # Untouched items score 0, so none can make the list once it holds n earlier ones of 0 or more.
        scanned, least = 0, len(line) if touched * SCAN_ADVANTAGE >= len(line) else dense.shape[1]
        while scanned < len(line) and (scanned < least or best_scores[0] < 0):
            run = line[scanned : max(least, scanned + 256)]
            offer_run(best_items, best_scores, run, scanned, allowed)
            run.fill(0)
            scanned += len(run)
        for source in sources[own[0] : own[1] if scanned < len(line) else own[0]]:
            if source < len(starts) - 1:
                for link in range(np.uint64(starts[source]), np.uint64(starts[source + 1])):
                    target = np.uint32(targets[link])
                    if line[target] >= best_scores[0] and line[target] > 0 and allowed[target]:
                        offer(best_items, best_scores, targets[link], line[target])
                    line[target] = 0
        for item in skips:
            line[item] = 0
        finish(best_items, best_scores)


@kernel
def gram_times(indptr: Ints, columns: Ints, values: Floats, table: Floats) -> Floats:
    """XᵀX @ `table`, for a CSR array X and a table of two vectors a row. Each row of X is read once for both steps."""
    product = padded(len(table), 2 * LANES)
    for row in range(len(indptr) - 1):
        first = second = zeros()
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            column, later = columns[at], columns[min(at + AHEAD, np.uint64(len(columns) - 1))]
            for lane in (0, LANES):
                prefetch(table, later, lane)
                prefetch(product, later, lane)
            first += load(table, column, 0) * values[at]
            second += load(table, column, LANES) * values[at]
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            column = columns[at]
            store(product, column, 0, load(product, column, 0) + first * values[at])
            store(product, column, LANES, load(product, column, LANES) + second * values[at])
    return product
