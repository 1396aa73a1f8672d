"""The inner loops of the default model."""

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.kernels.jit import kernel
from matinee.kernels.top import finish, offer
from matinee.kernels.vectors import LANES, load, prefetch_entry, store

Runs = tuple[Ints, Ints]  # The offsets and members of CSR rows.
AHEAD = 12  # Places between a prefetch and its use.
RANK_CAP = 4  # The most places that one candidate can cost another.
PLAIN_LIKES = 3  # A history's mean strength is shrunk as if it had so many more entries of strength 1.
TILE = 256  # Items whose axes stay in cache while every row reads them.


@kernel
def add_products(table: Floats, tastes: Floats, axes: Floats) -> None:
    """`table += tastes @ axes`, where `axes` may cover only the first items.

    Unlike BLAS, this adds in place, starts no threads, and rounds a row alike whatever rows stand beside it.
    """
    whole = axes.shape[1] - axes.shape[1] % (4 * LANES)
    for first in range(0, whole, TILE):
        for row in range(len(table)):
            for at in range(first, min(first + TILE, whole), 4 * LANES):
                a, b = load(table, row, at), load(table, row, at + LANES)
                c, d = load(table, row, at + 2 * LANES), load(table, row, at + 3 * LANES)
                for axis in range(len(axes)):
                    x = tastes[row, axis]
                    a, b = a + load(axes, axis, at) * x, b + load(axes, axis, at + LANES) * x
                    c, d = c + load(axes, axis, at + 2 * LANES) * x, d + load(axes, axis, at + 3 * LANES) * x
                for part, sums in enumerate((a, b, c, d)):
                    store(table, row, at + part * LANES, sums)
    for row in range(len(table)):
        for axis in range(len(axes)):
            for at in range(np.uint64(whole), np.uint64(axes.shape[1])):
                table[row, at] += tastes[row, axis] * axes[axis, at]


@kernel
def add_gathered(table: Floats, sums: Floats, codes: Ints) -> None:
    """`table += sums[:, codes]`, where `codes` may cover only the first items."""
    for row in range(len(table)):
        for at in range(np.uint64(len(codes))):
            table[row, at] += sums[row, np.uint32(codes[at])]


@kernel
def weigh_views(indptr: Ints, strength: Floats, unordered: Mask, fading: Floats) -> Floats:
    """Shape (views, entries), in the order of `views.VIEWS`. `fading` has three rows, from the last entry back.

    A history without an order gets the mean over all orders in the fading views, and nothing in `sequence`.
    """
    views = np.zeros((9, len(strength)), np.float32)
    for row in range(len(unordered)):
        first, length = indptr[row], indptr[row + 1] - indptr[row]
        own, average = strength[first : first + length], np.float32(1 / length)
        mean, root = np.float32((own.sum() + PLAIN_LIKES) / (length + PLAIN_LIKES)), np.sqrt(average)
        for at in range(length):
            views[0, first + at], views[1, first + at] = root, average
            views[2, first + at], views[3, first + at] = root * (own[at] >= 1), root * (own[at] - mean)
            views[7, first + at], views[8, first + at] = average * (not unordered[row]), average
        for view in range(3):
            weights = fading[view, :length]
            mass = np.sqrt(weights.sum())
            for lag in range(length if unordered[row] else len(weights)):
                views[4 + view, first + length - 1 - lag] = mass * average if unordered[row] else weights[lag] / mass
    return views


@kernel
def mix_views(indptr: Ints, weights: Floats, views: Floats) -> Floats:
    """Each entry's weight in each source, shape (sources, entries).

    `weights` has shape (histories, sources, views), and `views` has shape (views, entries).
    """
    profiles = np.zeros((weights.shape[1], views.shape[1]), np.float32)
    for row in range(len(weights)):
        for source in range(weights.shape[1]):
            for view in range(len(views)):
                weight = weights[row, source, view]
                if weight != 0:
                    for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                        profiles[source, at] += weight * views[view, at]
    return profiles


@kernel
def sum_followers(
    places: Runs, entries: Ints, reach: Ints, weights: Floats, decay: Floats, lift: Floats
) -> tuple[Ints, Ints, Floats]:
    """A CSR row for each item, of how often each other comes soon after it.

    The item stands at its run of `places` in `entries`. The one at place p adds `weights[p] * decay[gap]` to each of
    the next `reach[p]` entries, and an item's total is multiplied by its `lift`. Weights are positive.
    """
    (starts, spots), room = places, 1
    for row in range(len(starts) - 1):
        room += min(len(decay) * (starts[row + 1] - starts[row]), len(lift))
    offsets, met, sums = np.zeros(len(starts), np.int64), np.empty(room, np.int32), np.empty(room, np.float32)
    totals = np.zeros(len(lift), np.float32)
    for row in range(len(starts) - 1):
        count = np.uint64(offsets[row])
        for at in range(starts[row], starts[row + 1]):
            place, later = spots[at], spots[min(at + AHEAD, len(spots) - 1)]
            prefetch_entry(weights, later)
            prefetch_entry(reach, later)
            for step in range(1, len(decay) + LANES, LANES):
                prefetch_entry(entries, later + step)
            weight, following = weights[place], entries[place + 1 : place + 1 + reach[place]]
            for gap in range(len(following)):
                item = np.uint32(following[gap])
                total, met[count] = totals[item], item
                count += np.uint64(total == 0)
                totals[item] = total + weight * decay[gap]
        for pair in range(np.uint64(offsets[row]), count):
            other = np.uint32(met[pair])
            sums[pair], totals[other] = totals[other] * lift[other], 0
        offsets[row + 1] = count
    return offsets, met, sums


