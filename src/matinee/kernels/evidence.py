"""Evidence for what comes next: item-to-item links, session neighbors, and a person's own habits."""

from typing import NamedTuple

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.kernels.jit import kernel
from matinee.kernels.sequences import CHANNELS, REACH, Steps, nearness_of, slot_of
from matinee.kernels.top import Int, finish, offer

# The columns of evidence for a candidate. The first two groups have one column for each channel.
FROM_LAST, FROM_RECENT = 0, CHANNELS
FROM_ALL, FROM_PREVIOUS, SUPPORT, TWO_HOPS, VOTES, VOTES_AHEAD, VOTES_LATELY, MERIT = range(10, 18)
BEST_LINK, BACK, BACK_TO_OWN, BACK_TO_LAST, SHARED = range(18, 23)
# The columns of a person's own use of it, which are 0 for an item that is new to them. Seconds count back from now.
COUNT, FAST, MEDIUM, SLOW, STEPS_SINCE, STEPS_KNOWN, SECONDS_SINCE, SECONDS_KNOWN, STRENGTH, OWN = range(10)
# The columns that describe a query as a whole.
EVENTS, STEPS, DISTINCT, LAST_SIZE, LAST_USERS, CLOSEST, CLOSENESS, WHOLE = range(8)

LONGEST = 2000  # The latest events of a history that are read.
SOURCES, MATCHED = 64, 24  # The latest distinct items whose links are followed, and that find neighbors.
NEIGHBORS, SEEDS, SEED_LINKS, BACK_LINKS = 100, 24, 48, 24
MOST_TOUCHED = 1 << 14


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


