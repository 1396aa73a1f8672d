"""Knowing when to stop: the last entries of some histories are held out."""

from typing import NamedTuple

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.data.histories import Histories
from matinee.kernels import parallel
from matinee.models.base import rows_at_once
from matinee.models.neural.network import Network

MOST_USERS, MOST_POSITIONS = 4000, 150_000
MOST_SHARE = 0.1  # Of the entries that follow another.


class Validation(NamedTuple):
    asked: Histories
    answers: Ints

    @classmethod
    def split(cls, log: Histories, length: int, rng: np.random.Generator) -> tuple[Histories, "Validation"]:
        """The log without the answers, and the questions."""
        users = rng.permutation(np.flatnonzero(log.lengths > 1))
        most = min(MOST_USERS, int(MOST_SHARE * (log.lengths[users] - 1).sum()))
        users = users[np.minimum(log.lengths[users], length).cumsum() <= MOST_POSITIONS][:most]
        lasts, is_kept = log.indptr[users + 1] - 1, np.ones(len(log.items), np.bool_)
        is_kept[lasts] = False
        return log.where(is_kept), cls(log.spans(log.indptr[users], lasts), log.items[lasts])

    def ndcg(self, network: Network) -> float:
        """Without a cutoff, which makes it steadier."""

        def gains(block: slice) -> Floats:
            asked = self.asked[block]
            table = network.vectors(asked) @ network.embeddings.T + network.biases
            table[asked.row_indices, asked.items] = -np.inf
            ranks = (table >= np.take_along_axis(table, self.answers[block, None], axis=1)).sum(axis=1)
            found: Floats = 1 / np.log2(1 + ranks)
            return found

        blocks = parallel.blocks(len(self.answers), min(rows_at_once(network.size), 256))
        return float(np.concatenate(parallel.run(gains, blocks)).mean())
