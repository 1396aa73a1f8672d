"""Bounding what one account, a wave of new accounts or a wrong date can teach a model.

Accounts are left out of training only: each is still served from its own whole history. Every rule compares with the
rest of the log, and none depends on how items are numbered.
"""

import time
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from matinee.arrays import Ints, Mask
from matinee.data.catalog import Catalog
from matinee.data.histories import Histories
from matinee.data.log import Log
from matinee.data.times import DAY
from matinee.kernels.sparse import count_columns
from matinee.words import counted, listed

FEWEST_USERS = 50  # A smaller log has no norm to compare with.
# An account is too heavy if it has more than each of these. No user of MovieLens 100K, 1M or latest-small has.
HEAVY_FACTOR = 4  # Times the entries of the user at the 98th percentile.
HEAVY_SHARE = 0.001  # Of the whole log.
HEAVY_ENTRIES = 1000  # Or half of the items, if that is fewer.
# An item has a wave of light accounts if it has more than WAVE_SLACK + WAVE_FACTOR times the usual number.
WAVE_FACTOR, WAVE_SLACK = 5, 10
LATE_SHARE, LATE_GAP = 0.02, 90 * DAY  # The most entries, and the least silence before them, that count as strays.


class Discounted(NamedTuple):
    """The histories to train on, a row for each user as before, and what was discounted."""

    histories: Histories
    heavy: Ints  # The users who have too many entries.
    light: int  # How many accounts of waves were left out.
    targets: Ints  # The items of those waves.
    late: int  # How many times were moved back to the end of the log.

    def in_words(self, users: Catalog, items: Catalog, future_dated: int) -> list[str]:
        """A sentence for each kind of change, those of `without_future` too."""
        who = listed(users.ids.gather(self.heavy).to_list(), 5)
        labels = map(items.label, self.targets.tolist())
        what = listed([str(label.get("title") or label["item"]) for label in labels], 5)
        left_out = "Left out of training, but still served: {}".format
        kinds = [
            (len(self.heavy), left_out(f"{counted(len(self.heavy), 'account')} with far too many rows ({who}).")),
            (self.light, left_out(f"{counted(self.light, 'account')} with hardly any rows but for {what}.")),
            (future_dated, f"Took {counted(future_dated, 'row')} dated in the future for the user's oldest."),
            (self.late, f"Trained on {counted(self.late, 'row')} dated long after the rest as if at the log's end."),
        ]
        return [sentence for count, sentence in kinds if count]


def discounted(histories: Histories) -> Discounted:
    """Empty the histories of accounts that would outweigh the others, and pull stray late times back."""
    heavy, light, targets = suspects(histories)
    if (is_out := heavy | light).any():
        histories = histories.of_users(np.where(is_out, -1, np.arange(len(is_out)))).changed(rows=histories.rows)
    histories, late = _without_strays(histories)
    return Discounted(histories, np.flatnonzero(heavy), int(light.sum()), targets, late)


def suspects(histories: Histories) -> tuple[Mask, Mask, Ints]:
    """The accounts with too many entries, the light accounts of waves, and the items of those waves."""
    heavy = are_heavy(histories, most_rows(row_tallies(histories), histories.n_items))
    return heavy, *_waves(histories.changed(events=None, ratings=None, amounts=None, times=None), heavy)


def row_tallies(histories: Histories) -> tuple[Counter[int], ...]:
    """How many users have each number of entries, and of events. The tallies of different users add up."""
    tallies = (
        np.unique(some.lengths[some.lengths > 0], return_counts=True) for some in (histories, histories.timeline)
    )
    return tuple(Counter(dict(zip(lengths.tolist(), users.tolist(), strict=True))) for lengths, users in tallies)


