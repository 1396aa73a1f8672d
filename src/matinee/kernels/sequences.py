"""Evidence for what comes next: item-to-item links, session neighbors, and a person's own habits."""

from typing import NamedTuple

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.kernels.jit import inline, kernel
from matinee.kernels.top import finish, offer

# The channels of a link from item i to item j: how often j was chosen near i, for each time that i was.
NEXT, AFTER, BEFORE, WITH, LATELY, CHANNELS = range(6)
REACH, REACH_STEPS = 64, 10  # How many events, and how many steps, count as near.

# The columns of evidence for a candidate. The first two groups have one column for each channel.
FROM_LAST, FROM_RECENT = 0, CHANNELS
FROM_ALL, FROM_PREVIOUS, SUPPORT, TWO_HOPS, VOTES, VOTES_AHEAD, VOTES_LATELY, MERIT, SHARED = range(10, 19)
# The columns of a person's own use of it, which are 0 for an item that is new to them. Seconds count back from now.
COUNT, FAST, MEDIUM, SLOW, STEPS_SINCE, STEPS_KNOWN, SECONDS_SINCE, SECONDS_KNOWN, STRENGTH, OWN = range(10)
# The columns that describe a query as a whole.
EVENTS, STEPS, DISTINCT, LAST_SIZE, LAST_USERS, CLOSEST, CLOSENESS, WHOLE = range(8)

LONGEST = 2000  # The latest events of a history that are read.
SOURCES, MATCHED = 64, 24  # The latest distinct items whose links are followed, and that find neighbors.
NEIGHBORS, SEEDS, SEED_LINKS = 100, 24, 48
MOST_TOUCHED = 1 << 14


class Steps(NamedTuple):
    """Timelines of choices in CSR layout. A step is a run of one person's events that happened at once."""

    indptr: Ints
    items: Ints
    steps: Ints  # Rises by one from each step to the next.
    times: Ints
    strengths: Floats


class Index(NamedTuple):
    """What a log says of each item. `links` and `postings` are runs by item, the best or the latest first."""

    link_indptr: Ints
    links: Ints
    link_values: Floats  # Shape (links, CHANNELS).
    posting_indptr: Ints
    postings: Ints  # Shape (postings, 2): a user, and where in `items` they last chose the item.
    indptr: Ints  # This and the next three hold the log's timelines.
    items: Ints
    steps: Ints
    ages: Floats  # The share of the log's events that came later.
    users: Floats  # How many chose each item.
    trending: Ints


class Queries(NamedTuple):
    """Query q has the events from `starts[q]` to `stops[q]`, and a cart of the same form, which may be empty."""

    starts: Ints
    stops: Ints
    rows: Ints  # The user in the index, who is no neighbor of their own; or -1.
    cart_starts: Ints
    cart_stops: Ints
    cart_items: Ints


@inline
def _slot(slots: Ints, keys: Ints, table: Floats, size: int, key: int) -> tuple[int, int]:
    """The row of `table` for `key`, blank if it is new, and the rows now in use. `slots` need never be cleared.

    Once the table is full, its last row takes all new keys and is never read.
    """
    slot = int(slots[key])
    if 0 <= slot < size and keys[slot] == key:
        return slot, size
    slots[key], keys[size] = size, key
    for column in range(table.shape[1]):
        table[size, column] = 0
    return size, min(size + 1, len(keys) - 1)


