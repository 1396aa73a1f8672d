"""Whether a refit may replace the model in service."""

from dataclasses import replace

import numpy as np
import polars as pl

from matinee import progress
from matinee.arrays import Mask
from matinee.data.dataset import Dataset
from matinee.data.log import Log
from matinee.data.reading.wording import feedback_in_words
from matinee.errors import MatineeError
from matinee.evaluation.comparison import evaluate
from matinee.models.base import Model
from matinee.recommender import Recommender, fit

MOST_LOST = 0.25  # A window of 30 days that is refitted weekly turns over a little less.
HOLDOUT = 0.1
SAMPLED_USERS = 20_000  # Users are in the order of their ids' hashes, so the first are a fair sample.


def objection(old: Recommender, data: Dataset, model: Model) -> str | None:
    """Why `model` fitted on `data` should not replace `old`, or None."""
    info = old.info()
    sizes = {
        "users": (info["users"], len(data.users)),
        "items": (info["items"], len(data.items)),
        "rows": (max(info["ratings"], len(old.data.histories.timeline.items)), len(data.histories.timeline.items)),
    }
    if lost := [
        f"{new:,} {name} in place of {was:,}" for name, (was, new) in sizes.items() if new < (1 - MOST_LOST) * was
    ]:
        return f"the new data has {', '.join(lost)}"
    before, now = old.data.feedback, data.feedback
    if (before.kind, before.high) != (now.kind, now.high):
        return f"the new data is {feedback_in_words(now)} in place of {feedback_in_words(before)}"
    if (share := _share_changed(old.data, data)) > MOST_LOST:
        return f"{share:.0%} of what it was fitted on is missing from the new data, or reversed there"
    try:
        return _trial(old, data, model)
    except MatineeError as error:
        progress.warn(f"only sizes were compared, since no trial was possible: {str(error).partition('; ')[0]}")
        return None


def _share_changed(old: Dataset, new: Dataset) -> float:
    """Of a sample of the old pairs from the period that the new data covers. It shows ids that changed or slipped."""
    pairs, times = old.histories[:SAMPLED_USERS], new.histories.timeline.times
    if pairs.times is not None and times is not None and (is_covered := pairs.times >= times.min()).any():
        pairs = pairs.where(is_covered)
    if not len(pairs.items):
        return 0
    now = new.histories.of_users(new.users.positions(old.users.ids[: len(pairs)]))
    items = new.items.positions(old.items.ids)[pairs.items]
    was = pl.DataFrame({"user": pairs.row_indices, "item": items, "was": pairs.strength})
    both = was.join(
        pl.DataFrame({"user": now.row_indices, "item": now.items, "now": now.strength}), on=["user", "item"]
    )
    return 1 - int((both["was"] * both["now"] > -1).sum()) / len(was)


def _trial(old: Recommender, data: Dataset, model: Model) -> str | None:
    """Judge both sides on each user's latest choices, each with its own settings and its own data without those.

    One cut in time would leave few users with a history on both sides of it, and so find few differences clear.
    """
    pairs = data.histories[:SAMPLED_USERS]
    lengths = pairs.lengths[pairs.row_indices]
    from_end = pairs.indptr[1:][pairs.row_indices] - np.arange(len(pairs.items))
    latest = pairs.where((from_end <= np.ceil(HOLDOUT * lengths)) & (lengths > 1))
    judged = latest.row_indices.astype(np.int64) * len(data.items) + latest.items

    def is_judged(log: Log) -> Mask:
        users, items = data.users.positions(log.users.ids)[log.user], data.items.positions(log.items.ids)[log.item]
        return (items >= 0) & np.isin(users.astype(np.int64) * len(data.items) + items, judged)

    logs = {"old": old.data.log, "new": replace(data, unmerged=None).log}
    if not len(judged) or not len(logs["old"]):
        raise MatineeError("a side has no history of two items or more")
    held, settings = {side: is_judged(log) for side, log in logs.items()}, {"old": old.model, "new": model}
    with progress.listening(progress.Collector()):  # The trial fits would only repeat what the real one says.
        sides = {
            side: fit(Dataset.from_log(log.select(~held[side])), settings[side], repeats=False)
            for side, log in logs.items()
        }
        test = Dataset.from_log(logs["new"].select(held["new"]), keep_unrated=False)
        result = evaluate(sides, test=test, metric="ndcg")
    if (difference := result.difference("new", "old")) is None:
        return "one of the two failed in the trial"
    change = f"{result.title(result.metric)} changes by {difference.text(3, '+')}"
    which = "random" if pairs.times is None else "the latest"
    found = f"{change} on {which} choices of {difference.users:,} users, which neither side was fitted on"
    if difference.is_clear and difference.value < 0:
        return found
    progress.note(f"{found}.")
    return None
