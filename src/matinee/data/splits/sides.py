"""Which rows of a log are held out. No rule looks at a rating, at the order of rows or at the order of ids."""

import numpy as np

from matinee.arrays import Ints, Mask
from matinee.data.catalog import Catalog
from matinee.data.log import Log
from matinee.kernels import merging


def pair_hashes(log: Log, seed: int = 0) -> Ints:
    """A random number for each row, the same for every row of a pair. Seed 0 orders events that share a second."""
    each_alone, users = np.arange(len(log) + 1), log.users.hashes[log.user] + np.uint64(seed)
    return merging.pair_keys(each_alone, log.item, np.zeros(0, np.int64), users, log.items.hashes)


def quantile(values: Ints, share: float) -> np.integer:
    """The value that `share` of the values lie below, unless some are equal to it."""
    at = min(max(int(len(values) * share + 1e-9), 1), len(values) - 1)
    found: np.integer = np.partition(values, at)[at]
    return found


def random_pairs(log: Log, start: float, stop: float, seed: int) -> Mask:
    """The pairs that lie between two shares of the way through a shuffled log."""
    hashes, held = pair_hashes(log, seed), np.ones(len(log), np.bool_)
    if start > 0:
        held &= hashes >= quantile(hashes, start)
    if stop < 1:
        held &= hashes < quantile(hashes, stop)
    return held


def one_pair_each(log: Log, seed: int, *, last: bool) -> Mask:
    """A random pair, or the latest, of every user who has at least two."""
    hashes = pair_hashes(log, 0 if last else seed)
    draws = np.where(_is_users_greatest(log, log.times), hashes, 0) if last and log.times is not None else hashes
    chosen, picks = np.zeros(len(log.users), np.int32), _is_users_greatest(log, draws)
    chosen[log.user[picks]] = log.item[picks]
    held: Mask = log.item == chosen[log.user]
    return held & (np.bincount(log.user[~held], minlength=len(log.users)) > 0)[log.user]


def last_basket_each(log: Log) -> Mask:
    """The rows at the latest time of every user who has earlier ones."""
    assert log.times is not None
    held = _is_users_greatest(log, log.times)
    return held & (np.bincount(log.user[~held], minlength=len(log.users)) > 0)[log.user]


def _is_users_greatest(log: Log, values: Ints) -> Mask:
    greatest = np.full(len(log.users), values.min())
    np.maximum.at(greatest, log.user, values)
    found: Mask = values == greatest[log.user]
    return found


def whole(catalog: Catalog, positions: Ints, share: float, seed: int) -> Mask:
    """Every row of a random share of the users, or of the items."""
    shuffled = np.random.default_rng(seed).permutation(by_hash(catalog, positions))
    return np.isin(positions, shuffled[: max(1, round(len(shuffled) * share))])


def by_hash(catalog: Catalog, positions: Ints) -> Ints:
    """The distinct positions, in an order of which any prefix is a fair sample."""
    present = np.flatnonzero(np.bincount(positions, minlength=len(catalog)))
    return present[np.argsort(catalog.hashes[present])]
