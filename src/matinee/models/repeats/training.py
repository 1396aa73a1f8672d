"""Training examples, from replaying the log: fit the tables on its past, and ask them about what came later."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.data.histories import Histories
from matinee.data.splits.replay import cut_time
from matinee.data.timelines import baskets_of, run_starts, steps_of
from matinee.kernels import merging, parallel
from matinee.kernels.evidence import Queries
from matinee.kernels.sequences import Steps
from matinee.models.repeats.features import shortlists
from matinee.models.repeats.network import Batch
from matinee.models.repeats.tables import Tables

LATER = 0.1  # The share of the events that a round replays. Rounds go back in turn, until there are enough queries.
MOST_ROUNDS, MOST_REFITTED = 8, 1_000_000  # Or until the tables have been fitted on this many events in all.
MOST_QUERIES, MOST_CARTS = 40_000, 10_000
MOST_STOPS = 16  # For one user in one round, so that no account decides much.
BLOCK = 128  # Queries in a batch.
UNTIMED = 0.4  # The share of queries whose times are hidden, as those of a given history may be.
ANONYMOUS = 0.5  # The share of carts that come without a history.
SURE = 12  # The candidate at rank r among own or new ones is kept as a negative with a chance of SURE / r.
IDEAL = np.cumsum(1 / np.log2(np.arange(2, 12)))  # The best possible DCG@10, for 1 to 10 wanted items.


class Asked(NamedTuple):
    """Queries with their answers: query q wants `wanted[starts[q] : stops[q]]`."""

    queries: Queries
    starts: Ints
    stops: Ints
    wanted: Ints


def examples(events: Histories, is_timed: bool, *, nexts: bool, carts: bool) -> tuple[list[Batch], list[Batch]]:
    """Batches for what comes next and for what completes a cart, each if asked for. `events` must have times."""
    log, rng = steps_of(events), np.random.default_rng(0)
    found: tuple[list[Batch], list[Batch]] = [], []
    budgets = [MOST_QUERIES * nexts, MOST_CARTS * carts]
    for cut, later in _rounds(log.times):
        if max(budgets) <= 0:
            break
        tables = Tables.fit(events.where(log.times < cut))
        for kind, ask in enumerate((_next_steps, _rests_of_baskets)):
            if budgets[kind] > 0:
                asked = ask(events, log, later, budgets[kind], rng)
                budgets[kind] -= len(asked.starts)
                has_times = (rng.random(len(asked.starts)) >= UNTIMED) & is_timed
                found[kind].extend(_batches(tables, log, asked, has_times, events.n_items))
    return found


def _rounds(times: Ints) -> Iterator[tuple[int, Mask]]:
    """Moments to cut the log at, the latest first, each with the events from there to the cut before."""
    left = np.ones(len(times), np.bool_)
    for _ in range(min(MOST_ROUNDS, 1 + MOST_REFITTED // len(times))):
        cut = cut_time(times[left], 1 - LATER) if left.sum() > 1 else times.min()
        if cut == times.min():
            return
        yield int(cut), left & (times >= cut)
        left = times < cut


def _drawn(owners: Ints, most: int, rng: np.random.Generator) -> Ints:
    """Up to `most` places among sorted `owners` in random order, from the first `MOST_STOPS` of each owner."""
    return rng.permutation(np.flatnonzero(np.arange(len(owners)) - np.searchsorted(owners, owners) < MOST_STOPS))[:most]


def _next_steps(events: Histories, log: Steps, later: Mask, most: int, rng: np.random.Generator) -> Asked:
    """Stop before a step, and want its items."""
    bounds = np.append(np.flatnonzero(run_starts(events, log.steps)), len(log.items))
    owners = events.row_indices[bounds[:-1]]
    steps = np.flatnonzero(later[bounds[:-1]] & (bounds[:-1] > log.indptr[owners]))
    steps = steps[_drawn(owners[steps], most, rng)]
    rows, stops, no_cart = owners[steps], bounds[steps], np.zeros(len(steps), np.int64)
    queries = Queries(log.indptr[rows], stops, rows, no_cart, no_cart, log.items)
    return Asked(queries, stops, bounds[steps + 1], log.items)


def _rests_of_baskets(events: Histories, log: Steps, later: Mask, most: int, rng: np.random.Generator) -> Asked:
    """Put some items of a basket in the cart, mostly few, and want the others."""
    baskets, shuffled = baskets_of(events, log.steps), rng.permutation(len(log.items))
    bounds, order = merging.group(baskets[shuffled], int(baskets.max()) + 1)
    members = shuffled[order]
    firsts, sizes = np.minimum.reduceat(members, bounds[:-1]), np.diff(bounds)
    some = np.flatnonzero(later[firsts] & (sizes > 1))
    some = some[np.argsort(firsts[some])]
    some = some[_drawn(events.row_indices[firsts[some]], most, rng)]
    rows, stops, items = events.row_indices[firsts[some]], firsts[some], log.items[members]
    starts = np.where(rng.random(len(some)) < ANONYMOUS, stops, log.indptr[rows])
    splits = bounds[some] + (sizes[some] ** rng.random(len(some))).astype(np.int64)
    return Asked(Queries(starts, stops, rows, bounds[some], splits, items), splits, bounds[some + 1], items)


def _batches(tables: Tables, log: Steps, asked: Asked, is_timed: Mask, n_items: int) -> list[Batch]:
    def batch(block: slice) -> Batch:
        queries = Queries._make([*(column[block] for column in asked.queries[:-1]), asked.queries.cart_items])
        lists = shortlists(tables, log, queries, is_timed[block], n_items)
        rows, starts, sizes = lists.row_indices, asked.starts[block], asked.stops[block] - asked.starts[block]
        answers = np.repeat(starts - sizes.cumsum() + sizes, sizes) + np.arange(sizes.sum())
        keys = np.repeat(np.arange(len(sizes)), sizes) * n_items + asked.wanted[answers]
        keys.sort()
        sought = rows * n_items + lists.items
        is_wanted = keys[np.minimum(keys.searchsorted(sought), len(keys) - 1)] == sought
        owned = np.bincount(rows[lists.is_own], minlength=len(sizes))
        ranks = 1 + np.arange(len(rows)) - lists.indptr[rows] - np.where(lists.is_own, 0, owned[rows])
        chances: Floats = np.where(is_wanted, 1, np.minimum(SURE / ranks, 1))
        is_useful = np.bincount(rows[is_wanted], minlength=len(sizes)) > 0
        kept = np.flatnonzero(is_useful[rows] & (np.random.default_rng(block.start).random(len(rows)) < chances))
        gains = is_wanted[kept] / IDEAL[np.minimum(sizes, len(IDEAL)) - 1][rows[kept]]
        indptr = np.append(0, np.bincount(rows[kept], minlength=len(sizes))[is_useful].cumsum())
        return Batch(indptr, lists.features[kept], gains.astype(np.float32), -np.log(chances[kept], dtype=np.float32))

    batches = parallel.run(batch, parallel.blocks(len(asked.starts), BLOCK), "Replaying repeats")
    return [one for one in batches if len(one.gains)]
