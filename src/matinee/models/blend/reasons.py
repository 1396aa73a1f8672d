"""Which terms really raised a score."""

from typing import NamedTuple

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.data.histories import Histories
from matinee.kernels.credits import add_source
from matinee.models.blend.likeness import Likeness
from matinee.models.blend.signals.trends import TRENDS
from matinee.models.blend.terms import Signals

RELATED = 1.5  # An entry is cited only if its likeness to the item is this many spreads above what is usual.
VAGUE = ("popularity match", "era match", "phase")  # True, but not what anyone means by "because you rated".
ACCLAIM = 0.3  # Stars out of five, above what its viewers usually give.


class Reasons(NamedTuple):
    credits: Floats  # (items, entries).
    remarks: list[str | None]


def reasons_for(items: Ints, history: Histories, profiles: Floats, priors: Floats, likeness: Likeness) -> Reasons:
    """For one history of welcome entries, scored with `profiles` (sources, entries) and the weights of `priors`.

    The remark is the most telling of: a rare thing in common, a trend, acclaim, and a kind in common.
    """
    signals, entries = likeness.signals, history.items
    rare: list[list[str | None]] = []
    broad: list[list[str | None]] = []
    credits = np.zeros((len(items), 0), np.float32)
    if len(entries):
        by_source = dict(zip(signals.sources, profiles, strict=True))
        credits = _credits(items, entries, by_source, likeness)
        citable = credits * (history.strength >= 0)
        cited = np.where(citable.max(axis=1) > 0, entries[citable.argmax(axis=1)], np.int32(-1))
        for name, (column, is_broad) in signals.nameable.items():
            (broad if is_broad else rare).append(column.in_common(entries, by_source[name], items, cited))
    kinds = zip(items, *rare, *_notable(items, priors, signals, history.feedback.is_rated), *broad, strict=True)
    return Reasons(credits, [next(filter(None, words), None) for _, *words in kinds])


def _credits(items: Ints, entries: Ints, profiles: dict[str, Floats], likeness: Likeness) -> Floats:
    """Shape (items, entries): what an entry's terms add to a score, where that is more than the average entry's.

    Most views are averages, so an entry that adds less than that is one without which the item would do better.
    """
    added, alike = np.zeros((2, len(entries), len(items)), np.float32)
    for name, source in likeness.signals.sources.items():
        if name not in VAGUE:
            add_source(added, alike, source.between(entries, items), profiles[name], likeness.weights.get(name, 0.0))
    (mean, spread), usual = likeness.usual, added.sum(axis=0) / len(entries) * (len(entries) > 1)
    credits: Floats = (added * ((alike > mean + RELATED * spread) & (added >= np.maximum(usual, 0)))).T
    return credits


def _notable(items: Ints, weights: Floats, signals: Signals, is_rated: bool) -> list[list[str | None]]:
    def where(word: str, holds: Mask, *names: str) -> list[str | None]:
        rows = [signals.prior_names.index(name) for name in names]
        raised = weights.take(rows) @ signals.priors.take(items, axis=1).take(rows, axis=0) > 0
        return [word if is_true else None for is_true in (holds & raised).tolist()]

    notable = []
    if (trending := signals.trending.take(items)).any():
        notable.append(where("trending", trending, *TRENDS))
    if is_rated:
        notable.append(where("highly rated", signals.prior("rating").take(items) > ACCLAIM, "rating", "share of likes"))
    return notable
