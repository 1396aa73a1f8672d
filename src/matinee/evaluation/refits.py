"""Whether a refit may replace the model in service."""

import numpy as np
import polars as pl

from matinee import progress
from matinee.data.dataset import Dataset
from matinee.data.reading.account import feedback_in_words
from matinee.errors import MatineeError
from matinee.evaluation.comparison import evaluate
from matinee.evaluation.holdout import split
from matinee.models.base import Model
from matinee.recommender import Recommender, fit

MOST_LOST = 0.25  # A window of 30 days that is refitted weekly turns over a little less.
HOLDOUT = 0.1
SAMPLED_USERS = 20_000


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
    """Judge both sides on the latest events, each with its own settings and its own data from before those."""
    train, test = split(data, holdout=HOLDOUT)
    log = old.data.log
    if not len(log):
        raise MatineeError("the model in service holds no histories")
    if log.times is not None and (times := test.histories.timeline.times) is not None:
        is_judged = log.times >= times.min()
    else:
        users = test.users.positions(log.users.ids).astype(np.int64)[log.user]
        items, width = test.items.positions(log.items.ids)[log.item], len(test.items)
        judged = test.histories.row_indices.astype(np.int64) * width + test.histories.items
        is_judged = (items >= 0) & np.isin(users * width + items, judged)
    with progress.listening(progress.Collector()):  # The trial fits would only repeat what the real one says.
        if is_judged.any():
            old = fit(Dataset.from_log(log.select(~is_judged)), old.model)
        result = evaluate({"old": old, "new": fit(train, model)}, test=test, metric="ndcg")
    if (difference := result.difference("new", "old")) is None:
        return "one of the two failed in the trial"
    events = f"{len(test.histories.timeline.items):,} {'random' if test.histories.times is None else 'latest'} events"
    change = f"{result.title(result.metric)} changes by {difference.text(3, '+')}"
    found = f"{change} on {events} that neither side was fitted on"
    if difference.is_clear and difference.value < 0:
        return found
    progress.note(f"{found}.")
    return None
