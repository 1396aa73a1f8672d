"""Asking of a log the question that a recommender is asked, where the log itself holds the answer."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from matinee.arrays import Ints, Mask
from matinee.data.dataset import item_counts
from matinee.data.histories import Histories
from matinee.kernels import parallel

MOST_ENTRIES = 4_000_000  # Of a longer log, only the first users are replayed; they are a fair sample.
ROUND_ENTRIES, MOST_ROUNDS = 1_000_000, 3  # A short log is replayed several times, to have enough to learn from.
QUERIES, QUERY_CELLS = (6000, 21_000), 180_000_000  # In all rounds: the range, and within it, that times the items.
FOLDS = 5  # One part in so many is hidden.
AHEAD, STOPS = 10, 10  # How many entries ahead a query looks, and the most queries that one user gives.


class Round(NamedTuple):
    """Signals are fitted on `past`. Query q gives them row q of `asked`, and hopes for `wanted` but never `seen`."""

    past: Histories
    asked: Histories
    seen: Histories
    wanted: Histories
    users: Ints
    brief: Mask  # The queries that show only a few entries of a longer history, as a visitor would.
    time: int | None = None


def rounds(histories: Histories, is_timed: bool) -> Iterator[tuple[Round, Ints]]:
    """Each round, the earliest first, and for each of its items, the position in the log."""
    log = replace(histories[parallel.balanced(histories.indptr, MOST_ENTRIES)[0]], rows=None)
    # Where likes are rare, as when most entries are unrated, whatever was not disliked is worth finding.
    is_wanted = log.liked if 5 * log.liked.sum() >= log.welcome.sum() else log.welcome
    # One moment cannot tell what lasts from what was merely the news of its day.
    count = int(np.clip(ROUND_ENTRIES // max(len(log.items), 1), 1 + is_timed, MOST_ROUNDS))
    queries = int(np.clip(QUERY_CELLS // log.n_items, *QUERIES)) if is_timed else QUERIES[0]
    for turn in reversed(range(count)):
        one = (_in_time if is_timed else _held_out)(log, is_wanted, turn, queries // count)
        if len(one.past.items) and len(one.wanted.items):
            yield _renumbered(one)


def _in_time(log: Histories, is_wanted: Mask, turn: int, most: int) -> Round:
    """Cut the log at a moment. Then stop along each history that goes on, and look for what was liked next."""
    assert log.times is not None
    cut, horizon = np.quantile(log.times, (1 - 1 / FOLDS) ** np.array([turn + 1, turn]), method="higher")
    past = log.where(log.times < cut)
    ends = np.bincount(log.row_indices[log.times <= horizon], minlength=len(log))
    users = np.flatnonzero(ends > past.lengths)[:most]
    firsts = np.maximum(past.lengths[users], 1)
    steps = np.maximum((ends[users] - firsts) // STOPS, AHEAD // 2)
    unbegun = np.where(past.lengths[users] == 0, 0, ends[users])  # Someone new is also asked about as a stranger.
    stops = np.column_stack([unbegun, firsts[:, None] + steps[:, None] * np.arange(STOPS)])
    rows, columns = np.nonzero(stops < ends[users, None])
    users, stops = users[rows[:most]], stops[rows[:most], columns[:most]]

    again = np.flatnonzero(stops > AHEAD)[::3]
    skipped = np.append(np.zeros_like(stops), stops[again] - np.resize([1, 2, 3], len(again)))
    users, stops = np.append(users, users[again]), np.append(stops, stops[again])
    starts = log.indptr[users]
    asked, seen = log.spans(starts + skipped, starts + stops), log.spans(starts, starts + stops)
    ahead = replace(log, seen=is_wanted).spans(starts + stops, starts + np.minimum(stops + AHEAD, ends[users]))
    assert ahead.seen is not None
    return Round(past, asked, seen, ahead.where(ahead.seen), users, skipped > 0, int(cut))


def _held_out(log: Histories, is_wanted: Mask, turn: int, most: int) -> Round:
    """Hide some entries of the first users at random, and look for those."""
    whole = np.arange(min(len(log), most))
    folds = np.random.default_rng(0).integers(FOLDS, size=len(log.items), dtype=np.int8)
    hidden = (folds == turn) & (log.row_indices < len(whole))
    past, users = log.where(~hidden), np.append(whole, whole[::3])
    brief = np.arange(len(users)) >= len(whole)
    lengths = np.where(brief, np.minimum(past.lengths[users], np.resize([0, 1, 2, 4], len(users))), past.lengths[users])
    asked = past.spans(past.indptr[users], past.indptr[users] + lengths)
    return Round(past, asked, past[users], log.where(hidden & is_wanted)[users], users, brief)


def _renumbered(one: Round) -> tuple[Round, Ints]:
    """Number the items by their popularity in the past. The log's own numbering would give the answers away."""
    counts = item_counts(one.past)
    shuffled = np.random.default_rng(0).permutation(len(counts))
    order = np.lexsort((shuffled, -counts, -item_counts(one.past, welcome=True)))
    position = np.argsort(order).astype(np.int32)
    past, asked, seen, wanted = (replace(part, items=position[part.items]) for part in one[:4])
    past = replace(past, n_items=int(np.count_nonzero(counts)))
    asked = asked.where(asked.items < past.n_items)  # A model skips the items that it has never heard of.
    return one._replace(past=past, asked=asked, seen=seen, wanted=wanted), order
