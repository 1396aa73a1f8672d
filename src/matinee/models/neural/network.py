"""A trained network, which needs only NumPy."""

from dataclasses import dataclass

import numpy as np

from matinee.arrays import Floats
from matinee.data.histories import Histories
from matinee.models.neural import transformer
from matinee.models.neural.context import contexts_of
from matinee.stored import Stored

POSITIONS = 512  # Taken through the network at once, so that its states stay in the cache.
LONGEST = 1024


@dataclass(frozen=True, eq=False)
class Network(Stored, tag="sasrec-network"):
    """An item's logit is a history's vector times the item's embedding, plus its bias. It covers the first items."""

    weights: dict[str, Floats]  # See `transformer.shapes`.
    embeddings: Floats  # (items, width), for input and output alike.
    biases: Floats  # (items,).
    length: int  # How many of a history's latest entries it reads.

    @property
    def size(self) -> int:
        return len(self.embeddings)

    def vectors(self, histories: Histories) -> Floats:
        """Shape (histories, width): the state after each one's last welcome entry; zero if it has none."""
        chosen = histories.where(histories.welcome & (histories.items < self.size))
        vectors = np.zeros((len(chosen), self.embeddings.shape[1]), np.float32)
        lengths = np.minimum(chosen.lengths, self.length)
        waiting = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
        while len(waiting):
            longest = int(lengths[waiting[0]])
            rows, waiting = np.split(waiting, [max(POSITIONS // longest, 1)])
            depths = chosen.lengths[rows, None] + np.arange(-longest, 0)
            is_real, depths = depths >= 0, np.maximum(depths, 0)
            entries = chosen.indptr[rows, None] + depths
            inputs = self.embeddings[chosen.items[entries]], contexts_of(chosen, entries, depths), is_real
            vectors[rows] = transformer.forward(np, self.weights, *inputs, last_only=True)[:, 0]
        return vectors

    def is_sound(self) -> bool:
        (size, width), (blocks, heads, _) = self.embeddings.shape, self.weights["distances"].shape
        tables = [self.embeddings, self.biases, *self.weights.values()]
        return (
            {name: table.shape for name, table in self.weights.items()} == transformer.shapes(width, blocks, heads)
            and self.biases.shape == (size,)
            and min(blocks, heads, self.length) > 0
            and width % heads == 0
            and self.length <= LONGEST
            and all(table.dtype == np.float32 and np.isfinite(table).all() for table in tables)
        )