@kernel
def gather_evidence(
    log: Steps, queries: Queries, index: Index, end: int, n_items: int, most_own: int, most_new: int
) -> tuple[Ints, Ints, Floats, Floats, Floats]:
    """Each query's candidates, in CSR layout: its own items, the most used first, then the best others.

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
        _look_back(index, slots, keys, table, ages, known, size, chosen)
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
    for at in range(max(queries.cart_starts[query], queries.cart_stops[query] - SOURCES), queries.cart_stops[query]):
        slot, size = slot_of(slots, keys, table, size, queries.cart_items[at])
        ages[slot] = 0
        for column in range(OWN):
            habits[slot, column] = 0
    in_cart = size
    for at in range(stop - 1, start - 1, -1):
        before, age = size, log.steps[stop - 1] - log.steps[at]
        slot, size = slot_of(slots, keys, table, size, log.items[at])
        habit, seconds = habits[slot], 1 + max(end, log.times[stop - 1]) - log.times[at]
        if size > before:
            for column in range(OWN):
                habit[column] = 0
            ages[slot] = age + (in_cart > 0)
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
    size, last, previous, all_recent, all_lasting = known, 0, 0, 0.0, 0.0
    for age in ages:
        last, previous = last + (age == 0), previous + (age == 1)
        all_recent, all_lasting = all_recent + (1 + age) ** -1.5, all_lasting + 1 / (8 + age)
    whole[LAST_SIZE], links, values = max(last, 1), index.links, index.link_values
    for source in range(len(ages)):
        item = keys[source]
        if item >= len(index.users):  # It was added to the catalog later.
            continue
        age = ages[source]
        as_last, as_previous = np.float32((age == 0) / max(last, 1)), np.float32((age == 1) / max(previous, 1))
        recent, lasting = np.float32((1 + age) ** -1.5 / all_recent), np.float32(1 / (8 + age) / all_lasting)
        whole[LAST_USERS] += as_last * index.users[item]
        for link in range(index.link_indptr[item], index.link_indptr[item + 1]):
            slot, size = slot_of(slots, keys, table, size, links[link])
            for channel in range(CHANNELS):
                table[slot, FROM_LAST + channel] += as_last * values[link, channel]
                table[slot, FROM_RECENT + channel] += recent * values[link, channel]
            nearness = nearness_of(values, link)
            table[slot, FROM_ALL] += lasting * nearness
            table[slot, FROM_PREVIOUS] += as_previous * nearness
            table[slot, SUPPORT] += lasting
            table[slot, BEST_LINK] = max(table[slot, BEST_LINK], nearness)
            table[slot, MERIT] += recent * nearness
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
            slot, found = slot_of(user_slots, users, overlaps, found, index.postings[posting, 0])
            overlaps[slot, 0] += weight
            if found > before:  # Sources come latest first, so this is the latest item that the two share.
                anchors[slot] = index.postings[posting, 1]
    best, likeness = _blank(np.int64(NEIGHBORS))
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
            slot, size = slot_of(slots, keys, table, size, index.items[at])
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
    for merit in merits:
        total += float(merit)
    for nth, seed in enumerate(seeds):
        if seed < 0:
            continue
        first = index.link_indptr[seed]
        for link in range(first, min(index.link_indptr[seed + 1], first + SEED_LINKS)):
            slot, size = slot_of(slots, keys, table, size, index.links[link])
            share = merits[nth] / total * nearness_of(index.link_values, link)
            table[slot, TWO_HOPS] += share
            table[slot, MERIT] += share
    return size


@kernel
def _look_back(
    index: Index, slots: Ints, keys: Ints, table: Floats, ages: Floats, known: int, size: int, chosen: Ints
) -> None:
    """How much of each candidate's neighborhood lies near the query. Unlike a link to it, this suits rare items."""
    for slot in chosen:
        item, total, back, to_own, to_last = keys[slot], 0.1, 0.0, 0.0, 0.0
        if item >= len(index.users):
            continue
        first = index.link_indptr[item]
        for link in range(first, min(index.link_indptr[item + 1], first + BACK_LINKS)):
            other, nearness = slots[index.links[link]], nearness_of(index.link_values, link)
            total += float(nearness)
            if 0 <= other < size and keys[other] == index.links[link]:
                back += nearness * np.sqrt(table[other, MERIT])
                to_last += nearness * np.sqrt(nearness_of(table, other))  # `FROM_LAST` is the first group.
                to_own += nearness / np.sqrt(1 + ages[other]) if other < known else 0
        table[slot, BACK], table[slot, BACK_TO_OWN] = back / total, to_own / total
        table[slot, BACK_TO_LAST] = to_last / total


@kernel
def _shortlist(
    index: Index, slots: Ints, keys: Ints, table: Floats, habits: Floats, in_cart: int, known: int, size: int,
    most_own: int, most_new: int,
) -> Ints:  # fmt: skip
    """The slots of the most used of the own items, of the best new ones, and of whatever else is trending."""
    count = min(most_own, known - in_cart)
    chosen, merits = _blank(count + most_new + len(index.trending))
    for slot in range(in_cart, known):
        offer(chosen[:count], merits[:count], slot, habits[slot, SLOW] + habits[slot, MEDIUM])
    finish(chosen[:count], merits[:count])
    if not (known and most_new):
        return chosen[:count]
    new, new_merits = chosen[count : count + most_new], merits[count : count + most_new]
    for slot in range(known, size):
        if table[slot, MERIT] > new_merits[0]:
            offer(new, new_merits, slot, table[slot, MERIT])
    finish(new, new_merits)
    count += min(size - known, most_new)
    for item in index.trending:
        slot, size = slot_of(slots, keys, table, size, item)
        is_listed = slot == size  # The table is full.
        for other in chosen[:count]:
            is_listed |= other == slot
        if slot >= known and not is_listed:
            chosen[count], count = slot, count + 1
    return chosen[:count]


@kernel
def _blank(size: Int) -> tuple[Ints, Floats]:
    """An empty list, as `offer` takes it."""
    return np.full(size, -1, np.int32), np.full(size, -np.inf, np.float32)
