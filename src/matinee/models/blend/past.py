"""The log that signals are fitted on: the whole of it, or what a replay may know."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.data.dataset import Dataset, item_counts
from matinee.data.histories import Histories
from matinee.kernels import parallel

TICKS = 4096  # An event's age is the share of the log that came after it, which suits a log of any pace.
AGES = np.arange(TICKS + 1, dtype=np.float32) / TICKS
ERA_MEMORY = 0.5  # The age at which an event counts 1/e toward what people do these days.
WIDE = 0.25
NEWCOMER = 0.25  # An account with less than this share of a short history is too new to vouch for an item.


class Shape(NamedTuple):
    """What decides which signals apply. It is always that of the whole log, so that replay's weights carry over."""

    head: int
    is_timed: bool
    counts: Ints  # (items,), falling.
    users: int

    @classmethod
    def of(cls, data: Dataset, head: int) -> "Shape":
        times = data.histories.times
        # A replay needs much of the log to come before the rest, which rules out the date of an import.
        is_timed = times is not None and bool(np.less(*_ticks(times)[[TICKS // 5, TICKS * 4 // 5]]))
        return cls(head, is_timed, data.counts, len(data.users))

    @property
    def is_wide(self) -> bool:
        """Whether much of the log lies past the head, where the regressions cannot see it."""
        return bool(self.counts[self.head :].sum() > WIDE * self.counts.sum())


@dataclass(frozen=True, eq=False)
class Past:
    """`histories` covers only the items that have entries, in falling popularity."""

    histories: Histories
    shape: Shape

    @cached_property
    def counts(self) -> Ints:
        """Shape (items,): how many users have each."""
        return item_counts(self.histories)

    @cached_property
    def popularity(self) -> Ints:
        """Shape (items,): how many users welcomed each."""
        return item_counts(self.histories, welcome=True)

    @property
    def chosen(self) -> Histories:
        """The welcome entries, without their ratings and times."""
        return self._chosen[0]

    def faded(self, memory: float, entries: slice = slice(None)) -> Floats:
        """exp(-age / memory) for entries of `chosen`."""
        return np.exp(-np.minimum(AGES / memory, 30)).take(self.ages[entries])

    @property
    def ages(self) -> Ints:
        """The age of each entry of `chosen`, in `TICKS`; 0 in a log without times."""
        return self._chosen[1]

    def tally(self, weigh: Callable[[Histories, slice], Floats]) -> Floats:
        """Each item's sum of what `weigh` gives a run of `chosen`, whose entries are the slice.

        The newest accounts count for little, so that opening a hundred of them does not make a hit.
        """
        chosen = self.chosen

        def count(rows: slice) -> Floats:
            part, entries = chosen[rows], slice(chosen.indptr[rows.start], chosen.indptr[rows.stop])
            weights = weigh(part, entries) * self.trust[rows].repeat(part.lengths)
            return np.bincount(part.items, weights, chosen.n_items).astype(float)

        chunks = parallel.balanced(chosen.indptr, max(1 << 18, 4 * chosen.n_items))
        return sum(parallel.stream(count, chunks), np.zeros(chosen.n_items))

    @cached_property
    def trust(self) -> Floats:
        """Shape (users,), up to 1."""
        lengths = self.histories.lengths
        return np.minimum(lengths / established_length(lengths), 1).astype(np.float32) ** 2

    @cached_property
    def _chosen(self) -> tuple[Histories, Ints]:
        histories = self.histories
        ticks = _ticks(histories.times) if self.shape.is_timed and histories.times is not None else None

        def pick(rows: slice) -> tuple[Ints, Ints, Ints]:
            part = histories[rows].welcomed()
            if ticks is None or part.times is None:
                return part.lengths, part.items, np.zeros(len(part.items), np.uint16)
            return part.lengths, part.items, (TICKS - ticks.searchsorted(part.times, "right")).astype(np.uint16)

        picked = parallel.run(pick, parallel.balanced(histories.indptr))
        lengths, items, ages = map(np.concatenate, zip(*picked, strict=True))
        return Histories(np.append(0, lengths.cumsum()), items, histories.n_items, histories.feedback), ages


def established_length(lengths: Ints) -> float:
    """From this length an account is trusted. Short is the lowest decile by entries, which small ones barely move."""
    return NEWCOMER * float(np.quantile(lengths, 0.1, weights=lengths, method="inverted_cdf"))


def _ticks(times: Ints) -> Ints:
    sample = times[:: len(times) // 1_000_000 + 1]
    return np.quantile(sample, np.linspace(0, 1, TICKS + 1)[1:], method="higher").astype(np.int64)


def centered(values: Floats, counts: Floats | Ints) -> Floats:
    """Values less that of the average entry, where the first items have `counts` entries."""
    return (values - np.average(values[: len(counts)], weights=counts + 1e-9)).astype(np.float32)
