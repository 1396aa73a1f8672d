"""Each query's shortlist, with the features that the ranker sees."""

from typing import NamedTuple

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.kernels import evidence as columns
from matinee.kernels.evidence import Queries, gather_evidence
from matinee.kernels.sequences import WITH, Steps
from matinee.models.repeats.tables import STATS, Tables

MOST_OWN, MOST_NEW = 200, 120
WIDTH = columns.SHARED + columns.OWN + len(STATS) + columns.WHOLE + 9
# What is added to each column of evidence before its logarithm is taken: about the least that it can mean.
SHARED_FLOOR = np.float32(3e-4)
OWN_FLOORS = np.array([0.3, 0.01, 0.03, 0.1, 0.3, 0.3, 1, 1, 0.3], np.float32)
WHOLE_FLOORS = np.array([1, 1, 1, 0, 1, 1e-3, 1e-3], np.float32)


class Shortlists(NamedTuple):
    """Candidates in CSR layout, one run a query."""

    indptr: Ints
    items: Ints
    features: Floats  # Shape (candidates, WIDTH).
    is_own: Mask

    @property
    def row_indices(self) -> Ints:
        return np.repeat(np.arange(len(self.indptr) - 1), np.diff(self.indptr))

    @property
    def together(self) -> Floats:
        """The logarithm of how often each candidate shares a basket with the items of the last step, or the cart."""
        return self.features[:, columns.FROM_LAST + WITH]

    @property
    def lift(self) -> Floats:
        """The logarithm of how many times more often that is than chance."""
        by_chance = self.features[:, columns.SHARED + columns.OWN + STATS.index("in_baskets")]
        return self.together - np.logaddexp(by_chance, np.log(SHARED_FLOOR))  # Both sides then have the floor.


def shortlists(
    tables: Tables, log: Steps, queries: Queries, is_timed: Mask, n_items: int, *, only_own: bool = False
) -> Shortlists:
    """Every feature is a logarithm, so a weighted sum can form any ratio, such as a lift or how overdue an item is.

    A query that is not `is_timed` has the same value for all that depends on the clock.
    """
    most = (columns.LONGEST, 0) if only_own else (MOST_OWN, MOST_NEW)
    indptr, items, shared, own, whole = gather_evidence(log, queries, tables.index, tables.end, n_items, *most)
    lengths, is_own = np.diff(indptr), own[:, columns.COUNT] > 0
    stats = tables.stats[np.minimum(items, len(tables.stats) - 1)]
    last = log.times[queries.stops - 1] if len(log.times) else queries.stops
    is_timed = is_timed & (queries.stops > queries.starts)
    context = (
        whole + WHOLE_FLOORS,
        1 + is_timed,
        1 + is_timed * np.maximum(tables.end - last, 0),
        1 + (is_timed & (last <= tables.end)),  # The tables have then counted this very history.
        0.02 + 1 - (whole[:, columns.DISTINCT] + 1) / (whole[:, columns.EVENTS] + 1),  # Their share of repeats.
    )
    is_clocked = is_own & np.repeat(is_timed, lengths)
    own[:, columns.SECONDS_SINCE : columns.SECONDS_KNOWN + 1] *= is_clocked[:, None]
    since, gaps = own[:, columns.SECONDS_SINCE], np.maximum(own[:, columns.COUNT] - 1, 1)
    interval = (own[:, columns.SECONDS_KNOWN] - since) / gaps
    parts = (
        shared + SHARED_FLOOR,
        own + OWN_FLOORS,
        stats,
        np.repeat(np.column_stack(context).astype(np.float32), lengths, axis=0),
        1 + is_own.astype(np.float32),
        0.3 + (own[:, columns.STEPS_KNOWN] - own[:, columns.STEPS_SINCE]) / gaps,
        np.where(interval > 0, np.clip(since / (interval + 1), 0.02, 50), 1),
        np.where(is_clocked, np.clip(since / stats[:, STATS.index("interval")], 0.02, 50), 1),
        (1 + np.arange(len(items)) - np.repeat(indptr[:-1], lengths)).astype(np.float32),
    )
    features = np.column_stack(parts)
    return Shortlists(indptr, items, np.log(features, out=features), is_own)
