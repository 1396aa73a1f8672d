"""Which terms really raised a score."""

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.data.histories import Histories
from matinee.kernels.credits import add_source, two_largest
from matinee.models.base import Reasons
from matinee.models.blend.likeness import Likeness
from matinee.models.blend.signals.trends import TRENDS
from matinee.models.blend.terms import Signals

RELATED = 1.5  # An entry is cited only if its likeness to the item is this many spreads above what is usual.
VAGUE = ("popularity match", "era match", "phase")  # True, but not what anyone means by "because you rated".
ACCLAIM = 0.3  # Stars out of five, above what its viewers usually give.


def reasons_for(lists: Ints, chosen: Histories, profiles: Floats, priors: Floats, likeness: Likeness) -> Reasons:
    """For histories of welcome entries, scored with `profiles` (sources, entries) and `priors` (histories, priors).

    The remark is the most telling of: a rare thing in common, a trend, acclaim, and a kind in common.
    """
    signals = likeness.signals
    by_source = dict(zip(signals.sources, profiles, strict=True))
    credits = _credits(lists, chosen, by_source, likeness)
    cited = np.append(chosen.items, np.int32(-1))[two_largest(chosen.indptr, credits, chosen.citable)[0][0]]
    rare: list[list[str | None]] = []
    broad: list[list[str | None]] = []
    for name, (column, is_broad) in signals.nameable.items():
        (broad if is_broad else rare).append(column.in_common(chosen.sparse(by_source[name]), lists, cited))
    notable = _notable(lists, priors, signals, chosen.feedback.is_rated)
    kinds = zip(range(lists.size), *rare, *notable, *broad, strict=True)
    return Reasons(credits, [next(filter(None, words), None) for _, *words in kinds])


def _credits(lists: Ints, chosen: Histories, profiles: dict[str, Floats], likeness: Likeness) -> Floats:
    """Shape (entries, places): what an entry's terms add to a score, where that is more than the average entry's.

    Most views are averages, so an entry that adds less than that is one without which the item would do better.
    """
    added, alike = np.zeros((2, len(chosen.items), lists.shape[1]), np.float32)
    for name, source in likeness.signals.sources.items():
        if name not in VAGUE and (between := source.between(chosen.indptr, chosen.items, lists)) is not None:
            add_source(added, alike, between, profiles[name], likeness.weights.get(name, 0.0))
    (mean, spread), is_filled = likeness.usual, chosen.lengths > 0
    lengths = chosen.lengths[is_filled]
    usual = np.add.reduceat(added, chosen.indptr[:-1][is_filled]) * ((lengths > 1) / lengths)[:, None]
    added *= (alike > mean + RELATED * spread) & (added >= np.maximum(usual, 0).repeat(lengths, axis=0))
    return added


def _notable(lists: Ints, weights: Floats, signals: Signals, is_rated: bool) -> list[list[str | None]]:
    def where(word: str, holds: Mask, *names: str) -> list[str | None]:
        rows = map(signals.prior_names.index, names)
        is_raised = sum(weights[:, row, None] * signals.priors[row].take(lists) for row in rows) > 0
        return [word if is_true else None for is_true in (holds & is_raised).ravel().tolist()]

    notable = []
    if (trending := signals.trending.take(lists)).any():
        notable.append(where("trending", trending, *TRENDS))
    if is_rated:
        notable.append(where("highly rated", signals.prior("rating").take(lists) > ACCLAIM, "rating", "share of likes"))
    return notable
