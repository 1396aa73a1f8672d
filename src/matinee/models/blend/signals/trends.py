"""How much an item is chosen of late, and how long it has been around. It needs times."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.data.histories import Histories
from matinee.models.blend.past import AGES, Past, centered
from matinee.models.blend.sources import Part

if TYPE_CHECKING:
    from matinee.models.blend.terms import Signals

# How far back each trend looks, as a share of the log, and its default weight.
TRENDS = {"trend (long)": (0.1, 0.5), "trend (medium)": (0.02, 0.7), "trend (short)": (0.005, 0.1)}
# The least that a live change in each prior weighs in a cold-start list.
LEAST = {name: weight for name, (_, weight) in TRENDS.items()} | {"popularity among light users": 0.5}
FLOOR = 0.1  # Added to each faded count before its logarithm is taken.
BUSIEST, SURGE = 100, 2  # An item is trending if it is among so many of late, with this many times its usual share.


def fit(past: Past) -> Iterator[Part]:
    if not past.shape.is_timed:
        return

    def faded(memory: float, part: Histories, entries: slice) -> Floats:
        return past.faded(memory, entries)

    for name, (memory, weight) in TRENDS.items():
        yield Part(name, centered(np.log(past.tally(partial(faded, memory)) + FLOOR), past.counts), {"prior": weight})
    oldest = np.zeros(past.chosen.n_items, past.ages.dtype)
    np.maximum.at(oldest, past.chosen.items, past.ages)
    yield Part("time in the log", centered(np.log(AGES[oldest] + 0.02), past.counts), {"prior": 0.0})


def after(signals: "Signals", items: Ints) -> Floats:
    """The table of priors once `items`, oldest first, have each been welcomed by one more user."""
    priors, entries = signals.priors.copy(), max(int(signals.popularity.sum()), 1)
    memories = {name: memory for name, (memory, _) in TRENDS.items()} | {"popularity among light users": 1.0}
    for name in memories.keys() & signals.prior_names:
        logs, mass = priors[signals.prior_names.index(name)], memories[name] * entries
        counts = np.exp(logs, dtype=float)
        counts *= (scale := mass / counts.sum())
        floor, fading = counts.min(), np.exp(-np.arange(len(items) + 1)[::-1] / mass)
        counts = floor + (counts - floor) * fading[0] + np.bincount(items, fading[1:], len(logs))
        logs[:] = np.log(counts / scale)
    return priors


def trending(signals: "Signals") -> Mask:
    """The items that are much chosen of late, and much more than they used to be."""
    marks = np.zeros(signals.size, np.bool_)
    if "trend (medium)" in signals.prior_names:
        now, ever = (
            np.exp(signals.prior(name)[: len(signals.popularity)]) for name in ("trend (medium)", "popularity")
        )
        busiest = np.argsort(-now, kind="stable")[: min(BUSIEST, len(now) // 4)]
        marks[busiest] = now[busiest] / now.sum() > SURGE * ever[busiest] / ever.sum()
    return marks