@kernel
def add_peer_votes(
    table: Floats, histories: Runs, shares: Floats, item_users: Runs, chosen: Runs,
    rarity: Floats, masses: Floats, lift: Floats, k: int,
) -> None:  # fmt: skip
    """Let each history's `k` closest users vote for the items that they chose, with the sum of its `shares` in all.

    Closeness is the `rarity` of the shared items, squared, over the user's length. A user whose whole mass of rarity
    is shared has nothing to add, and is usually the history's own row.
    """
    (indptr, items), (firsts, users), (starts, choices) = histories, item_users, chosen
    shared, met = np.zeros(len(masses), np.float32), np.empty(len(masses) + 1, np.int32)
    peers, votes = np.empty(k, np.int32), np.empty(k, np.float32)
    for row in range(len(table)):
        count, share = 0, np.float32(0)
        for at in range(indptr[row], indptr[row + 1]):
            share += shares[at]
            if items[at] < len(rarity):
                weight = rarity[items[at]]
                for other in users[firsts[items[at]] : firsts[items[at] + 1]]:
                    user = np.uint32(other)
                    met[count] = user
                    count += shared[user] == 0
                    shared[user] += weight
        for slot in range(k):
            peers[slot], votes[slot] = -1, 0
        for peer in met[:count]:
            mass, shared[peer] = shared[peer], 0
            if mass * mass < 5 * votes[0]:  # Too little at any length, which is far away in memory.
                continue
            vote = mass * mass / np.float32(starts[peer + 1] - starts[peer] + 5)
            if vote >= votes[0] and mass < np.float32(0.9999) * masses[peer]:
                offer(peers, votes, peer, vote)
        finish(peers, votes)
        line, total = table[row], np.float32(0)
        for slot in range(k):
            total += votes[slot]
        for slot in range(k):
            if peers[slot] >= 0:
                vote = share * votes[slot] / total
                for choice in choices[starts[peers[slot]] : starts[peers[slot] + 1]]:
                    line[np.uint32(choice)] += vote * lift[np.uint32(choice)]


@kernel
def borrow(table: Floats, starts: Ints, lenders: Ints, shares: Floats) -> None:
    """Move the score of each of the last items toward those of its CSR row of `lenders`, by their `shares`."""
    first = table.shape[1] - (len(starts) - 1)
    for line in table:
        for row in range(len(starts) - 1):
            own = moved = line[first + row]
            for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                moved += shares[at] * (line[np.uint32(lenders[at])] - own)
            line[first + row] = moved


@kernel
def rank_loss(signals: Floats, gains: Floats, weights: Floats, slopes: Floats) -> float:
    """Σ gain · log(1 + smooth rank) over the wanted candidates; `slopes` receives its gradient in `weights`.

    Query q scores its candidates as `weights[q] @ signals[q]`. A candidate that leads the wanted one by x adds
    1 / (e⁻ˣ + 1 / RANK_CAP) to its rank. With no cap this is the softmax loss; with one, a wild score counts as a
    few places lost and no more. A negative gain marks an empty slot.
    """
    terms, size = signals.shape[1], signals.shape[2]
    odds, pull, change = np.empty(size, np.float32), np.empty(size, np.float32), np.empty(size, np.float32)
    loss, damping = 0.0, np.float32(1 / RANK_CAP)
    for query in range(len(signals)):
        values, gain = signals[query], gains[query]
        for at in range(size):
            odds[at] = pull[at] = 0
        for term in range(terms):
            for at in range(size):
                odds[at] += weights[query, term] * values[term, at]
        highest = np.float32(-np.inf)
        for at in range(size):
            highest = max(highest, odds[at])
        for at in range(size):
            odds[at] = np.exp(max(odds[at] - highest, np.float32(-60))) * np.float32(gain[at] >= 0)
        for wanted in range(size):
            if gain[wanted] > 0:
                own, rank, total = odds[wanted], np.float32(1), np.float32(0)
                for at in range(size):
                    inverse = np.float32(1) / (own + damping * odds[at])
                    rank += odds[at] * inverse
                    change[at] = (odds[at] * inverse) * (own * inverse)
                    total += change[at]
                loss += gain[wanted] * np.log(rank)
                scale = gain[wanted] / rank
                for at in range(size):
                    pull[at] += scale * change[at]
                pull[wanted] -= scale * total
        for term in range(terms):
            slope = np.float32(0)
            for at in range(size):
                slope += pull[at] * values[term, at]
            slopes[query, term] = slope
    return loss