def most_rows(tallies: tuple[Counter[int], ...], n_items: int) -> tuple[float, float]:
    """The most entries, and the most events, that an account may have."""

    def most(tally: Counter[int], least: int) -> float:
        if tally.total() < FEWEST_USERS:
            return np.inf
        lengths, users = np.array(sorted(tally.items())).T
        usual = lengths[users.cumsum().searchsorted(int(0.98 * (users.sum() - 1)), "right")]
        return float(max(HEAVY_FACTOR * usual, HEAVY_SHARE * (lengths @ users), least))

    return most(tallies[0], min(HEAVY_ENTRIES, n_items // 2)), most(tallies[1], HEAVY_ENTRIES)


def are_heavy(histories: Histories, most: tuple[float, float]) -> Mask:
    return (histories.lengths > most[0]) | (histories.timeline.lengths > most[1])


def _waves(histories: Histories, heavy: Mask) -> tuple[Mask, Ints]:
    """The light accounts beyond what an item's other users make plausible, and the items that have such.

    An account is light with one entry, or with a tenth of the median of the longer histories.
    """
    lengths, size = np.where(heavy, 0, histories.lengths), histories.n_items
    excess, is_target = np.zeros(len(lengths), np.bool_), np.zeros(size, np.bool_)
    if np.count_nonzero(lengths) < FEWEST_USERS:
        return excess, np.flatnonzero(is_target)
    typical = np.median(lengths[lengths > 1]) if lengths.max() > 1 else 1
    users = np.flatnonzero((lengths > 0) & (lengths <= max(1, typical // 10)))
    light = histories[users]
    crowds = np.bincount(light.items, minlength=size)
    if crowds.max() <= WAVE_SLACK or len(light.items) == lengths.sum():
        return excess, np.flatnonzero(is_target)

    others = count_columns(histories.items, size) - count_columns(histories[np.flatnonzero(heavy)].items, size) - crowds
    while True:  # A wave raises the usual ratio, and so may hide a smaller one.
        plausible = WAVE_FACTOR * crowds[~is_target].sum() / others.sum() * (others + 2)
        if not (found := (crowds > plausible + WAVE_SLACK) & ~is_target).any():
            break
        is_target |= found

    # Each item keeps the first of its light accounts, which are a fair sample of them.
    entries = np.flatnonzero(is_target[light.items])
    entries = entries[np.argsort(light.items[entries], kind="stable")]
    items = light.items[entries]
    places = np.arange(1, len(items) + 1) - items.searchsorted(items)
    excess[users[light.row_indices[entries[places > plausible[items] / WAVE_FACTOR]]]] = True
    return excess, np.flatnonzero(is_target)


def _without_strays(histories: Histories) -> tuple[Histories, int]:
    """A few times after a silence longer than the log itself would make everything else look old."""
    events = histories.timeline
    if (times := events.held("times")) is None or len(times) * LATE_SHARE < 1:
        return histories, 0
    start, bulk = np.quantile(times[:: len(times) // 100_000 + 1], [LATE_SHARE, 1 - LATE_SHARE], method="lower")
    silence = max(bulk - start, LATE_GAP)
    if times[events.indptr[1:][events.lengths > 0] - 1].max() - bulk <= silence:  # Each history's last is its latest.
        return histories, 0
    times = times[:]
    last = np.unique(times[times >= bulk])
    if not (gaps := np.diff(last) > silence).any():
        return histories, 0
    end = last[gaps.argmax()]

    def ended(some: Histories) -> Histories:
        assert some.times is not None
        events = None if some.events is None else ended(some.events)
        return replace(some, times=np.minimum(some.times, end), events=events)

    return ended(histories), int(np.count_nonzero(times > end))


def without_future(log: Log) -> tuple[Log, int]:
    """The log with each row dated after tomorrow moved to its user's first time, and how many there were.

    Otherwise such a row would stay the newest of its history for good. Where half of the rows are that late, the
    times are taken for counters, not dates.
    """
    if log.times is None or log.times.max(initial=0) <= (limit := time.time() + DAY):
        return log, 0
    is_future = log.times > limit
    if 2 * (count := int(is_future.sum())) >= len(log):
        return log, 0
    firsts = np.full(len(log.users), log.times.max())
    np.minimum.at(firsts, log.user, log.times)
    firsts[firsts > limit] = log.times.min()
    return replace(log, times=np.where(is_future, firsts[log.user], log.times)), count
