"""Figures with 95% intervals over users."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from matinee.arrays import Floats, Ints

FEWEST_USERS = 10  # With fewer, the spread itself is too uncertain to call any difference clear.


@dataclass(frozen=True, eq=False)
class Estimate:
    """A figure, and how far each user moved it.

    To first order a figure's error is the sum of these influences. Users are independent, so its variance is the sum of
    their squares; and the influences on a difference between two models are the differences, user by user.
    """

    value: float
    influence: Floats

    @classmethod
    def pooled(cls, values: Floats, users: Ints) -> "Estimate":
        """The mean of all values, to which a user with more of them contributes more."""
        mean = float(values.mean())
        return cls(mean, by_user((values - mean) / len(values), users))

    @classmethod
    def per_user(cls, values: Floats, users: Ints) -> "Estimate":
        """The mean over users of each user's own mean."""
        means = by_user(values, users) / by_user(None, users)
        return cls(float(means.mean()), (means - means.mean()) / len(means))

    @property
    def users(self) -> int:
        return len(self.influence)

    @property
    def margin(self) -> float | None:
        """Half the width of the interval, by Student's t; None for a single user."""
        if (n := self.users) < 2:
            return None
        return float(stdtrit(n - 1, 0.975)) * math.sqrt(n / (n - 1) * np.square(self.influence).sum())

    @property
    def is_clear(self) -> bool:
        """Whether the interval leaves out 0."""
        return self.users >= FEWEST_USERS and abs(self.value) > (self.margin or 0) + 1e-12

    def bounds(self, least: float = -math.inf, most: float = math.inf) -> tuple[float | None, float | None]:
        margin = self.margin
        return (None, None) if margin is None else (max(self.value - margin, least), min(self.value + margin, most))

    def root(self) -> "Estimate":
        root = math.sqrt(self.value)
        return Estimate(root, self.influence / (2 * root or 1))

    @classmethod
    def mean(cls, estimates: "list[Estimate]") -> "Estimate":
        """Of several figures over the same users."""
        return cls(
            float(np.mean([one.value for one in estimates])), np.mean([one.influence for one in estimates], axis=0)
        )

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.influence - other.influence)

    def text(self, digits: int = 3, sign: str = "") -> str:
        """Such as 0.123 ±0.012. A sign of "+" is always shown."""
        return f"{self.value:{sign}.{digits}f}" + ("" if self.margin is None else f" ±{self.margin:.{digits}f}")


def by_user(values: Floats | None, users: Ints) -> Floats:
    """The sum of the values, or else the count, of each user who has any."""
    counts = np.bincount(users)
    return np.bincount(users, values).astype(np.float64)[counts > 0]
