"""The transformer as one more signal, stacked on the weighted sum of the others.

It trains on the past of replay's last round, its weights are learned on that round's queries, which it has not seen,
and then it trains on to the end of the log. So one training serves both.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from matinee import progress
from matinee.arrays import Floats
from matinee.data.dataset import Dataset
from matinee.data.histories import Histories
from matinee.kernels import parallel
from matinee.kernels.top import Top, select
from matinee.models.base import rows_at_once
from matinee.models.blend.examples import KNOTS, LENGTHS, SHARES, SHORTLIST, Examples
from matinee.models.blend.ranker import FEWEST_QUERIES, FIRM, TOP_SCORE, best_weights
from matinee.models.blend.replay import Round
from matinee.models.neural import SASRec
from matinee.models.neural.network import Network
from matinee.models.neural.training import Training
from matinee.stored import Stored

FINISHING = 0.45  # The share of the minutes that is set aside for the whole log.
AGAIN = 2  # Its steps there, beside those on the past: the latest entries are all new to it.
TERMS = ("other signals", "transformer")
PLAIN, EVEN = np.array([[1, 0], [0.7, 0.7]], np.float32)
BIAS = 0.5  # The share of its item biases that the network keeps, since the other signals know popularity too.


@dataclass(frozen=True, eq=False)
class NeuralSignal(Stored, tag="neural-signal"):
    network: Network
    weights: Floats  # (lengths, terms).
    training: dict[str, Any]

    @classmethod
    def fit(
        cls, model: SASRec, data: Dataset, last: Round | None, others: Callable[[Histories], Floats]
    ) -> "NeuralSignal | None":
        """`others` scores the round's histories by the other signals, as they were then."""
        if last is None or last.time is None:
            progress.warn(
                "neural is left out: a transformer learns from the order of events, and this log has no times"
            )
            return None
        training, past = Training(model, data, FINISHING), last.past.renumbered(last.order, len(last.order))
        if not training.suffices(past) or len(last.queries.users) < FEWEST_QUERIES:
            progress.warn("neural is left out: the log is too short to train a transformer on")
            return None
        is_knot = (np.arange(SHARES.shape[1]) < len(KNOTS))[:, None]
        weights = is_knot * EVEN
        so_far = cls(training.explore(past), weights, {})
        with training.interruptible():
            examples = so_far._examples(last, others)
            is_enough = len(examples.gains) >= FEWEST_QUERIES
            weights = best_weights(examples, weights, FIRM, None) if is_enough else is_knot * PLAIN
        return cls(training.finish(AGAIN), SHARES[:, : len(KNOTS)] @ weights[: len(KNOTS)], training.facts)

    def mix_into(self, table: Floats, chosen: Histories, opening: Floats) -> None:
        """What comes next is no guide to a history that states a taste or has no order, so those keep their scores."""
        shares = (1 - opening) * (chosen.lengths > 0) * (1 if chosen.unordered is None else ~chosen.unordered)
        if shares.any():
            changes = shares[:, None] * (self.weights.take(chosen.lengths, axis=0, mode="clip") - PLAIN)
            table += changes[:, :1] * (table - TOP_SCORE) + changes[:, 1:] * self._logits(chosen)

    def facts(self) -> dict[str, Any]:
        weights = self.weights[list(KNOTS[1:])].astype(float).round(2).T.tolist()
        return self.training | {f"weight of {term}": own for term, own in zip(TERMS, weights, strict=True)}

    def is_sound(self) -> bool:
        return self.weights.shape == (len(LENGTHS), len(TERMS))

    @parallel.serial_blas()
    def _logits(self, chosen: Histories) -> Floats:
        """Shape (histories, items). An item that the network lacks stands as its average rare one."""
        embeddings, biases = self._items
        logits: Floats = self.network.vectors(chosen) @ embeddings.T + BIAS * biases
        return logits.take(np.arange(chosen.n_items), axis=1, mode="clip")

    @cached_property
    def _items(self) -> tuple[Floats, Floats]:
        """Centered embeddings, and biases up to 0. The last row is the mean of the least popular 10%."""
        embeddings, biases = self.network.embeddings, self.network.biases
        table = np.column_stack([embeddings - embeddings.mean(axis=0), biases - biases.max()])
        table = np.vstack([table, table[-1 - len(table) // 10 :].mean(axis=0)])
        return table[:, :-1].copy(), table[:, -1].copy()

    def _examples(self, last: Round, others: Callable[[Histories], Floats]) -> Examples:
        """The n-th like to follow a query is worth 1 / n, since the network is there to say what comes next."""
        queries, size = last.queries, len(last.order)
        allowed, worth = np.arange(size) < last.past.n_items, queries.worth

        def work_out(block: slice) -> Examples:
            asked, seen, wanted = queries.asked[block].welcomed(), queries.seen[block], queries.wanted[block]
            terms = np.stack([others(asked), self._logits(asked.renumbered(last.order, size))[:, last.order]], axis=1)
            top = Top.blank(len(asked), SHORTLIST)
            select(EVEN @ terms, allowed, seen.indptr, seen.items, *top)
            gains, rows = np.zeros((len(asked), size), np.float32), wanted.row_indices
            gains[rows, wanted.items] = worth[block][rows] / (1 + np.arange(len(rows)) - wanted.indptr[rows])
            gains = np.where(top.items >= 0, np.take_along_axis(gains, top.items, axis=1), np.float32(-1))
            values = np.take_along_axis(terms, np.where(top.items >= 0, top.items, top.items[:, :1])[:, None], axis=2)
            cases = SHARES.take(asked.lengths, axis=0, mode="clip")
            cases[:, len(KNOTS) :] = 0
            centered = values - values.mean(axis=2, keepdims=True)
            found: list[Any] = [centered, gains, cases, asked.lengths, queries.brief[block]]
            return Examples(*(part[(gains.max(axis=1) > 0) & (asked.lengths > 0)] for part in found))

        blocks = parallel.blocks(len(worth), min(rows_at_once(size), 128))
        return Examples.joined(parallel.run(work_out, blocks, "Weighing the transformer"))
