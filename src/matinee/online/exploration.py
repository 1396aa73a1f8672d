"""Giving new items a foothold: a share of each list goes to them, by Thompson sampling on their clicks.

Each item's click rate has a Beta posterior. A list draws one rate for each item, and shows those with the highest
draws, so an item is tried about as often as it is likely to be the best (Thompson 1933; Chapelle and Li 2011).
"""

import numpy as np
from scipy.special import betainc, betaincinv

from matinee.arrays import Floats, Ints, Mask

FEW_USERS = 10  # An item that more users had at the fit needs no help.
ENOUGH_SHOWN = 1000  # Nor does one that has been shown this often.
POOL = 30  # Items on trial at once. Among thousands, some untried item's draw would always beat the best known one.
HOPELESS = 0.05  # An item leaves the pool when its chance of beating the usual click rate is under this.
PRIOR_CLICKS, PRIOR_SHOWN = 1, 20  # The usual click rate, before anything is known.


class Bandit:
    """The posteriors at one moment. All arrays have one entry an item."""

    def __init__(self, users: Ints, shown: Floats, clicked: Floats, newness: Floats | None = None) -> None:
        """`newness` is a year, say, or infinite for the items that were added since the fit."""
        clicked = np.minimum(clicked, shown)
        # Each item has at most a few dozen votes on what is usual, or a winner would set a bar that no trial survives.
        votes = np.minimum(shown, 3 * PRIOR_SHOWN)
        usual = (PRIOR_CLICKS + votes @ (clicked / np.maximum(shown, 1))) / (PRIOR_SHOWN + votes.sum())
        # The prior has the usual rate as its mean, and the weight of one click.
        self.alpha, self.beta = 1 + clicked, 1 / usual - 1 + shown - clicked
        is_open = (users <= FEW_USERS) & (shown < ENOUGH_SHOWN)
        tried = np.flatnonzero(is_open & (shown > 0))
        is_open[tried] = 1 - betainc(self.alpha[tried], self.beta[tried], usual) >= HOPELESS
        self.newness = np.zeros(len(users)) if newness is None else newness
        waiting = np.flatnonzero(is_open)[::-1]  # Items are numbered by falling popularity, then in order of arrival.
        self.waiting: Ints = waiting[np.argsort(-self.newness[waiting], kind="stable")]

    def picks(self, allowed: Mask, seed: int) -> Ints:
        """The allowed items on trial by falling draw, but those added since the fit first: no model knows them.

        Draws come from the inverse distribution function, so that with one seed they move only as far as the
        posteriors do, and the pages of a list agree.
        """
        pool = self.waiting[allowed[self.waiting]][:POOL]
        draws = betaincinv(self.alpha[pool], self.beta[pool], _uniform(pool, seed))
        order: Ints = np.argsort(-draws - np.isposinf(self.newness[pool]), kind="stable")
        return pool[order]


def _uniform(keys: Ints, seed: int) -> Floats:
    """A number in (0, 1) for each key, whatever the other keys are (SplitMix64)."""
    bits = keys.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(seed)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return ((bits >> np.uint64(12)) + 0.5) / 2**52


def interleaved(ranked: Ints, picks: Ints, share: float, seed: int, n: int) -> Ints:
    """Up to `n` indices into `ranked` followed by `picks`, with evenly spaced slots for picks, and no item twice.

    The seed sets where the slots start, so that even short lists give up `share` of their slots on average.
    """
    items = [*ranked.tolist(), *picks.tolist()]
    own, tried = iter(range(len(ranked))), iter(range(len(ranked), len(items)))
    placed: dict[int, int] = {}
    owed = seed % 1024 / 1024
    while len(placed) < n:
        owed += share
        queues = (tried, own) if owed >= 1 else (own,)
        owed %= 1
        if (at := next((at for queue in queues for at in queue if items[at] not in placed), None)) is None:
            break
        placed[items[at]] = at
    return np.array(list(placed.values()), np.int64)
