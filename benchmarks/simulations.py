"""Simulated users, for the figures of docs/online.md: `python -m benchmarks.simulations`."""

from typing import NamedTuple

import numpy as np
import polars as pl

from matinee.online.exploration import ENOUGH_SHOWN, Bandit, interleaved
from matinee.online.rates import differences
from matinee.online.split import Split


def visits(rng: np.random.Generator, users: int, lift: float = 1) -> pl.DataFrame:
    """Lists of a 90,10 split. Users differ widely in how many they ask for and how readily they click (10% on average).

    On the second model, every user's chance of a click is multiplied by `lift`.
    """
    ids, split = [f"u{number}" for number in rng.choice(1 << 40, users).tolist()], Split(["a", "b"], [90, 10])
    arms = np.array([split.arm(user) for user in ids])
    chances = rng.beta(1, 9, users) * np.where(arms, lift, 1)
    rows = np.repeat(np.arange(users), np.ceil(rng.lognormal(1, 1, users)).astype(int))
    draws = rng.random(len(rows))
    who = pl.DataFrame({"user": ids, "model": [split.names[arm] for arm in arms]})[rows]
    return who.with_columns(clicked=draws < chances[rows], converted=draws < chances[rows] / 5)


def called_different(lift: float, users: int, runs: int) -> float:
    """The share of tests in which the interval of the difference in click-through leaves out 0."""
    found = [differences(visits(np.random.default_rng(run), users, lift), "a")[0] for run in range(runs)]
    return float(np.mean([not one["click_through"]["low"] <= 0 <= one["click_through"]["high"] for one in found]))


class Foothold(NamedTuple):
    lists_to_find: float  # From then on, the good item had the most clicks of the new ones.
    good_share: float  # Its share of the slots that went to new items.
    cost: float  # The share of expected clicks lost, against lists without exploration.


def foothold(seed: int, lists: int, good_chance: float = 0.12, share: float = 0.1, new: int = 20) -> Foothold:
    """Lists of ten established items that each get 4% clicks. One new item would get `good_chance`, the others 1%.

    Counts reach the bandit after every 20 lists. The run ends early once the good item has been shown enough.
    """
    rng, ranked = np.random.default_rng(seed), np.arange(10)
    chances, good = np.r_[np.full(10, 0.04), np.full(new, 0.01)], 10 + rng.integers(new)
    chances[good] = good_chance
    users, everything = np.r_[np.full(10, 100), np.zeros(new)], np.ones(10 + new, np.bool_)
    shown, clicked = np.zeros((2, 10 + new))
    behind, expected = 0, []
    while len(expected) < lists and shown[good] < ENOUGH_SHOWN:
        bandit = Bandit(users, shown, clicked)
        for visitor in rng.integers(1 << 62, size=20).tolist():
            picks = bandit.picks(everything, visitor)
            items = np.concatenate([ranked, picks])[interleaved(ranked, picks, share, visitor, 10)]
            tried = items[items >= 10]
            shown[tried] += 1
            clicked[tried] += rng.random(len(tried)) < chances[tried]
            expected.append(chances[items].sum())
        if clicked[good] <= np.delete(clicked, good).max():
            behind = len(expected)
    cost = 1 - np.mean(expected) / chances[ranked].sum()
    return Foothold(behind + 20 if behind < len(expected) else np.inf, shown[good] / shown.sum(), cost)


def main() -> None:
    for lift, users, runs in ((1, 2000, 2000), (1.2, 2000, 200), (1.2, 20_000, 200)):
        print(f"Lift {lift}, {users:,} users: called different in {called_different(lift, users, runs):.1%} of {runs}")
    needed, shares, costs = np.array([foothold(seed, 3000) for seed in range(50)]).T
    middle, late = np.quantile(needed, [0.5, 0.9], method="higher")
    print(f"A good item is found after {middle:.0f} lists at the median of 50 runs, and by {late:.0f} in 90% of them")
    print(f"Until it has been shown enough, it gets {shares.mean():.0%} of the slots, and clicks {-costs.mean():+.1%}")
    print(f"The first 100 lists: clicks {-np.mean([foothold(seed, 100).cost for seed in range(50)]):+.1%}")
    print(f"No good item among them: clicks {-foothold(0, 3000, good_chance=0.01).cost:+.1%}")


if __name__ == "__main__":
    main()
