"""Scorers that put a shortlist on top of what the model's own scorer gives. They are made on demand, never saved."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.data.dataset import Dataset
from matinee.data.feedback import Event
from matinee.data.histories import Histories
from matinee.data.timelines import choices, steps_of
from matinee.kernels import parallel
from matinee.kernels.evidence import Queries
from matinee.kernels.shortlists import fill_up, top_of_runs
from matinee.kernels.sparse import Sparse
from matinee.kernels.top import Top
from matinee.models.base import Reasons, Scorer
from matinee.models.repeats import reasons
from matinee.models.repeats.features import shortlists
from matinee.models.repeats.network import Network, softmax
from matinee.models.repeats.tables import Tables

LEAST = np.float32(1e-9)  # The lowest score on a shortlist. What is not on it scores less.
# A cart's scores are multiplied by the lift, from 1 up to this, so that companions overtake what sells anyway.
# On validation baskets of Ta-Feng, that keeps them more accurate than co-occurrence with far fewer best sellers.
MOST_LIFT = 4
BLOCK = 64  # Histories whose features are held at once.


def _beneath(scores: Floats) -> Floats:
    """In the same order and with the same sign, but all below `LEAST`."""
    return LEAST / 2 * np.arcsinh(scores) / 100


@dataclass(frozen=True, eq=False)
class Shortlisted(Scorer, tag="shortlisted"):
    """A shortlist depends on the history alone, so filters and pages cut one and the same ranking."""

    base: Scorer
    are_orders: bool
    only_own: bool

    @property
    def starts_cold(self) -> bool:  # type: ignore[override]
        return self.only_own or self.base.starts_cold

    @abstractmethod
    def shortlists(self, histories: Histories) -> Sparse:
        """Each history's candidates, with scores from `LEAST` up."""

    def score(self, histories: Histories) -> Floats:
        shape, (indptr, items, scores) = (len(histories), histories.n_items), self.shortlists(histories)
        table = np.full(shape, -np.inf, np.float32) if self.only_own else _beneath(self.base.score(histories))
        table[np.repeat(np.arange(len(histories)), np.diff(indptr)), items] = scores
        return table

    def top(self, histories: Histories, n: int, allowed: Mask, skip: Histories) -> Top:
        top = Top.blank(len(histories), n)
        for block in parallel.blocks(len(histories), BLOCK):
            some = histories if len(histories) <= BLOCK else histories[block]
            skipped = skip.indptr[block.start : block.stop + 1]
            top_of_runs(*self.shortlists(some), allowed, skipped, skip.items, *top.rows(block))
        if not self.only_own and len(short := np.flatnonzero(top.items[:, -1] < 0)):
            more = self.base.top(histories[short], n, allowed, skip[short])
            fill_up(short, more.items, _beneath(more.scores), len(allowed), *top)
        return top

    def contributions(self, history: Histories, items: Ints) -> Floats:
        """An item of the person's own needs no cause but their habit, which is a remark."""
        causes = np.zeros((len(items), len(history.items)), np.float32)
        if (is_new := ~np.isin(items, history.items)).any():
            causes[is_new] = self.causes(history, items[is_new])
        return causes

    def causes(self, history: Histories, items: Ints) -> Floats:
        return self.base.contributions(history, items)

    def remarks(self, history: Histories, items: Ints, data: Dataset) -> list[str | None]:
        return reasons.habits(history, items, are_orders=self.are_orders)


@dataclass(frozen=True, eq=False)
class Habits(Shortlisted, tag="habits"):
    """With nothing learned: own items by how often and how gladly they were chosen, and then the longest ago."""

    def shortlists(self, histories: Histories) -> Sparse:
        own = histories.welcomed()
        later = own.indptr[1:].repeat(own.lengths) - np.arange(len(own.items))
        scores = np.maximum(own.frequency, 1) + own.strength / 8 + np.log(later) / 1000
        return own.sparse(scores.astype(np.float32))


