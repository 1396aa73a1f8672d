"""Cutting a log into what a model may learn from and what it is tested on."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from decimal import Decimal
from numbers import Real
from typing import Self

from matinee.arrays import Mask
from matinee.data.log import Log
from matinee.data.splits import sides
from matinee.data.splits.folds import Fold, first_stops, held_out, replayed, spread_stops, training_data
from matinee.data.splits.replay import WINDOW, cut_time
from matinee.errors import MatineeError, check_whole

__all__ = ["BY_ITEM", "IN_ORDER", "SPLITS", "Fold", "Split", "held_out", "training_data"]

SPLITS = {
    "replay": "Trained on what happened before {cut}. Then each user active later was stopped at several points, and "
    f"the history so far had to bring up what they liked among their next {WINDOW} items.",
    "time": "Trained on what happened before {cut}, and tested on what came after, with the histories as they were.",
    "random": "Tested on a random {share} of the ratings, and trained on the rest.",
    "k-fold": "Tested on each of {folds} random parts of the ratings in turn, and trained on the rest.",
    "leave-one-out": "Tested on one random rating of each user, and trained on the rest.",
    "leave-last-out": "Tested on the last rating of each user, and trained on the rest.",
    "new-users": "Trained without {share} of the users. Each of those showed their first 1 to 20 items, which had to "
    f"bring up what they liked among their next {WINDOW}.",
    "new-items": "Tested on {share} of the items, which training knew from the catalog alone.",
    "new-arrivals": "Tested on {share} of the items, which training knew from the catalog alone. Lists held only items "
    "without ratings.",
    "none": "Trained on everything, so only similar items can be judged.",
}
BY_TIME = ("replay", "time")
BY_ITEM = ("new-items", "new-arrivals")
IN_ORDER = (*BY_TIME, "leave-last-out", "new-users")  # The splits that ask what a user chose next.
SHARED = (*BY_TIME, *BY_ITEM, "random", "new-users")  # The splits that hold out a share.


@dataclass(frozen=True)
class Split:
    """How to cut. What is None is chosen from the log by `settled`."""

    split: str | None = None
    holdout: float | None = None  # The share held out: 0.2 by time, and otherwise 0.1.
    cut: str | date | float | None = None  # Or the moment from which it is: a date, or seconds since 1970.
    folds: int = 5
    seed: int = 0
    sample: int | None = 5000  # The most users to test.
    repeats: bool = False  # Whether an item that the user already had can be a target.

    def __post_init__(self) -> None:
        if self.split is not None:
            object.__setattr__(self, "split", str(self.split).lower().replace("_", "-").replace("kfold", "k-fold"))
            if self.split not in SPLITS:
                raise MatineeError(f'there is no split "{self.split}"; choose from {", ".join(SPLITS)}')
        if self.holdout is not None and not (isinstance(self.holdout, float | Real) and 0 < self.holdout < 1):
            raise MatineeError(f"holdout must be a share between 0 and 1, such as 0.1, not {self.holdout!r}")
        for name, splits in (("holdout", SHARED), ("cut", BY_TIME)):
            if getattr(self, name) is not None and self.split not in (None, *splits):
                raise MatineeError(f"the split {self.split} takes no {name}; {', '.join(splits)} do")
        check_whole("folds", self.folds, 2, 100)
        check_whole("seed", self.seed, 0, 2**32 - 1)
        if self.sample is not None:
            check_whole("sample", self.sample, 1)
        object.__setattr__(self, "cut", _seconds(self.cut))

    def settled(self, log: Log) -> Self:
        """The split with its name, share and cut filled in: `replay` where the log's times allow it, else `random`."""
        cut, name = self.cut, self.split
        if cut is None and log.times is not None and name in (None, *BY_TIME):
            found = cut_time(log.times, 1 - (self.holdout or 0.2))
            cut = found if found > log.times.min() else None
        name = name or ("random" if cut is None else "replay")
        if name in (*BY_TIME, "leave-last-out") and log.times is None:
            raise MatineeError(f"the split {name} needs times; name them with --time-column, or use --split random")
        if name in BY_TIME and cut is None:
            raise MatineeError(f"the split {name} finds too few distinct times to cut at; use --split random")
        if self.repeats and (name not in IN_ORDER or log.times is None):
            raise MatineeError(f"repeats need a log with times, and one of the splits {', '.join(IN_ORDER)}")
        holdout = self.holdout or (0.1 if name in SHARED and name not in BY_TIME else None)
        return replace(self, split=name, holdout=holdout, cut=cut)

    def describe(self) -> str:
        """A settled split, in words."""
        cut = _moment(self.cut) if isinstance(self.cut, int) else None
        words = SPLITS[str(self.split)].replace("last rating", "last basket" if self.repeats else "last rating")
        return words.format(cut=cut, share=f"{100 * (self.holdout or 0):.3g}%", folds=self.folds)

    def held(self, log: Log) -> Iterator[Mask]:
        """For each fold of a settled split, the rows that are kept from training."""
        for fold in range(self.folds if self.split == "k-fold" else 1):
            held = self._held(log, fold)
            if held.all() or not held.any():
                side = "train on" if held.all() else "test"
                fix = "try another split, or a larger log"
                if log.times is not None and self.split in BY_TIME:
                    fix = f"move the cut between {_moment(int(log.times.min()))} and {_moment(int(log.times.max()))}"
                raise MatineeError(f"the split {self.split} leaves nothing to {side}; {fix}")
            yield held

    def _held(self, log: Log, fold: int) -> Mask:
        if log.times is not None and isinstance(self.cut, int):
            return log.times >= self.cut
        share = self.holdout or 1 / self.folds
        match self.split:
            case "new-users":
                return sides.whole(log.users, log.user, share, self.seed)
            case "new-items" | "new-arrivals":
                return sides.whole(log.items, log.item, share, self.seed)
            case "leave-last-out" if self.repeats:
                return sides.last_basket_each(log)
            case "leave-one-out" | "leave-last-out":
                return sides.one_pair_each(log, self.seed, last=self.split == "leave-last-out")
            case "k-fold":
                return sides.random_pairs(log, fold / self.folds, (fold + 1) / self.folds, self.seed)
        return sides.random_pairs(log, 0, share, self.seed)

    def fold(self, log: Log, held: Mask) -> Fold:
        past, test = log.select(~held), log.select(held)
        train = training_data(past, test, list_unrated=self.split in BY_ITEM)
        if self.split in ("replay", "new-users"):
            stops_of = spread_stops if self.split == "replay" else first_stops
            return replayed(train, log, held, stops_of, self.sample, repeats=self.repeats)
        return held_out(train, past, test, self.sample, repeats=self.repeats)


def _seconds(moment: str | date | float | None) -> int | None:
    if moment is None:
        return None
    if re.fullmatch(r"-?\d+(\.\d*)?", text := str(moment).strip()):
        return math.ceil(Decimal(text))
    try:
        parsed = datetime.fromisoformat(text)
    except ValueError:
        raise MatineeError(f'cut must be a date such as 2024-03-01, or seconds since 1970, not "{text}"') from None
    return int(parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp())


def _moment(seconds: int) -> str:
    """Small numbers are steps or ranks rather than moments."""
    if not 1e7 < seconds < 1e11:
        return f"time {seconds}"
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M}".removesuffix(" 00:00")
