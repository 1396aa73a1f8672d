"""Trading a little accuracy for lists that are less obvious or less alike."""

from collections.abc import Callable

import numpy as np

from matinee.arrays import Floats, Ints

# The share of a dial's term when it is turned up fully, so that relevance always has a say.
MOST_NOVELTY, MOST_DIVERSITY = 0.5, 0.75


def _from_0_to_1(values: Floats) -> Floats:
    known = values[np.isfinite(values)]
    low, high = (known.min(), known.max()) if len(known) else (0, 0)
    return np.clip((values - low) / ((high - low) or 1), 0, 1)


def with_novelty(scores: Floats, popularity: Floats, novelty: float) -> Floats:
    """Mix the candidates' scores with how little known they are."""
    share = MOST_NOVELTY * novelty
    return (1 - share) * _from_0_to_1(scores) + share * _from_0_to_1(-np.log1p(popularity))


def diversified(merit: Floats, likeness: Callable[[int], Floats], diversity: float, n: int) -> tuple[Ints, Floats]:
    """Pick `n` candidates by maximal marginal relevance (Carbonell and Goldstein 1998), and give their values.

    A candidate's value is its merit less its greatest likeness to any pick so far; `likeness(at)` is that of every
    candidate to one.
    """
    share = MOST_DIVERSITY * diversity
    order, values = np.empty(n, np.int64), np.empty(n)
    left, redundancy = np.ones(len(merit), np.bool_), np.zeros(len(merit))
    for rank in range(n):
        value = np.where(left, (1 - share) * merit + share * (1 - redundancy), -np.inf)
        order[rank] = pick = int(value.argmax())
        values[rank], left[pick] = value[pick], False
        if share and rank < n - 1:
            redundancy = np.maximum(redundancy, _from_0_to_1(np.where(left, likeness(pick), -np.inf)))
    return order, values
