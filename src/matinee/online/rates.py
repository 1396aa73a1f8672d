"""Click-through and conversion, with 95% intervals over users: one user's lists are not independent of each other.

Both take one row a list, with its `user` (or null) and whether it was `clicked` and `converted`.
"""

import math
from typing import Any

import numpy as np
import polars as pl
from scipy.special import stdtrit

RATES = {"click_through": "clicked", "conversion": "converted"}
LEVEL = 0.05
FEWEST_USERS = 10  # On each model, and with a success on either. With fewer, the normal approximation fails.


def _per_user(lists: pl.DataFrame, by: list[str]) -> pl.DataFrame:
    """Lists and successes of each user in each group. A list without a user stands as a user of its own."""
    alone = pl.when(pl.col("user").is_null()).then(pl.int_range(pl.len())).alias("alone")
    return lists.with_columns(alone).group_by(*by, "user", "alone").agg(pl.col(*RATES.values()).sum(), lists=pl.len())


def rates(lists: pl.DataFrame, by: list[str]) -> list[dict[str, Any]]:
    """For each group, its counts, and the share of its lists with a success: `{"value", "low", "high"}`."""
    rows = []
    users = _per_user(lists, by)
    for key, group in sorted(users.partition_by(by, as_dict=True).items()) if by else [((), users)]:
        sizes = group["lists"].to_numpy()
        row = dict(zip(by, key, strict=True)) | {"users": group["user"].count(), "lists": int(sizes.sum())}
        for name, column in RATES.items():
            row |= {column: int(group[column].sum()), name: _rate(group[column].to_numpy(), sizes)}
        rows.append(row)
    return rows


def _rate(successes: np.ndarray, sizes: np.ndarray) -> dict[str, float | None]:
    """Wilson's interval, on as many independent lists as would give the variance between users (Kish 1965)."""
    users, total = len(sizes), float(sizes.sum())
    value = float(successes.sum()) / total if total else None
    if value is None or users < 2:
        return {"value": value, "low": None, "high": None}
    variance = users / (users - 1) * np.square((successes - value * sizes) / total).sum()
    n = min(value * (1 - value) / variance, total) if variance > 1e-18 else total if 0 < value < 1 else users
    t = float(stdtrit(users - 1, 1 - LEVEL / 2))
    middle, margin = value + t * t / (2 * n), t * math.sqrt(value * (1 - value) / n + (t / (2 * n)) ** 2)
    low, high = (float((middle + side * margin) / (1 + t * t / n)) for side in (-1, 1))
    return {"value": value, "low": max(min(low, value), 0), "high": min(max(high, value), 1)}


def differences(lists: pl.DataFrame, control: str) -> list[dict[str, Any]]:
    """How each other `model` differs from the control, in the rates of its average user.

    Users were divided at random, so each counts once, and no crawler can decide a test. With several models the
    intervals are widened so that all hold together (Bonferroni).
    """
    users = _per_user(lists, ["model"]).with_columns(pl.col(*RATES.values()) / pl.col("lists"))
    arms = {name: arm for (name,), arm in sorted(users.partition_by("model", as_dict=True).items())}
    base = arms.pop(control)
    return [
        {"model": name, "against": control}
        | {rate: _difference(arm[own].to_numpy(), base[own].to_numpy(), len(arms)) for rate, own in RATES.items()}
        for name, arm in arms.items()
    ]


def _difference(ours: np.ndarray, theirs: np.ndarray, comparisons: int) -> dict[str, float | None]:
    """Student's interval. Unlike Welch's, it stays honest where a small arm has had no success yet."""
    value, freedom = float(ours.mean() - theirs.mean()), len(ours) + len(theirs) - 2
    if min(len(ours), len(theirs), int((ours > 0).sum() + (theirs > 0).sum())) < FEWEST_USERS:
        return {"value": value, "low": None, "high": None}
    variance = (len(ours) * ours.var() + len(theirs) * theirs.var()) / freedom * (1 / len(ours) + 1 / len(theirs))
    margin = float(stdtrit(freedom, 1 - LEVEL / 2 / comparisons)) * math.sqrt(variance)
    return {"value": value, "low": value - margin, "high": value + margin}
