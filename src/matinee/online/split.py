"""Dividing users between models, for an A/B test."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

from xxhash import xxh3_64_intdigest

from matinee.errors import MatineeError


class Split:
    """A user's model follows from their id and the models' names alone, so every replica agrees without asking.

    The shares are not hashed: going from 90,10 to 50,50 keeps the second model's users on it. The names are, so that
    the next test divides users afresh.
    """

    def __init__(self, names: Sequence[str], shares: Sequence[float] | None = None) -> None:
        shares = [1.0] * len(names) if shares is None else shares
        if len(shares) != len(names) or not all(0 <= share < math.inf for share in shares) or not sum(shares):
            raise MatineeError(f"--split takes one share for each of the {len(names)} models, such as 90,10 for two")
        self.names = list(names)
        self._bounds = [total / sum(shares) * 2**64 for total in accumulate(shares[:-1])]
        self._seed = xxh3_64_intdigest("\n".join(names).encode())
        # What a logged list says of its test. Other shares make another test, since they move users between models.
        parts = (f"{name} {100 * share / sum(shares):.3g}%" for name, share in zip(names, shares, strict=True))
        self.label = ", ".join(parts) if len(names) > 1 else None

    def arm(self, user: str | None) -> int:
        """The index of the user's model. Requests without a user cannot be kept on one, and all go to the first."""
        if user is None or not self._bounds:
            return 0
        return bisect_right(self._bounds, xxh3_64_intdigest(user.encode(), self._seed))