@kernel
def count_links(
    sources: Ints, starts: Ints, stops: Ints, events: Ints, owners: Ints, log: Steps, baskets: Ints,
    as_source: Floats, as_target: Floats, fresh: Floats, rarity: Floats, most: int,
) -> tuple[Ints, Ints, Floats]:  # fmt: skip
    """The `most` strongest links of each source, from its events `events[starts[s] : stops[s]]`: lengths and runs."""
    lengths, links = np.zeros(len(sources), np.int64), np.empty(len(sources) * most, np.int32)
    values, filled = np.empty((len(links), CHANNELS), np.float32), 0
    slots, keys = np.empty(len(rarity), np.int32), np.empty(len(rarity) + 1, np.int32)
    table = np.empty((len(keys), CHANNELS), np.float32)
    best, merits = np.empty(most, np.int32), np.empty(most, np.float32)
    for nth, source in enumerate(sources):
        size, total, total_fresh = 0, 1.0, 0.1
        for at in events[starts[nth] : stops[nth]]:
            total, total_fresh = total + as_source[at], total_fresh + as_source[at] * fresh[at]
            for other in range(max(log.indptr[owners[at]], at - REACH), min(log.indptr[owners[at] + 1], at + REACH)):
                gap = log.steps[other] - log.steps[at]
                if abs(gap) > REACH_STEPS or log.items[other] == source:
                    continue
                slot, size = _slot(slots, keys, table, size, log.items[other])
                weight = as_source[at] * as_target[other]
                near = weight / np.float32(np.sqrt(max(abs(gap), 1)))
                table[slot, NEXT] += weight * (gap == 1)
                table[slot, AFTER] += near * (gap > 0)
                table[slot, BEFORE] += near * (gap < 0)
                table[slot, WITH] += weight * (baskets[other] == baskets[at])
                table[slot, LATELY] += near * fresh[at]
        best[:], merits[:] = -1, -np.inf
        for slot in range(size):
            offer(best, merits, keys[slot], _nearness(table, slot) * rarity[keys[slot]])
        finish(best, merits)
        lengths[nth] = min(size, most)
        for item in best[: lengths[nth]]:
            links[filled] = item
            for channel in range(CHANNELS):
                values[filled, channel] = table[slots[item], channel] / (total_fresh if channel == LATELY else total)
            filled += 1
    return lengths, links[:filled].copy(), values[:filled].copy()


@inline
def _nearness(values: Floats, at: int) -> np.float32:
    return np.float32(values[at, NEXT] + values[at, AFTER] + values[at, BEFORE] + 2 * values[at, WITH])


@kernel
def gather_evidence(
    log: Steps, queries: Queries, index: Index, end: int, n_items: int, most_own: int, most_new: int
) -> tuple[Ints, Ints, Floats, Floats, Floats]:
    """Each query's candidates, in CSR layout: its own items, latest first, then the most promising others.

    Also gives their evidence, of shapes (candidates, SHARED) and (candidates, OWN), and (queries, WHOLE).
    Now is `end`, the end of the log, or a history's last event if that is later.
    """
    count, room = len(queries.starts), 0
    for query in range(count):
        room += min(queries.stops[query] - queries.starts[query], most_own) + most_new + len(index.trending)
    indptr, candidates = np.zeros(count + 1, np.int64), np.empty(room, np.int32)
    shared, own = np.empty((room, SHARED), np.float32), np.zeros((room, OWN), np.float32)
    whole = np.zeros((count, WHOLE), np.float32)
    slots, keys = np.empty(n_items, np.int32), np.empty(MOST_TOUCHED, np.int32)
    table, habits = np.empty((MOST_TOUCHED, SHARED), np.float32), np.empty((LONGEST + SOURCES, OWN), np.float32)
    user_slots = np.empty(len(index.indptr), np.int32)
    ages = np.empty(LONGEST + SOURCES, np.float32)
    for query in range(count):
        in_cart, known = _read_history(log, queries, query, end, slots, keys, table, habits, ages, whole[query])
        size = _follow_links(index, slots, keys, table, ages[: min(known, SOURCES)], known, whole[query])
        size = _ask_neighbors(
            index, queries.rows[query], user_slots, slots, keys, table, ages, known, size, whole[query]
        )
        size = _hop(index, slots, keys, table, size)
        chosen = _shortlist(index, slots, keys, table, habits, in_cart, known, size, most_own, most_new)
        for at, slot in enumerate(chosen, indptr[query]):
            candidates[at] = keys[slot]
            for column in range(SHARED):
                shared[at, column] = table[slot, column]
            for column in range(OWN if slot < known else 0):
                own[at, column] = habits[slot, column]
        indptr[query + 1] = indptr[query] + len(chosen)
    return indptr, candidates[: indptr[-1]], shared[: indptr[-1]], own[: indptr[-1]], whole


