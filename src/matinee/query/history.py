"""One person's history, in any of the forms in which it is given."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from matinee import progress
from matinee.data.feedback import DOWN, UP, Entry, Event, Feedback
from matinee.data.histories import Histories
from matinee.data.times import as_time
from matinee.errors import MatineeError
from matinee.query.exports import entries_of_table
from matinee.query.items import SHOWN, ItemFinder, several, some_of

WATCHED = "watched"  # As an event: seen, with no opinion given.
GivenHistory = Mapping[Any, Any] | Iterable[Any] | str | os.PathLike[str] | bytes | pl.DataFrame | Histories | None


def entries_of(given: GivenHistory, finder: ItemFinder, feedback: Feedback) -> list[Entry]:
    return interpreted(given, finder, feedback)[0]


def interpreted(given: GivenHistory, finder: ItemFinder, feedback: Feedback) -> tuple[list[Entry], bool]:
    """The entries, and whether a person typed or exported them, as a file shows, or titles without times.

    What matches no one item is reported and skipped.
    """
    if given is None:
        return [], False
    if isinstance(given, str | os.PathLike | bytes):
        return entries_of_table(given, finder, feedback), True
    if (columns := getattr(given, "columns", None)) is not None:
        from matinee.data.reading import names

        return entries_of_table(given, finder, feedback), not names.first(list(map(str, columns)), *names.ITEM[:3])
    entries, skipped, has_title = [], [], False
    for one in _listed(given):
        if isinstance(one, Entry):
            entries.append(one)
            continue
        event = _as_event(one)
        if (position := finder.catalog.position(event.item)) is not None:
            entries.append(_entry(position, event, feedback))
        elif len(found := finder.candidates(event.item)) == 1:
            entries.append(_entry(found[0], event, feedback))
            has_title |= not str(event.item).isdigit()  # Digits are as likely an id that the model lacks.
        else:
            skipped.append((str(event.item), found))
    if skipped:
        complaints = [finder.complaint(*miss) for miss in skipped[:SHOWN]] + [""] * (len(skipped) - SHOWN)
        progress.warn(
            f"skipped {len(skipped):,} of {len(skipped) + len(entries):,} history entries: {some_of(complaints)}"
        )
    return entries, has_title and any(entry.time is None for entry in entries)


def _entry(position: int, event: Event, feedback: Feedback) -> Entry:
    if event.event == WATCHED and WATCHED not in feedback.weights:
        return Entry(position, np.nan, 0 if feedback.is_rated else 1, True, time=event.timestamp)
    return feedback.entry(position, event)


def _listed(given: Any) -> Iterable[Any]:
    """A pandas Series is a mapping, unless its name or its lack of an index shows it to be a column of items."""
    if not hasattr(given, "items"):
        return several(given)
    if hasattr(given, "index"):
        from matinee.data.reading import names

        is_numbered = given.index.name is None and list(given.index) == list(range(len(given)))
        if is_numbered or names.first([str(given.name)], *names.ITEM):
            return list(given)
        given = given.dropna()
    return list(given.items())


def _as_event(one: Any) -> Event:
    match one:
        case str():
            return Event(one)
        case Event(item, value, event, time):
            return _timed(Event(item, None, event) if value is None else _valued(item, value), time)
        case {"item": item, **said} if said.keys() <= {"rating", "event", "timestamp"}:
            value = said.get("event") if said.get("rating") is None else said["rating"]
            return _timed(_valued(item, value), said.get("timestamp"))
        case [item, value]:
            return _valued(item, value)
        case Mapping() | [*_]:
            raise MatineeError(
                f"the history entry {one!r} is neither an item nor a pair of an item and a rating; "
                "to give a time, use matinee.Event(item, rating, timestamp=...)"
            )
    return Event(one)


def _timed(event: Event, time: Any) -> Event:
    return event if time is None else event._replace(timestamp=as_time(time))


def _valued(item: Any, value: Any) -> Event:
    """The value is a rating or count, a thumb, the name of an event, or None for a like."""
    if value is None:
        return Event(item)
    if isinstance(value, str | bool | np.bool_):
        word = str(value).strip().lower()
        if word and word[0] not in "0123456789+-.,":
            return Event(item, event="like" if word in UP else "dislike" if word in DOWN else word)
        value = word.replace(",", ".")
    try:
        return Event(item, float(value))
    except (TypeError, ValueError):
        raise MatineeError(f'the rating "{value}" for "{item}" is not a number') from None
