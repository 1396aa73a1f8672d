"""Adding events to one person's timeline, each where a fit on the whole log would put it."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from matinee.arrays import Ints
from matinee.data.catalog import Catalog
from matinee.data.feedback import Entry
from matinee.data.histories import COLUMNS, Histories
from matinee.kernels import merging


def extended(timeline: Histories, entries: Sequence[Entry], user: str | None, catalog: Catalog) -> Histories:
    """One timeline with `entries` among its events. Without a `user`, events that share a second keep their order."""
    size, feedback = len(timeline.items), timeline.feedback
    *values, given_times = zip(*entries, strict=True)
    added = dict(zip(("items", "ratings", "amounts", "seen", "names"), values, strict=True))
    if timeline.baskets is not None:
        added["baskets"] = (-1,) * len(entries)
    columns: dict[str, Any] = {name: np.array(column, COLUMNS[name]) for name, column in added.items()}
    if size:
        columns = {name: np.concatenate([timeline.column(name), column]) for name, column in columns.items()}

    indptr = np.array([0, size + len(entries)])
    times = columns["times"] = _times(timeline.times if size else None, size, given_times)
    if times is not None and any(one >= other for one, other in pairwise(times[max(size - 1, 0) :].tolist())):
        keys = times
        if user is not None:
            user_hash = np.array([xxh3_64_intdigest(user.encode(errors="replace"))], np.uint64)
            keys = merging.pair_keys(indptr, columns["items"], times, user_hash, catalog.hashes)
        order = np.argsort(keys, kind="stable")
        columns = {name: column[order] for name, column in columns.items()}
    return Histories(indptr, n_items=timeline.n_items, feedback=feedback, rows=timeline.rows, **columns)


def _times(stored: Ints | None, size: int, given: Sequence[int | None]) -> Ints | None:
    """The times of `size` stored events and then the given ones, or None if none has a time.

    A given event without one comes a second after the latest before it. Stored events without times are the oldest.
    """
    known = [time for time in given if time is not None]
    if stored is None and not known:
        return None
    latest = min(known) - 1 - (len(given) - len(known)) if stored is None else int(stored[-1])
    times = np.empty(size + len(given), np.int64)
    times[:size] = latest if stored is None else stored
    for at, time in enumerate(given, size):
        times[at] = time = latest + 1 if time is None else time
        latest = max(latest, time)
    return times
