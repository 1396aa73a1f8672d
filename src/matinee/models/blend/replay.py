"""Asking of a log the question that a recommender is asked, where the log itself holds the answer."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from matinee.arrays import Ints, Mask
from matinee.data.dataset import item_counts
from matinee.data.histories import Histories
from matinee.kernels import parallel

MOST_ENTRIES = 6_000_000  # Of a longer log, only the first users are replayed; they are a fair sample.
ROUND_ENTRIES, MOST_ROUNDS = 1_000_000, 3  # A short log is replayed several times, to have enough to learn from.
QUERIES = 6000  # In all rounds together.
KEPT = 0.8
AHEAD, STOPS = 10, 10  # How many entries ahead a query looks, and the most queries that one user gives.


class Round(NamedTuple):
    """Signals are fitted on `past`. Query q gives them row q of `asked`, and hopes for `wanted` but never `seen`.

    Items are numbered by their popularity in the past, since the usual numbering would give the answers away:
    item i here is item `order[i]` of the log.
    """

    past: Histories
    asked: Histories
    seen: Histories
    wanted: Histories
    users: Ints
    order: Ints
    time: int | None


def rounds(histories: Histories, is_timed: bool) -> Iterator[Round]:
    log = histories[parallel.balanced(histories.indptr, MOST_ENTRIES)[0]]
    log = replace(log, rows=None, as_trained=False)
    # Where likes are rare, as when most entries are unrated, whatever was not disliked is worth finding.
    is_wanted = log.liked if 5 * log.liked.sum() >= log.welcome.sum() else log.welcome
    count = int(np.clip(ROUND_ENTRIES // max(len(log.items), 1), 1, MOST_ROUNDS))
    for turn in range(count):
        one = (_in_time if is_timed else _held_out)(log, is_wanted, turn, QUERIES // count)
        if len(one.past.items) and len(one.wanted.items):
            yield _renumbered(one)


def _in_time(log: Histories, is_wanted: Mask, turn: int, most: int) -> Round:
    """Cut the log at a moment. Then stop along each history that goes on, and look for what was liked next."""
    assert log.times is not None
    cut, horizon = np.quantile(log.times, [KEPT ** (turn + 1), KEPT**turn], method="higher")
    past = log.where(log.times < cut)
    ends = np.bincount(log.owners[log.times <= horizon], minlength=len(log))
    users = np.flatnonzero(ends > past.lengths)[:most]
    firsts = np.maximum(past.lengths[users], 1)
    steps = np.maximum((ends[users] - firsts) // STOPS, AHEAD // 2)
    # Someone new is also asked about before doing anything at all.
    stops = np.column_stack(
        [np.where(past.lengths[users] > 0, ends[users], 0), firsts[:, None] + steps[:, None] * np.arange(STOPS)]
    )
    rows, columns = np.nonzero(stops < ends[users, None])
    users, stops = users[rows][:most], stops[rows, columns][:most]
    starts = log.indptr[users]
    asked = log.spans(starts, starts + stops)
    marked = replace(log, seen=is_wanted).spans(starts + stops, starts + np.minimum(stops + AHEAD, ends[users]))
    assert marked.seen is not None
    return Round(past, asked, asked, marked.where(marked.seen), users, np.zeros(0, np.int64), int(cut))


def _held_out(log: Histories, is_wanted: Mask, turn: int, most: int) -> Round:
    """Hide a fifth of some users' entries. Some are asked about again as if they had only just begun."""
    whole = np.arange(min(len(log), most * 3 // 4))
    fifths = np.random.default_rng(0).integers(round(1 / (1 - KEPT)), size=len(log.items), dtype=np.int8)
    hidden = (fifths == turn) & (log.owners < len(whole))
    past, begun = log.where(~hidden), whole[::3]
    users = np.concatenate([whole, begun])
    lengths = np.concatenate(
        [past.lengths[whole], np.minimum(past.lengths[begun], np.resize([0, 1, 2, 4], len(begun)))]
    )
    asked = past.spans(past.indptr[users], past.indptr[users] + lengths)
    return Round(past, asked, past[users], log.where(hidden & is_wanted)[users], users, np.zeros(0, np.int64), None)


def _renumbered(one: Round) -> Round:
    counts = item_counts(one.past)
    shuffled = np.random.default_rng(0).permutation(len(counts))
    order = np.lexsort((shuffled, -counts, -item_counts(one.past, welcome=True)))
    position = np.argsort(order).astype(np.int32)
    past, asked, seen, wanted = (replace(part, items=position[part.items]) for part in one[:4])
    return Round(replace(past, n_items=np.count_nonzero(counts)), asked, seen, wanted, one.users, order, one.time)