@dataclass(frozen=True, eq=False)
class Learned(Shortlisted, tag="learned-shortlist"):
    """A score is the item's share of what the person is expected to choose from the shortlist."""

    tables: Tables
    network: Network | None  # A cart can do without, by plain co-occurrence.
    cart: Ints = field(default_factory=lambda: np.zeros(0, np.int32))

    def shortlists(self, histories: Histories) -> Sparse:
        events, count = choices(histories), len(histories)
        log, starts, stops = steps_of(events), events.indptr[:-1], events.indptr[1:]
        rows = np.full(count, -1, np.int32) if histories.rows is None else histories.rows.astype(np.int32, copy=False)
        queries = Queries(starts, stops, rows, np.zeros(count, np.int64), np.full(count, len(self.cart)), self.cart)
        is_timed = np.full(count, events.times is not None)
        lists = shortlists(self.tables, log, queries, is_timed, histories.n_items, only_own=self.only_own)
        logits = self.network(lists.features) if self.network else lists.together
        if len(self.cart):
            logits = logits + np.clip(lists.lift, 0, np.log(np.float32(MOST_LIFT)))
        return Sparse(lists.indptr, lists.items, softmax(lists.indptr, logits) + LEAST)

    def causes(self, history: Histories, items: Ints) -> Floats:
        if len(self.cart):
            return np.zeros((len(items), len(history.items)), np.float32)
        return reasons.linked(self.tables, history, items)

    def remarks(self, history: Histories, items: Ints, data: Dataset) -> list[str | None]:
        habits = super().remarks(history, items, data)
        partners = reasons.partners(self.tables, self.cart, items, data.items, are_orders=self.are_orders)
        trends = reasons.trends(self.tables, items)
        return ["; ".join(filter(None, said)) or trend for *said, trend in zip(partners, habits, trends, strict=True)]


@dataclass(frozen=True, eq=False)
class UnseenFirst(Scorer, tag="unseen-first"):
    """Where nobody repeats, what a person has seen comes after everything else."""

    base: Scorer

    @property
    def starts_cold(self) -> bool:  # type: ignore[override]
        return self.base.starts_cold

    def score(self, histories: Histories) -> Floats:
        table, seen = self.base.score(histories), histories.without_impressions()
        rows, lowest = seen.row_indices, np.minimum(table.min(axis=1), 0)
        table[rows, seen.items] += (lowest - table.max(axis=1) - 1)[rows]
        return table

    def reasons(self, histories: Histories, lists: Ints, data: Dataset) -> Reasons:
        credits, remarks = self.base.reasons(histories, lists, data)
        habits = []
        for row, items in enumerate(lists):
            history = histories[row : row + 1]
            credits[histories.indptr[row] : histories.indptr[row + 1], np.isin(items, history.items)] = 0
            habits += reasons.habits(history, items, are_orders=False)
        return Reasons(credits, [habit or other for habit, other in zip(habits, remarks, strict=True)])


@dataclass(frozen=True, eq=False)
class CartAsHistory(Scorer, tag="cart-as-history"):
    """With no baskets to learn from, a cart is scored as a history of likes, whoever holds it."""

    base: Scorer
    data: Dataset
    cart: Ints

    starts_cold: ClassVar[bool] = True

    def _alone(self) -> Histories:
        return self.data.history(None, [self.data.feedback.entry(item, Event("")) for item in self.cart.tolist()])

    def score(self, histories: Histories) -> Floats:
        return self.base.score(self._alone()).repeat(len(histories), axis=0)

    def contributions(self, history: Histories, items: Ints) -> Floats:
        return np.zeros((len(items), len(history.items)), np.float32)

    def remarks(self, history: Histories, items: Ints, data: Dataset) -> list[str | None]:
        cart = self._alone()
        return reasons.strongest(self.base.contributions(cart, items), cart.items, data.items, "goes with")
