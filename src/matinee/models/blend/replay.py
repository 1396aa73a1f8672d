"""Asking of a log the question that a recommender is asked, where the log itself holds the answer."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.data.dataset import item_counts
from matinee.data.histories import Histories
from matinee.data.splits.replay import MOST_STOPS, WINDOW, Stops, cut_time, lengths_before
from matinee.kernels import parallel

MOST_ENTRIES = 4_000_000  # Of a longer log, only the first users are replayed; they are a fair sample.
ROUND_ENTRIES, MOST_ROUNDS = 1_000_000, 3  # A short log is replayed several times, to have enough to learn from.
QUERIES, QUERY_CELLS = (6000, 21_000), 180_000_000  # In all rounds: the range, and within it, that times the items.
FOLDS = 5  # One part in so many is hidden.
SHORT, BEGINNINGS = 16, 2000  # The longest beginning, and the most of them in a round.
BRIEF_WORTH = 0.5  # Of a query whose history was cut short, beside a real one.


class Queries(NamedTuple):
    """Query q gives row q of `asked`, and hopes for row q of `wanted` but never for that of `seen`."""

    asked: Histories
    seen: Histories
    wanted: Histories  # Its `amounts` say what each answer is worth.
    users: Ints
    brief: Mask  # The queries that show only a few entries of a longer history, as a visitor would.

    @property
    def worth(self) -> Floats:
        """Shape (queries,). A user with many queries should not count for more than another."""
        askers = 2 * self.users + self.brief
        worth: Floats = np.where(self.brief, BRIEF_WORTH, 1) / np.bincount(askers)[askers]
        return worth


class Round(NamedTuple):
    """Signals are fitted on `past`. Items are numbered by their popularity in it."""

    past: Histories
    hidden: Histories  # For each user, the likes that `past` leaves out.
    beginnings: Histories  # Short histories, as the log's own users had them.
    queries: Queries
    order: Ints  # Each item's position in the whole log.
    time: int | None


def rounds(histories: Histories, is_timed: bool) -> Iterator[Round]:
    """The earliest first."""
    log = histories[parallel.balanced(histories.indptr, MOST_ENTRIES)[0]]
    log = replace(log, indptr=np.unique(log.indptr), rows=None, events=None)  # Without the empty histories.
    # Where likes are rare, as when most entries are unrated, whatever was not disliked is worth finding.
    is_wanted = log.liked if 5 * log.liked.sum() >= log.welcome.sum() else log.welcome
    # One moment cannot tell what lasts from what was merely the news of its day.
    count = int(np.clip(ROUND_ENTRIES // max(len(log.items), 1), 1 + is_timed, MOST_ROUNDS))
    most = int(np.clip(QUERY_CELLS // log.n_items, *QUERIES)) if is_timed else QUERIES[0]
    for turn in reversed(range(count)):
        one = (_in_time if is_timed else _held_out)(log, is_wanted, turn, most // count)
        if len(one.past.items) and len(one.queries.wanted.items):
            yield _renumbered(one)


def _in_time(log: Histories, is_wanted: Mask, turn: int, most: int) -> Round:
    """Cut the log at a moment. Then stop along each history that goes on, and look for what was liked next."""
    assert log.times is not None
    cut = cut_time(log.times, (1 - 1 / FOLDS) ** (turn + 1))
    horizon = cut_time(log.times, (1 - 1 / FOLDS) ** turn) + 1 if turn else log.times.max() + 1
    starts, ends = lengths_before(log, cut), lengths_before(log, horizon)
    firsts, steps = np.maximum(starts, 1), np.maximum((ends - starts) // MOST_STOPS, WINDOW // 2)
    unbegun = np.where(starts == 0, 0, ends)  # Someone new is also asked about as a cold-start user.
    stops = Stops.at(np.column_stack([unbegun, firsts[:, None] + steps[:, None] * np.arange(MOST_STOPS)]), ends)
    stops = stops.take(slice(most))

    again = np.flatnonzero(stops.lengths > WINDOW)[::3]
    shown = np.append(stops.lengths, np.resize([1, 2, 3], len(again)))
    stops = stops.take(np.append(np.arange(len(stops.rows)), again))
    ahead = stops.ahead(replace(log, seen=is_wanted))
    assert ahead.seen is not None
    waits = np.arange(1, len(ahead.items) + 1) - ahead.indptr[ahead.row_indices]
    wanted = replace(ahead, amounts=1 / waits.astype(np.float32)).where(ahead.seen)  # The sooner, the more it is worth.
    queries = Queries(stops.behind(log, shown), stops.behind(log), wanted, stops.rows, shown < stops.lengths)
    hidden = log.where(is_wanted & (log.times >= cut) & (log.times < horizon))
    begun = Stops.at(np.arange(1, SHORT + 1), np.where(starts < SHORT, ends, 0))
    beginnings = begun.take(np.flatnonzero(begun.lengths >= starts[begun.rows])[:BEGINNINGS]).behind(log)
    return Round(log.where(log.times < cut), hidden, beginnings, queries, np.arange(log.n_items), cut)


def _held_out(log: Histories, is_wanted: Mask, turn: int, most: int) -> Round:
    """Hide some entries of the first users at random, and look for those."""
    whole = np.arange(min(len(log), most))
    folds = np.random.default_rng(0).integers(FOLDS, size=len(log.items), dtype=np.int8)
    is_hidden = (folds == turn) & (log.row_indices < len(whole))
    past, hidden, users = log.where(~is_hidden), log.where(is_hidden & is_wanted), np.append(whole, whole[::3])
    brief = np.arange(len(users)) >= len(whole)
    lengths = np.where(brief, np.minimum(past.lengths[users], np.resize([0, 1, 2, 4], len(users))), past.lengths[users])
    asked = past.spans(past.indptr[users], past.indptr[users] + lengths)
    wanted = replace(hidden, amounts=np.ones(len(hidden.items), np.float32))[users]
    beginnings = asked[np.flatnonzero(lengths <= SHORT)[:BEGINNINGS]]
    queries = Queries(asked, past[users], wanted, users, brief)
    return Round(past, hidden, beginnings, queries, np.arange(log.n_items), None)


def _renumbered(one: Round) -> Round:
    """Number the items by their popularity in the past. The log's own numbering would give the answers away."""
    counts = item_counts(one.past)
    shuffled = np.random.default_rng(0).permutation(len(counts))
    order = np.lexsort((shuffled, -counts, -item_counts(one.past, welcome=True)))
    position, known = np.argsort(order).astype(np.int32), int(np.count_nonzero(counts))
    if_known = np.where(position < known, position, -1)  # A model skips the items that it has never heard of.
    asked, seen, wanted = one.queries[:3]
    queries = one.queries._replace(
        asked=asked.renumbered(if_known, len(order)),
        seen=seen.renumbered(position, len(order)),
        wanted=wanted.renumbered(position, len(order)),
    )
    hidden, beginnings = (part.renumbered(if_known, len(order)) for part in (one.hidden, one.beginnings))
    return Round(one.past.renumbered(position, known), hidden, beginnings, queries, order, one.time)
