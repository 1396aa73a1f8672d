"""From a checked request to the plain values of its answer. All of this runs on threads."""

import math
from collections.abc import Callable
from typing import Any

import polars as pl

from matinee import progress
from matinee.errors import MatineeError
from matinee.query.history import Entry, entries_of
from matinee.recommender import Recommender
from matinee.server import schemas
from matinee.server.live import LiveModel, checked_event
from matinee.server.uploads import check_upload

Answer = dict[str, Any]
WATCHED = "watched"  # In a history: seen, with no opinion given.
FACET_VALUES = 40  # The most that `info` lists for one column.


class _Notes(progress.Listener):
    def __init__(self) -> None:
        self.texts: list[str] = []

    def warn(self, text: str) -> None:
        self.texts.append(text)


def _listing(rec: Recommender, columns: list[str], ask: Callable[[], pl.DataFrame]) -> Answer:
    catalog = rec.data.items
    if unknown := [name for name in columns if name not in catalog.kinds]:
        raise MatineeError(f'there is no column "{unknown[0]}"; the catalog has {", ".join(catalog.kinds) or "none"}')
    with progress.listening(notes := _Notes()):
        frame = ask()
    if more := [name for name in dict.fromkeys(columns) if name not in (*schemas.Scored.model_fields, *frame.columns)]:
        positions = pl.Series([catalog.index[item] for item in frame["item"]], dtype=pl.Int32)
        for name in more:
            column = catalog.table[name].gather(positions)
            is_boolean = "true" in catalog.flags.get(name, ())
            frame = frame.with_columns(column.str.to_lowercase() == "true" if is_boolean else column)
    return {"items": frame.to_dicts(), **({"notes": notes.texts} if notes.texts else {})}


def _given_history(rec: Recommender, ask: schemas.Ask) -> list[Any]:
    """Never a string, which the library would take for the name of a file."""
    history = ask.history if isinstance(ask, schemas.AskWithHistory) else None
    if isinstance(history, dict):
        return list(history.items())
    given: list[Any] = []
    for one in history or []:
        if not isinstance(one, schemas.Reaction):
            given.append(one)
        elif one.event == WATCHED and WATCHED not in rec.data.feedback.weights:
            amount = 0 if rec.data.feedback.is_rated else 1
            found = rec.finder.candidates(one.item)
            given.append(Entry(found[0], math.nan, amount, True) if len(found) == 1 else one.item)
        else:
            given.append(checked_event(one.item, one.rating, one.event))
    return given


def recommendations(live: LiveModel, ask: schemas.Ask) -> Answer:
    rec = live.current().rec
    user, events = live.person(rec, ask.user)
    options = {name: value for name, value in ask if name not in ("user", "history", "columns")}
    history = [*events, *_given_history(rec, ask)]
    return _listing(rec, ask.columns, lambda: rec.recommend(user, history=history, **options))


def similar(live: LiveModel, ask: schemas.AskSimilar) -> Answer:
    rec = live.current().rec
    return _listing(rec, ask.columns, lambda: rec.similar(**ask.model_dump(exclude={"columns"})))


def search(live: LiveModel, ask: schemas.AskSearch) -> Answer:
    rec = live.current().rec
    return _listing(rec, ask.columns, lambda: rec.search(ask.q, ask.n))


def prediction(live: LiveModel, ask: schemas.AskPrediction) -> Answer:
    rec = live.current().rec
    user, events = live.person(rec, ask.user)
    return {"user": ask.user, **rec.predict_for([ask.item], user, history=events).row(0, named=True)}


def matched_history(live: LiveModel, content: bytes) -> Answer:
    rec = live.current().rec
    check_upload(content)
    with progress.listening(notes := _Notes()):
        entries = entries_of(content, rec.finder, rec.data.feedback)
    if len(entries) > schemas.MAX_HISTORY:
        raise MatineeError(f"the upload has more than {schemas.MAX_HISTORY:,} entries")

    def reaction(entry: Entry) -> Answer:
        if not math.isnan(entry.rating):
            return {"rating": float(entry.rating)}
        return {"event": WATCHED} if rec.data.feedback.is_rated else {"rating": float(entry.amount)}

    rows = [rec.data.items.label(entry.position) | reaction(entry) for entry in entries]
    return {"items": rows, "notes": notes.texts}


def info(live: LiveModel) -> Answer:
    rec = live.current().rec
    facets: dict[str, list[str]] = {}
    for name, kind in rec.data.items.kinds.items():
        if kind in ("list", "category"):
            column = rec.data.items.table[name].alias("value")
            counts = (column.explode() if kind == "list" else column).drop_nulls().value_counts()
            facets[name] = counts.sort("count", "value", descending=[True, False])["value"][:FACET_VALUES].to_list()
    return rec.info() | {"values": facets}
