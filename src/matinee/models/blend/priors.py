"""What speaks for an item whoever is asking: fame, trend, freshness and acclaim."""

from typing import Any, NamedTuple

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.data.histories import Histories
from matinee.kernels import parallel

# How far back each trend looks, as a share of the log. Unlike days, that suits a log of any pace.
TRENDS = {"trend (long)": 0.1, "trend (medium)": 0.02, "trend (short)": 0.005}
ERA_MEMORY = 0.5  # The same for what people do these days, as opposed to years ago.
SHRINK = 5  # Acclaim is shrunk as if this many more people had found the item ordinary.
TICKS = 4096


class Clock(NamedTuple):
    """Tells an entry's age as the share of the log that came after it."""

    ticks: Ints

    @classmethod
    def of(cls, times: Ints) -> "Clock":
        sample = times[:: len(times) // 1_000_000 + 1]
        return cls(np.quantile(sample, np.linspace(0, 1, TICKS + 1)[1:], method="higher").astype(np.int64))

    def ages(self, times: Ints) -> Floats:
        return np.maximum(TICKS - self.ticks.searchsorted(times, "right"), 0).astype(np.float32) / TICKS


def item_priors(histories: Histories, clock: Clock | None) -> dict[str, Floats]:
    """One number an item for each prior."""
    size = histories.n_items

    def tally(chunk: slice) -> tuple[dict[str, Floats], Floats]:
        part, oldest = histories[chunk], np.zeros(size, np.float32)
        welcome, row_indices, strength = part.welcome, part.row_indices, part.strength
        usual = np.bincount(row_indices, strength, len(part)) / np.maximum(part.lengths, 1)
        weights: dict[str, Any] = {
            "entries": None,
            "fans": welcome,
            "likes": part.liked,
            "praise": strength - usual[row_indices],
        }
        current = welcome.astype(np.float32)
        if clock is not None and part.times is not None:
            ages = clock.ages(part.times)
            np.maximum.at(oldest, part.items, ages)
            current *= np.exp(-ages / ERA_MEMORY)
            weights |= {name: welcome * np.exp(-np.minimum(ages / memory, 30)) for name, memory in TRENDS.items()}
        weights["votes"] = current / np.maximum(np.bincount(row_indices, current, len(part)), 1)[row_indices]
        return {name: np.bincount(part.items, column, size).astype(float) for name, column in weights.items()}, oldest

    sums: dict[str, Floats] = {}
    oldest = np.zeros(size, np.float32)
    for more, ages in parallel.stream(tally, parallel.balanced(histories.indptr, 1 << 20)):
        sums = {name: sums.get(name, 0) + column for name, column in more.items()}
        oldest = np.maximum(oldest, ages)

    entries, fame = sums["entries"], centered(np.log1p(sums["fans"]), sums["entries"])
    votes = sums["votes"] * entries.sum() / np.maximum(sums["votes"].sum(), 1)
    priors = {
        "fame": fame,
        "fame²": fame**2,
        "fame among light users": np.log1p(votes),
    }
    if histories.feedback.kind != "pairs":
        usual = sums["likes"].sum() / entries.sum()
        priors["rating"] = sums["praise"] / (entries + SHRINK)
        priors["share of likes"] = np.log((sums["likes"] + SHRINK * usual) / (entries + SHRINK) + 0.01)
    if clock is not None:
        priors |= {name: np.log(sums[name] + 0.1) for name in TRENDS} | {"time in the log": np.log(oldest + 0.02)}
    return {name: centered(values, entries) for name, values in priors.items()}


def centered(values: Floats, counts: Floats | Ints) -> Floats:
    """Values less that of the average entry."""
    return (values - np.average(values[: len(counts)], weights=counts)).astype(np.float32)
