"""From the two sides of a split to training data and the queries that test it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from matinee.arrays import Ints, Mask
from matinee.data.catalog import Catalog
from matinee.data.dataset import Dataset, net_of_returns
from matinee.data.histories import Histories
from matinee.data.log import Log, merge_in_place
from matinee.data.splits.replay import Stops
from matinee.data.splits.sides import by_hash, pair_hashes
from matinee.kernels.membership import within_runs

FIRST_STOPS = (1, 2, 5, 10, 20)

StopsOf = Callable[[Ints, Ints], Stops]  # From each user's count of training pairs, and of all pairs.


@dataclass(frozen=True, eq=False)
class Fold:
    """Training data, and queries. A query is a user's history at some point, and its targets are what came next."""

    train: Dataset
    users: Catalog  # Of the test rows, as are the `items`: the model need not know them.
    items: Catalog
    known: Ints  # Each of those items' position in `train`, or -1.
    user: Ints  # Each query's position in `users`.
    rows: Ints  # That user's row in `train`, or -1.
    past: Histories  # Query q's history is the run of entries from `starts[q]` to `stops[q]`, repeats not yet merged.
    starts: Ints
    stops: Ints
    lengths: Ints  # How many items each query's user had by then.
    targets: Histories  # One for each query. Its positions are in `items`.
    candidates: int  # How many users could have been tested, before sampling.

    def histories(self, queries: slice | Ints) -> Histories:
        """Built on demand, because the histories of one user's stops overlap."""
        histories = self.past.spans(self.starts[queries], self.stops[queries], rows=self.rows[queries])
        if self.past is self.train.histories:
            return histories
        return net_of_returns(histories.where(merge_in_place(histories)))


def training_data(past: Log, test: Log, *, list_unrated: bool = False) -> Dataset:
    """What can be known without the test rows.

    Items that nobody has rated yet leave the catalog, since being listed hints at being rated later. So do dated tags,
    unless the sides are apart in time: then those from before the cut stay.
    """
    horizon = np.iinfo(np.int64).min
    if past.times is not None and test.times is not None and past.times.max() < test.times.min():
        horizon = past.times.max() + 1
    past = replace(past, users=past.users.before(int(horizon)), items=past.items.before(int(horizon)))
    train = Dataset.from_log(past, keep_unrated=False)
    users, items, histories = train.users, train.items, train.histories
    if users.kinds:  # A user with neither rows nor attributes is listed only because a test row names them.
        is_described = users.table.select(pl.any_horizontal(pl.col(list(users.kinds)).is_not_null())).to_series()
        kept = np.flatnonzero((histories.lengths > 0) | is_described.to_numpy())
        users, histories = users.take(kept), replace(histories[kept], rows=np.arange(len(kept), dtype=np.int32))
    if list_unrated:
        unrated = by_hash(past.items, np.setdiff1d(np.arange(len(past.items)), past.item))
        items = past.items.take(np.concatenate([past.items.positions(items.ids), unrated]))
    return Dataset(users, items, replace(histories, n_items=len(items)))


def held_out(train: Dataset, past: Log | None, test: Log, sample: int | None) -> Fold:
    """One query a test user: the history as trained, and the test pairs that training did not have.

    `past` is the training rows before filtering, or None if `train` has them all.
    """
    active = by_hash(test.users, test.user)
    users = active[:sample]
    ids, targets = test.users.ids.gather(users), test.histories(users)
    rows, known = train.users.positions(ids), train.items.positions(test.items.ids)
    if past is None:
        earlier, row_indices, positions = train.histories, rows, known
    else:
        row_indices, positions = past.users.positions(ids), past.items.positions(test.items.ids)
        earlier = past.select(np.isin(past.user, row_indices)).histories()
    sought = positions[targets.items]
    targets = targets.where(
        ~within_runs(earlier.items, *earlier.bounds(row_indices), targets.indptr, sought, earlier.n_items)
    )
    starts, stops = train.histories.bounds(rows)
    queries = users, rows, train.histories, starts, stops, stops - starts
    return Fold(train, test.users, test.items, known, *queries, targets, len(active))


def spread_stops(trained: Ints, total: Ints) -> Stops:
    """Stops from the cut on. A cold-start user has one item to show."""
    return Stops.spread(np.maximum(trained, 1), total)


def first_stops(trained: Ints, total: Ints) -> Stops:
    """Stops after a cold-start user's first few items."""
    return Stops.at(np.array(FIRST_STOPS), total)


def replayed(train: Dataset, log: Log, held: Mask, stops_of: StopsOf, sample: int | None) -> Fold:
    """Walk through the rows of users who have held-out ones, which must be their latest, and stop to ask.

    A pair takes its place at its first row. Its later rows reach a history only once the walk has passed them.
    """
    active = by_hash(log.users, log.user[held])
    timelines, order = _timelines(log, active[:sample])
    pairs, firsts = _pairs(timelines)
    trained = np.bincount(pairs.row_indices[~held[order[firsts]]], minlength=len(pairs))
    users, lengths, _ = points = stops_of(trained, pairs.lengths)
    nexts, targets = pairs.indptr[users] + lengths, points.ahead(pairs)

    known = train.items.positions(log.items.ids)
    positions = known[timelines.items]
    past = replace(timelines, items=positions, n_items=len(train.items)).where(positions >= 0)
    stops = np.concatenate([[0], np.cumsum(positions >= 0)])[firsts[nexts]]
    rows, starts = train.users.positions(log.users.ids.gather(active[users])), past.indptr[users]
    return Fold(
        train, log.users, log.items, known, active[users], rows, past, starts, stops, lengths, targets, len(active)
    )


def _timelines(log: Log, users: Ints) -> tuple[Histories, Ints]:
    """The rows of each of `users`, oldest first and unmerged, and where in the log each came from."""
    number = np.full(len(log.users), -1, np.int32)
    number[users] = np.arange(len(users))
    rows = np.flatnonzero(number[log.user] >= 0)
    own = log.select(rows)
    rows = rows[np.lexsort([key for key in (pair_hashes(own), own.times, number[own.user]) if key is not None])]
    own = log.select(rows)
    indptr = np.searchsorted(number[own.user], np.arange(len(users) + 1))
    return Histories(indptr, own.item, len(log.items), log.feedback, **own.columns()), rows


def _pairs(timelines: Histories) -> tuple[Histories, Ints]:
    """The timelines with each pair merged and standing at its first row, and the entry number of that row."""
    merged = timelines[np.arange(len(timelines))]
    kept = np.flatnonzero(merge_in_place(merged))
    keys = timelines.row_indices.astype(np.int64) * timelines.n_items + timelines.items
    firsts = np.unique(keys, return_index=True)[1]
    kept, firsts = kept[np.argsort(keys[kept])][np.argsort(firsts)], np.sort(firsts)
    columns = {name: column[kept] for name, column in merged.columns().items()}
    return replace(merged, indptr=np.searchsorted(firsts, timelines.indptr), **columns), firsts
