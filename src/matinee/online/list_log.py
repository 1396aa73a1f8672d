"""Logging lists off the request's path: they wait in memory, and `flush` writes them in batches."""

import threading
import time
from collections import Counter, deque
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import polars as pl

from matinee.data.feedback import Feedback
from matinee.data.ids import as_id
from matinee.events import EventStore
from matinee.events.outcomes import outcome
from matinee.events.records import LoggedList, Record
from matinee.events.scales import scale_of
from matinee.online.credit import WINDOW_SECONDS, credited
from matinee.online.fatigue import NOTICED, Impressions

KEPT_ITEMS = 100  # Of each list.
MOST_WAITING = 50_000  # In memory, while the store is down.
BATCH = 1000  # Lists in one transaction, which holds up feedback while it lasts.
OVERLAID = 50  # Of one user's waiting lists, or a crawler would make each of its requests slower.
CLICK_DELAY = 1.0  # Seconds for every worker to write the list that a click came from.
CLICKS = pl.Schema({"user": pl.String(), "item": pl.String(), "time": pl.Float64(), "list_id": pl.String()})


class _Waiting(NamedTuple):
    logged: LoggedList
    is_first_page: bool


class ListLog:
    """One worker's lists and clicks on their way to the store. Any thread may add to it."""

    def __init__(self, store: EventStore, keep: int) -> None:
        self._store, self._keep = store, keep
        self._lock, self._flushing = threading.Lock(), threading.Lock()
        self._waiting: list[_Waiting] = []
        self._by_user: dict[str, list[_Waiting]] = {}
        self.tried: set[str] = set()  # The items that exploration has picked, whose impressions and clicks it counts.
        self._shown: Counter[str] = Counter()
        self._clicks: list[tuple[str, str, float, str | None]] = []
        self._counted: deque[tuple[str, str]] = deque(maxlen=MOST_WAITING)

    def add(self, logged: LoggedList, *, is_first_page: bool, picks: Collection[str] = ()) -> bool:
        """Whether there was room for it."""
        with self._lock:
            if len(self._waiting) >= MOST_WAITING:
                return False
            self._waiting.append(waiting := _Waiting(logged, is_first_page))
            if logged.user is not None:
                self._by_user.setdefault(logged.user, []).append(waiting)
            self.tried.update(picks)
            if self.tried:
                self._shown.update(self.tried.intersection(logged.items[:NOTICED]))
        return True

    def add_feedback(self, records: Iterable[Record], feedback: Feedback) -> None:
        """Note the clicks on tried items among some stored events."""
        for one in records:
            if (item := as_id(one.item)) in self.tried and outcome(one.rating, one.event, scale_of(feedback)):
                with self._lock:
                    self._clicks.append((as_id(one.user), item, time.time(), one.list_id))

    def impressions(self, user: str | None, stored: str | None, now: float, *, is_later_page: bool) -> dict[str, float]:
        """How often a user has ignored each item, by the store's text and those of their lists that still wait here."""
        if not (waiting := self._by_user.get(user or "", [])[-OVERLAID:]) and not stored:
            return {}
        state = Impressions.loads(stored)
        state = _with_lists(state, [one for one in waiting if one.logged.time > state.time])
        state.add((), now, is_first_page=not is_later_page)
        return state.counts

    def forget(self, user: str) -> None:
        with self._lock:
            self._by_user.pop(user, None)

    def flush(self) -> int:
        """Write what waits, and return how many lists that was. On a `StorageError`, the rest goes on waiting."""
        written = 0
        with self._flushing:
            for _ in range(0, len(self._waiting), BATCH):
                written += self._write(self._waiting[:BATCH])
            self._count()
        return written

    def _write(self, batch: list[_Waiting]) -> int:
        by_id = {one.logged.id: one for one in batch}

        def fold(stored: str | None, lists: Sequence[LoggedList]) -> str:
            return _with_lists(Impressions.loads(stored), [by_id[one.id] for one in lists]).dumps()

        self._store.add_lists([one.logged for one in batch], fold, self._keep)
        with self._lock:
            del self._waiting[: len(batch)]
            for user in self._by_user.keys() & {one.logged.user or "" for one in batch}:
                self._by_user[user] = [one for one in self._by_user[user] if one.logged.id not in by_id]
                if not self._by_user[user]:
                    del self._by_user[user]
        return len(batch)

    def _count(self) -> None:
        """Add the impressions of tried items, and the clicks that a list gets credit for, to the store's counts."""
        with self._lock:
            due = [click for click in self._clicks if click[2] < time.time() - CLICK_DELAY]
            shown = self._shown.copy()
        pairs = {(user, item) for user, item, _, list_id in due if list_id}
        if unnamed := [click for click in due if not click[3]]:
            lists = self._store.lists(unnamed[0][2] - WINDOW_SECONDS, list({user for user, *_ in unnamed}))
            pairs.update(credited(lists, pl.DataFrame(unnamed, CLICKS, orient="row")).select("user", "item").rows())
        new = pairs.difference(self._counted) if pairs else ()  # A click and then a purchase are one success.
        clicked = Counter(item for _, item in new)
        if shown or clicked:
            self._store.add_item_counts({item: (shown[item], clicked[item]) for item in shown | clicked})
        with self._lock:
            self._shown -= shown
            self._counted.extend(new)
            del self._clicks[: len(due)]


def _with_lists(state: Impressions, lists: Iterable[_Waiting]) -> Impressions:
    for logged, is_first_page in lists:
        state.add(logged.items, logged.time, is_first_page=is_first_page)
    return state
