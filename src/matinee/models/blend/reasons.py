"""Which terms really raised a score."""

from collections.abc import Callable

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.data.histories import Histories
from matinee.models.base import losses_without
from matinee.models.blend.priors import TRENDS
from matinee.models.blend.signals import Mix, Signals, is_broad

SUSPECTS = 4  # For each item, the entries whose removal is tried.
VAGUE = ("fame match", "era match")  # True, but not what anyone means by "because you rated".
FAINT = 1.5  # If all entries together add less than this, the item is there on its own merits.
ACCLAIM = 0.3  # Stars out of five, above what its viewers usually give.


def causes(score: Callable[[Histories], Floats], signals: Signals, mix: Mix, history: Histories, items: Ints) -> Floats:
    """For each item (a row), what its score is sure to lose without each of its strongest entries; 0 for the others.

    An entry's own terms only make it a suspect: without it the others weigh more and seem more recent. So the history
    is scored again without it, and the entry is credited with no more than was lost.
    """
    entries, chosen = np.flatnonzero(history.welcome), history.welcomed()
    credits = np.zeros((len(items), len(history.items)), np.float32)
    if not len(entries):
        return credits
    cases = signals.cases(chosen)
    for (name, source), profile in zip(signals.sources.items(), signals.profiles(chosen, cases, mix), strict=True):
        if name not in VAGUE:
            credits[:, entries] += source.between(chosen.items, items).T * profile
    credits[credits.sum(axis=1) < FAINT] = 0
    credits[:, history.strength < 0] = 0
    np.put_along_axis(credits, np.argsort(-credits, axis=1, kind="stable")[:, SUSPECTS:], 0, axis=1)
    losses = losses_without(score, history, np.flatnonzero((credits > 0).any(axis=0)), items)
    # A loss as small as rounding may be no loss at all.
    return np.where(losses > 1e-4, np.clip(credits, 0, losses), 0).astype(np.float32)


def remarks(signals: Signals, mix: Mix, history: Histories, items: Ints) -> list[str | None]:
    """For each item the most telling of: a rare thing in common, a trend, acclaim, and a kind in common."""
    chosen = history.welcomed()
    cases = signals.cases(chosen)
    rare: list[list[str | None]] = []
    broad: list[list[str | None]] = []
    if len(chosen.items):
        profiles = dict(zip(signals.sources, signals.profiles(chosen, cases, mix), strict=True))
        for name, column in signals.columns.items():
            if column.encoders[0].is_nameable:
                (broad if is_broad(column) else rare).append(column.in_common(chosen.items, profiles[name], items))

    values = dict(zip(signals.prior_names, signals.priors[:, items], strict=True))
    weights = dict(zip(signals.prior_names, cases[0] @ mix.priors, strict=True))

    def where(word: str, holds: Mask, *names: str) -> list[str | None]:
        raised = sum(weights[name] * values[name] for name in names) > 0
        return [word if is_true else None for is_true in np.logical_and(holds, raised)]

    notable = []
    if (trending := signals.trending[items]).any():
        notable.append(where("trending", trending, *TRENDS))
    if history.feedback.is_rated:
        notable.append(where("highly rated", values["rating"] > ACCLAIM, "rating", "share of likes"))
    return [next(filter(None, words), None) for _, *words in zip(items, *rare, *notable, *broad, strict=True)]
