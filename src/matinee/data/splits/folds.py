"""From the two sides of a split to training data and the queries that test it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from matinee.arrays import Ints, Mask
from matinee.data.catalog import Catalog
from matinee.data.dataset import Dataset, net_of_returns
from matinee.data.histories import Histories
from matinee.data.log import Log
from matinee.data.splits.replay import WINDOW, Stops
from matinee.data.splits.sides import by_hash
from matinee.kernels.membership import within_runs

FIRST_STOPS = (1, 2, 5, 10, 20)

StopsOf = Callable[[Ints, Ints], Stops]  # From each user's count of training entries, and of all entries.


@dataclass(frozen=True, eq=False)
class Fold:
    """Training data, and queries. A query is a user's history at some point, and its targets are what came next."""

    train: Dataset
    users: Catalog  # Of the test rows, as are the `items`: the model need not know them.
    items: Catalog
    user: Ints  # Shape (queries,), like the next four: the position in `users`.
    rows: Ints  # That user's row in `train`, or -1.
    starts: Ints  # The query's history is this run of the entries of `past`.
    stops: Ints
    lengths: Ints  # How many entries the user had by then, with those of items that training lacks.
    past: Histories  # The training histories, or the timelines of a replay.
    targets: Histories  # One for each query. Its positions are in `items`.
    candidates: int  # How many users could have been tested, before sampling.
    test_rows: int  # Those of the tested users.
    repeats: int  # The test rows whose pair is on the training side too.

    def histories(self, queries: slice | Ints) -> Histories:
        """Built on demand, because the histories of one user's stops overlap."""
        if self.past is self.train.histories:
            return self.past.of_users(self.rows[queries])
        return net_of_returns(self.past.spans(self.starts[queries], self.stops[queries], self.rows[queries]).merged())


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


def held_out(train: Dataset, past: Log | None, test: Log, sample: int | None, *, repeats: bool = False) -> Fold:
    """One query a test user: the history as trained, and the test pairs, less any `repeats` of training pairs.

    `past` is the training rows before filtering, or None if `train` has them all.
    """
    active = by_hash(test.users, test.user)
    users = active[:sample]
    ids, targets = test.users.ids.gather(users), test.histories(users)
    rows = train.users.positions(ids)
    if past is None:
        earlier, own, known = train.histories, rows, train.items.positions(test.items.ids)
    else:
        own, known = past.users.positions(ids), past.items.positions(test.items.ids)
        earlier = past.select(np.isin(past.user, own)).timelines()
    is_repeat = within_runs(earlier.items, *earlier.bounds(own), targets.indptr, known[targets.items], earlier.n_items)
    repeated = is_repeat if targets.events is None else is_repeat[targets.entries_of_events()]
    targets = replace(targets, events=None).where(~is_repeat | repeats)
    starts, stops = train.histories.bounds(rows)
    queries = users, rows, starts, stops, stops - starts, train.histories, targets
    return Fold(train, test.users, test.items, *queries, len(active), len(repeated), int(repeated.sum()))


def spread_stops(trained: Ints, total: Ints) -> Stops:
    """Stops from the cut on. A cold-start user has one item to show."""
    return Stops.spread(np.maximum(trained, 1), total)


def first_stops(trained: Ints, total: Ints) -> Stops:
    """Stops after a cold-start user's first few items."""
    return Stops.at(np.array(FIRST_STOPS), total)


def replayed(
    train: Dataset, log: Log, held: Mask, stops_of: StopsOf, sample: int | None, *, repeats: bool = False
) -> Fold:
    """Walk through the rows of users who have held-out ones, which must be their latest, and stop to ask.

    Without `repeats`, a pair takes its place at its first row. Its later rows reach a history only once the walk has
    passed them.
    """
    active = by_hash(log.users, log.user[held])
    events = log.timelines(active[:sample])
    trained = np.bincount(log.user[~held], minlength=len(log.users))[active[:sample]]
    cuts, pairs = events.indptr[:-1] + trained, events.merged()
    pair_of_event = pairs.entries_of_events()
    firsts = np.unique(pair_of_event, return_index=True)[1]  # Each pair's first event.
    cut_of_event = cuts[events.row_indices]
    is_test = np.arange(len(events.items)) >= cut_of_event
    counts = len(active), int(is_test.sum()), int((is_test & (firsts[pair_of_event] < cut_of_event)).sum())
    if repeats:
        points, window = _between_baskets(events, stops_of(trained, events.lengths))
        nexts, targets = events.indptr[points.rows] + points.lengths, points.ahead(events, window).merged()
    else:
        order = np.argsort(firsts)
        pairs = replace(pairs, events=None, **{name: column[order] for name, column in pairs.columns().items()})
        points = stops_of(np.searchsorted(firsts[order], cuts) - pairs.indptr[:-1], pairs.lengths)
        nexts, targets = firsts[order][pairs.indptr[points.rows] + points.lengths], points.ahead(pairs)

    known = train.items.positions(log.items.ids)
    past = events.renumbered(known, len(train.items))
    stops = np.concatenate([[0], np.cumsum(known[events.items] >= 0)])[nexts]
    users = active[points.rows]
    queries = users, train.users.positions(log.users.ids.gather(users)), past.indptr[points.rows], stops, points.lengths
    return Fold(train, log.users, log.items, *queries, past, replace(targets, events=None), *counts)


def _between_baskets(events: Histories, stops: Stops) -> tuple[Stops, Ints]:
    """Move each stop on to the next change of time, and give it a window that ends at one.

    Half a basket would tell a model that the other half is due.
    """
    assert events.times is not None
    edges = np.union1d(np.flatnonzero(np.diff(events.times)) + 1, events.indptr)
    offsets = events.indptr[stops.rows]
    nexts = edges[np.searchsorted(edges, offsets + stops.lengths)]
    window = edges[np.searchsorted(edges, np.minimum(nexts + WINDOW, edges[-1]))] - nexts
    inside = np.flatnonzero(nexts - offsets < stops.ends)
    kept = inside[np.unique(nexts[inside], return_index=True)[1]]
    return stops._replace(lengths=nexts - offsets).take(kept), window[kept]
