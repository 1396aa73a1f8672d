"""One user's history now: what the model was fitted on, and what the store has said since."""

import numpy as np

from matinee.data.dataset import Dataset, net_of_returns
from matinee.data.extending import extended
from matinee.data.feedback import Entry, Event
from matinee.data.histories import Histories
from matinee.events.records import Span, StoredEvent
from matinee.events.scales import converter


def fitted_rows(data: Dataset, spans: list[Span], mark: int) -> list[int]:
    """The model's users whose rows now belong to the owner of `spans`: their own last, after any guests'."""
    rows = (data.users.position(span.user) for span in spans if span.since <= mark < span.until)
    return [row for row in rows if row is not None]


def history_now(data: Dataset, user: str, rows: list[int], events: list[StoredEvent], mark: int) -> Histories:
    """The histories of some of the model's `rows` with further `events`, as a refit would have them."""
    retracted = {one.item: one.seq for one in events if one.rating is None and one.event is None}
    gone = [at for item, seq in retracted.items() if seq > mark and (at := data.items.position(item)) is not None]
    timelines = [data.histories[row : row + 1].timeline for row in rows]
    if gone:
        timelines = [timeline.where(~np.isin(timeline.items, gone)) for timeline in timelines]
    timeline = timelines.pop() if timelines else Histories.empty(1, len(data.items), data.feedback)
    if guests := [entry for guest in timelines for entry in _entries(guest)]:
        timeline = extended(timeline, guests, user, data.items)

    entries, convert = [], converter(data.feedback)
    for seq, item, rating, event, timestamp, scale, _ in events:
        position, said = data.items.position(item), convert(rating, event, scale)
        if position is not None and said and seq > retracted.get(item, 0):
            entries.append(data.feedback.entry(position, Event(item, *said, timestamp)))
    history = data.history(user, entries, stored=timeline) if entries else net_of_returns(timeline.merged())
    # Times have set the order. A model that was fitted without any has no other use for them.
    return history if data.histories.is_timed else _untimed(history)


def _untimed(history: Histories) -> Histories:
    return history.changed(times=None, events=None if history.events is None else _untimed(history.events))


def _entries(timeline: Histories) -> list[Entry]:
    columns = [timeline.column(name).tolist() for name in ("items", "ratings", "amounts", "seen", "names")]
    times = [] if timeline.times is None else [timeline.times.tolist()]
    return [Entry(*values) for values in zip(*columns, *times, strict=True)]