@kernel
def _read_history(
    log: Steps, queries: Queries, query: int, end: int, slots: Ints, keys: Ints, table: Floats, habits: Floats,
    ages: Floats, whole: Floats,
) -> tuple[int, int]:  # fmt: skip
    """Give the first slots to the cart and the next to the history, latest first; return where each group ends.

    `ages` gets the steps since each was chosen, where a cart is the latest step.
    """
    size, stop = 0, queries.stops[query]
    start = max(queries.starts[query], stop - LONGEST)
    for item in queries.cart_items[queries.cart_starts[query] : queries.cart_stops[query]][-SOURCES:]:
        slot, size = _slot(slots, keys, table, size, item)
        ages[slot], habits[slot] = 0, 0
    in_cart = size
    for at in range(stop - 1, start - 1, -1):
        before, age = size, log.steps[stop - 1] - log.steps[at]
        slot, size = _slot(slots, keys, table, size, log.items[at])
        habit, seconds = habits[slot], 1 + max(end, log.times[stop - 1]) - log.times[at]
        if size > before:
            habit[:], ages[slot] = 0, age + (in_cart > 0)
            habit[STEPS_SINCE], habit[SECONDS_SINCE] = 1 + age, seconds
        habit[STRENGTH] = max(habit[STRENGTH], 1 + log.strengths[at])
        if habit[STEPS_KNOWN] != 1 + age:  # Two lines of one order are one choice.
            habit[COUNT] += 1
            habit[FAST] += 1 / (1 + age) ** 2
            habit[MEDIUM] += 1 / (1 + age / 4) ** 2
            habit[SLOW] += 1 / (1 + age / 16) ** 2
            habit[STEPS_KNOWN], habit[SECONDS_KNOWN] = 1 + age, seconds
            whole[EVENTS] += 1
        whole[STEPS] = 1 + age
    whole[DISTINCT] = size - in_cart
    return in_cart, size


@kernel
def _follow_links(index: Index, slots: Ints, keys: Ints, table: Floats, ages: Floats, known: int, whole: Floats) -> int:
    """Average the links of the last step's items, of the recent ones, and of all. Returns the slots in use."""
    size = known
    recent, lasting = 1 / (1 + ages) ** np.float32(1.5), 1 / (1 + ages / 8)
    last, previous = max((ages == 0).sum(), 1), max((ages == 1).sum(), 1)
    recent /= recent.sum()
    lasting /= lasting.sum()
    whole[LAST_SIZE] = last
    for source in range(len(ages)):
        item = keys[source]
        if item >= len(index.users):  # It was added to the catalog later.
            continue
        as_last, as_previous = np.float32((ages[source] == 0) / last), np.float32((ages[source] == 1) / previous)
        whole[LAST_USERS] += as_last * index.users[item]
        for link in range(index.link_indptr[item], index.link_indptr[item + 1]):
            slot, size = _slot(slots, keys, table, size, index.links[link])
            for channel in range(CHANNELS):
                table[slot, FROM_LAST + channel] += as_last * index.link_values[link, channel]
                table[slot, FROM_RECENT + channel] += recent[source] * index.link_values[link, channel]
            nearness = _nearness(index.link_values, link)
            table[slot, FROM_ALL] += lasting[source] * nearness
            table[slot, FROM_PREVIOUS] += as_previous * nearness
            table[slot, SUPPORT] += lasting[source]
            table[slot, MERIT] += recent[source] * nearness
    return size


