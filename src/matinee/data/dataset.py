"""What a model is fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from matinee.arrays import Ints, Mask
from matinee.data import outliers
from matinee.data.catalog import Catalog
from matinee.data.extending import extended
from matinee.data.feedback import LEAST_SHARE, Entry, Feedback
from matinee.data.histories import Histories
from matinee.data.log import Log
from matinee.errors import MatineeError
from matinee.kernels import parallel
from matinee.kernels.sparse import count_columns, transposed
from matinee.stored import Stored

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class Dataset(Stored, tag="dataset"):
    """One history for each user, over a catalog of items.

    Positions do not depend on the order of the log's rows. Users stand in the order of their ids' hashes, so any run
    of them is a fair sample. Items stand in falling popularity, so the head of the catalog is a prefix, a tie goes
    to the better-known item, and items that nobody rated come last.
    """

    users: Catalog
    items: Catalog
    histories: Histories
    origin: dict[str, Any] = field(default_factory=dict)  # How it was read, as plain JSON values.
    unmerged: Log | None = None  # Kept only where filtering lost rows, and never saved.

    @classmethod
    def from_log(cls, log: Log, *, keep_unrated: bool = True) -> "Dataset":
        """Merge repeats, apply the minimum counts, and number users and items.

        Without `keep_unrated`, items that no row names leave the catalog. A user with no rows stays only if there
        are attributes to know users by.
        """
        log, future_dated = outliers.without_future(log)
        user_order = np.argsort(log.users.hashes)
        merged = log.histories(user_order)
        netted = net_of_returns(merged)
        histories = _frequent(netted, log.min_item_ratings, log.min_user_ratings)
        if not len(histories.items):
            cause = (
                "lower --min-item-ratings or --min-user-ratings" if len(netted.items) else "the log has no usable row"
            )
            raise MatineeError(f"no ratings are left: {cause}")
        counted = {
            "merged": len(log) - len(merged.items),
            "netted_off": len(merged.items) - len(netted.items),
            "too_rare": len(netted.items) - len(histories.items),
        } | ({"future_dated": future_dated} if future_dated else {})

        item_order = _item_order(log.items, histories, keep_unrated=keep_unrated and log.min_item_ratings == 0)
        listed = (histories.lengths > 0) | (bool(log.users.kinds) and log.min_user_ratings == 0)
        histories = _renumbered_in_place(histories, item_order, listed)
        is_whole = len(histories.timeline.items) == len(log) and log.min_item_ratings == log.min_user_ratings == 0
        users, items = log.users.take(user_order[listed]), log.items.take(item_order)
        return cls(users, items, histories, counted, None if is_whole else log)

    @property
    def feedback(self) -> Feedback:
        return self.histories.feedback

    def history(self, user: str | None, entries: Sequence[Entry] = (), *, stored: Histories | bool = True) -> Histories:
        """One person's stored history with further events, as a fit on all the rows would have it.

        `stored` may be False to leave the stored rows out, or one history to stand in for them.
        """
        if isinstance(stored, bool):
            row = self.users.position(user) if stored and user is not None else None
            stored = (
                Histories.empty(1, len(self.items), self.feedback) if row is None else self.histories[row : row + 1]
            )
        if self.feedback.watch_length and not self.feedback.is_rated:
            entries = [one if one.name >= 0 else self._as_share(one) for one in entries]
        return net_of_returns(extended(stored.timeline, entries, user, self.items).merged()) if entries else stored

    def _as_share(self, watched: Entry) -> Entry:
        length = self.feedback.length(self.items.ids[int(watched.position)])
        return watched._replace(amount=max(watched.amount / length, LEAST_SHARE))

    @cached_property
    def trusted(self) -> "Dataset":
        """What models train on; see `outliers`. Its `origin["discounted"]` has a sentence for each kind of change."""
        found = outliers.discounted(self.histories)
        said = found.in_words(self.users, self.items, self.origin.get("future_dated", 0))
        return replace(self, histories=found.histories, origin=self.origin | {"discounted": said}, unmerged=None)

    @cached_property
    def counts(self) -> Ints:
        """How many users have an entry for each item."""
        return item_counts(self.histories)

    @cached_property
    def welcomed(self) -> "csr_array":
        """Users by items: 1 where the item was seen and not disliked."""
        kept = self.histories.welcomed()
        return kept.matrix(np.ones(len(kept.items), np.bool_))

    @cached_property
    def item_users(self) -> "csr_array":
        """Items by users: `welcomed` transposed."""
        return transposed(self.welcomed)

    @property
    def log(self) -> Log:
        """The rows as they were read, for a split to cut before anything is merged or filtered."""
        if self.unmerged is not None:
            return self.unmerged
        events = self.histories.timeline
        columns = events.columns()
        return Log(self.users, self.items, events.row_indices, columns.pop("items"), self.feedback, **columns)

    def to_frame(self) -> pl.DataFrame:
        """One row a pair: `user`, `item`, `strength`, and `rating`, `amount` and `timestamp` where known."""
        entries = self.histories
        columns = {
            "user": self.users.ids.gather(entries.row_indices),
            "item": self.items.ids.gather(entries.items),
            "rating": entries.ratings if self.feedback.is_rated else None,
            "amount": entries.amounts,
            "timestamp": entries.times,
            "strength": entries.strength,
        }
        return pl.DataFrame({name: column for name, column in columns.items() if column is not None}, nan_to_null=True)

    def __repr__(self) -> str:
        sizes = f"{len(self.histories.items):,} ratings, {len(self.users):,} users, {len(self.items):,} items"
        return f"Dataset({sizes}, {self.feedback.kind})"

    def is_sound(self) -> bool:
        pairs, events = self.histories, self.histories.events
        is_listed = events is None or events.n_items <= len(self.items)
        return len(pairs) == len(self.users) and pairs.n_items == len(self.items) and is_listed


def net_of_returns(merged: Histories) -> Histories:
    """Without the pairs whose counts add up to nothing or less, unless they have a verdict or were only shown.

    Their events stay, to be set against later ones.
    """
    if not merged.feedback.nets_returns or merged.amounts is None:
        return merged
    is_kept = merged.amounts > 0 if merged.seen is None else (merged.amounts > 0) | ~merged.seen
    if merged.ratings is not None:
        is_kept |= ~np.isnan(merged.ratings)
    if is_kept.all():
        return merged
    pairs = replace(merged, names=None, baskets=None, events=None).where(is_kept)
    return replace(pairs, events=merged if merged.events is None else merged.events)


def by_popularity(items: Catalog, counts: Ints, popularity: Ints) -> Ints:
    """The order in which a dataset holds items with so many entries, and so many users who welcomed them."""
    return np.lexsort((items.hashes, -counts, -popularity))


def _item_order(items: Catalog, histories: Histories, *, keep_unrated: bool) -> Ints:
    """By popularity among the accounts that training trusts, and then any items that nobody rated."""
    heavy, light, _ = outliers.suspects(histories)
    counts = _tally(histories)
    trusted, is_rated = counts - _tally(histories[np.flatnonzero(heavy | light)]), counts.sum(axis=1) > 0
    order = by_popularity(items, trusted.sum(axis=1), trusted[:, 1])
    return np.concatenate([order[is_rated[order]], order[~is_rated[order] & keep_unrated]])


def _renumbered_in_place(histories: Histories, item_order: Ints, listed: Mask) -> Histories:
    """With the items in that order, and only the `listed` users; the others have no entries. It overwrites `items`."""
    position, entries = np.full(histories.n_items, -1, np.int32), histories.items
    position[item_order] = np.arange(len(item_order))
    events = None if histories.events is None else histories.events.renumbered(position, len(item_order))
    parallel.run(lambda at: position.take(entries[at], out=entries[at]), parallel.blocks(len(entries), 1 << 16))
    return histories.changed(
        indptr=np.concatenate([[0], histories.indptr[1:][listed]]),
        n_items=len(item_order),
        rows=np.arange(listed.sum(), dtype=np.int32),
        events=events if events is None or listed.all() else events[np.flatnonzero(listed)],
    )


def item_counts(histories: Histories, *, welcome: bool = False) -> Ints:
    """The entries of each item, or only those seen and not disliked."""
    if welcome:
        return _tally(histories)[:, 1].copy()
    return histories.total(lambda run: count_columns(run.items, run.n_items))


def _tally(histories: Histories) -> Ints:
    """Shape (items, 2): the entries that were not welcome, and those that were."""
    return histories.total(lambda run: count_columns(2 * run.items + run.welcome, 2 * run.n_items)).reshape(-1, 2)


def _frequent(histories: Histories, min_item: int, min_user: int) -> Histories:
    """Drop rare items and users in turn, until both minimums hold at once."""
    while min_item > 1 or min_user > 1:
        lengths = histories.lengths
        keep: Mask = (item_counts(histories) >= min_item)[histories.items] & np.repeat(lengths >= min_user, lengths)
        if keep.all():
            break
        histories = histories.where(keep)
    return histories
