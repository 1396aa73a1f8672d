"""Which terms really raised a score."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.data.histories import Histories
from matinee.models.blend.likeness import Likeness
from matinee.models.blend.signals.columns import is_broad
from matinee.models.blend.signals.trends import TRENDS

RELATED = 1.5  # An entry is cited only if its likeness to the item is this many spreads above what is usual.
VAGUE = ("popularity match", "era match", "phase")  # True, but not what anyone means by "because you rated".
ACCLAIM = 0.3  # Stars out of five, above what its viewers usually give.


@dataclass(frozen=True, eq=False)
class Explained:
    """The weights with which one history of welcome entries was scored."""

    likeness: Likeness
    history: Histories
    profiles: Floats  # (sources, tastes · entries).
    priors: Floats  # (priors,).

    def credits(self, items: Ints) -> Floats:
        """Shape (items, entries): what an entry's terms add to a score, beyond what the history's average entry adds.

        Most views are averages, so an entry that adds less than that is one without which the item would do better.
        """
        entries, likeness = self.history.items, self.likeness
        added, alike = np.zeros((2, len(entries), len(items)), np.float32)
        if not len(entries):
            return added.T
        for name, source in likeness.signals.sources.items():
            if name not in VAGUE:
                between = source.between(entries, items)
                added += between * self._profile[name][:, None]
                alike += between * likeness.weights.get(name, 0)
        mean, spread = likeness.usual
        least = added.mean(axis=0) if len(entries) > 1 else 0
        return np.where((alike > mean + RELATED * spread) & (added >= least), np.maximum(added, 0), 0).T

    def remarks(self, items: Ints) -> list[str | None]:
        """For each item the most telling of: a rare thing in common, a trend, acclaim, and a kind in common."""
        signals, entries = self.likeness.signals, self.history.items
        rare: list[list[str | None]] = []
        broad: list[list[str | None]] = []
        for name, column in signals.nameable.items() if len(entries) else ():
            (broad if is_broad(column) else rare).append(column.in_common(entries, self._profile[name], items))

        def where(word: str, holds: Mask, *names: str) -> list[str | None]:
            rows = [signals.prior_names.index(name) for name in names]
            raised = self.priors[rows] @ signals.priors[:, items][rows] > 0
            return [word if is_true else None for is_true in holds & raised]

        notable = []
        if (trending := signals.trending[items]).any():
            notable.append(where("trending", trending, *TRENDS))
        if self.history.feedback.is_rated:
            notable.append(where("highly rated", signals.prior("rating")[items] > ACCLAIM, "rating", "share of likes"))
        return [next(filter(None, words), None) for _, *words in zip(items, *rare, *notable, *broad, strict=True)]

    @cached_property
    def _profile(self) -> dict[str, Floats]:
        """By source, shape (entries,): each entry's weight, under the taste in which it weighs most."""
        most = self.profiles.reshape(len(self.profiles), -1, len(self.history.items)).max(axis=1)
        return dict(zip(self.likeness.signals.sources, most, strict=True))