@kernel
def _ask_neighbors(
    index: Index, row: int, user_slots: Ints, slots: Ints, keys: Ints, table: Floats, ages: Floats, known: int,
    size: int, whole: Floats,
) -> int:  # fmt: skip
    """Let the users who lately chose the same items vote for what they chose around them (Garg et al. 2019)."""
    room, found, norm = 1, 0, 1e-9
    for item in keys[: min(known, MATCHED)]:
        room += index.posting_indptr[item + 1] - index.posting_indptr[item] if item < len(index.users) else 0
    users, anchors, overlaps = np.empty(room, np.int32), np.empty(room, np.int32), np.empty((room, 1), np.float32)
    for source in range(min(known, MATCHED)):
        item = keys[source]
        if item >= len(index.users):  # It was added to the catalog later.
            continue
        weight = np.log(2 + len(index.indptr) / (1 + index.users[item])) / np.sqrt(1 + ages[source])
        norm += weight
        for posting in range(index.posting_indptr[item], index.posting_indptr[item + 1]):
            before = found
            slot, found = _slot(user_slots, users, overlaps, found, index.postings[posting, 0])
            overlaps[slot, 0] += weight
            if found > before:  # Sources come latest first, so this is the latest item that the two share.
                anchors[slot] = index.postings[posting, 1]
    best, likeness = np.full(NEIGHBORS, -1, np.int32), np.full(NEIGHBORS, -np.inf, np.float32)
    for slot in range(found):
        length = index.indptr[users[slot] + 1] - index.indptr[users[slot]]
        alike = (overlaps[slot, 0] / norm) ** 2 / np.sqrt(4 + length) / (1 + index.ages[anchors[slot]])
        if users[slot] != row and alike >= likeness[0]:
            offer(best, likeness, slot, alike)
    for nth in range(NEIGHBORS):
        if best[nth] >= 0:
            whole[CLOSEST], whole[CLOSENESS] = max(whole[CLOSEST], likeness[nth]), whole[CLOSENESS] + likeness[nth]
    for nth in range(NEIGHBORS):
        if best[nth] < 0:
            continue
        user, anchor, vote = users[best[nth]], anchors[best[nth]], likeness[nth] / whole[CLOSENESS]
        keen = vote * likeness[nth] / whole[CLOSEST]
        for at in range(max(index.indptr[user], anchor - REACH // 2), min(index.indptr[user + 1], anchor + REACH // 2)):
            slot, size = _slot(slots, keys, table, size, index.items[at])
            gap = index.steps[at] - index.steps[anchor]
            table[slot, VOTES] += vote
            table[slot, VOTES_AHEAD] += keen / gap**2 if gap > 0 else 0
            table[slot, VOTES_LATELY] += keen / (1 + 30 * index.ages[at]) ** 2
            table[slot, MERIT] += keen
    return size


@kernel
def _hop(index: Index, slots: Ints, keys: Ints, table: Floats, size: int) -> int:
    """Follow the links of the best candidates in turn, which reaches items that sparse counts miss."""
    seeds, merits, total = np.full(SEEDS, -1, np.int32), np.zeros(SEEDS, np.float32), 1e-9
    for slot in range(size):
        if table[slot, MERIT] > merits[0]:
            offer(seeds, merits, keys[slot], table[slot, MERIT])
    total += merits.sum()
    for nth, seed in enumerate(seeds):
        if seed < 0:
            continue
        for link in range(
            index.link_indptr[seed], min(index.link_indptr[seed + 1], index.link_indptr[seed] + SEED_LINKS)
        ):
            slot, size = _slot(slots, keys, table, size, index.links[link])
            share = merits[nth] / total * _nearness(index.link_values, link)
            table[slot, TWO_HOPS] += share
            table[slot, MERIT] += share
    return size


@kernel
def _shortlist(
    index: Index, slots: Ints, keys: Ints, table: Floats, habits: Floats, in_cart: int, known: int, size: int,
    most_own: int, most_new: int,
) -> Ints:  # fmt: skip
    """The slots of the most used of the own items, of the best new ones, and of whatever else is trending."""
    if not known:
        return np.zeros(0, np.int32)
    own, uses = np.full(min(most_own, known - in_cart), -1, np.int32), np.zeros(most_own, np.float32)
    for slot in range(in_cart, known):
        offer(own, uses[: len(own)], slot, habits[slot, SLOW] + habits[slot, MEDIUM])
    finish(own, uses[: len(own)])
    if not most_new:
        return own
    new, merits = np.full(most_new, -1, np.int32), np.zeros(most_new, np.float32)
    for slot in range(known, size):
        if table[slot, MERIT] > merits[0]:
            offer(new, merits, slot, table[slot, MERIT])
    least = merits[0]
    finish(new, merits)
    rest, count = np.empty(len(index.trending), np.int32), 0
    for item in index.trending:
        slot, size = _slot(slots, keys, table, size, item)
        if known <= slot < size and table[slot, MERIT] <= least and not (new == slot).any():
            rest[count], count = slot, count + 1
    return np.concatenate((own, new[new >= 0], rest[:count]))
