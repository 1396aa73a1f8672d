"""Between JSON and the library: histories on the way in, rows and notes on the way out."""

from typing import Any

import polars as pl

from matinee import progress
from matinee.data.catalog import Catalog
from matinee.data.feedback import Event
from matinee.data.histories import Histories
from matinee.data.times import as_time
from matinee.errors import MatineeError
from matinee.live import Person
from matinee.query.answer import Answer
from matinee.query.options import OPTIONS
from matinee.recommender import Recommender
from matinee.server import schemas

Json = dict[str, Any]
DISPLAY_TITLE = "display_title"  # A column of every catalog: "The Matrix" for "Matrix, The (1999)".
RESERVED = ("item", "score", "source", "reason")  # A catalog column of such a name never stands in for these.


class Notes(progress.Listener):
    """What the library says while it answers one request."""

    def __init__(self) -> None:
        self.texts: list[str] = []

    def warn(self, text: str) -> None:
        if text not in self.texts:
            self.texts.append(text)

    note = warn

    def beside(self, answer: Json) -> Json:
        return answer | {"notes": self.texts} if self.texts else answer


def options_of(ask: schemas.Given) -> Json:
    """The options of a list that a request sets."""
    return {name: getattr(ask, name) for name in ask.model_fields_set if name in OPTIONS}


def history_of(rec: Recommender, person: Person, ask: object) -> Histories:
    """What is stored of a person, followed by any history that the request gives."""
    if not isinstance(ask, schemas.WithHistory) or not ask.history:
        return person.history
    # Never a string, which the library would take for the name of a file.
    given = ask.history.items() if isinstance(ask.history, dict) else map(_event, ask.history)
    return rec.answers.joined(person.user, person.history, list(given), ask.ordered)


def _event(one: schemas.Reaction | str) -> Event:
    if isinstance(one, str):
        return Event(one)
    if one.rating is not None and one.event is not None:
        raise MatineeError(f'give "{one.item}" either a rating or an event, not both')
    return Event(one.item, one.rating, one.event, None if one.timestamp is None else as_time(one.timestamp))


def check_columns(catalog: Catalog, names: list[str]) -> None:
    for name in names:
        if name not in catalog.kinds and name != DISPLAY_TITLE:
            raise MatineeError(f'there is no column "{name}"; the catalog has {", ".join(catalog.kinds) or "none"}')


def columns_of(catalog: Catalog, names: list[str], items: list[int]) -> dict[str, list[Any]]:
    """Some items' values in each of some columns."""
    found, positions = {}, pl.Series(items, dtype=pl.UInt32)
    for name in names:
        if name not in catalog.kinds:
            found[name] = [catalog.name_of(item) for item in items]
        else:
            values = catalog.table.get_column(name).gather(positions).to_list()
            is_boolean = "true" in catalog.flags.get(name, ())
            found[name] = [value and value.lower() == "true" for value in values] if is_boolean else values
    return found


def rows_of(answer: Answer, columns: list[str]) -> list[Json]:
    """With the catalog's `columns` added."""
    if columns:
        check_columns(answer.catalog, columns)
        names = [name for name in columns if name not in RESERVED and name not in answer.columns]
        answer.columns.update(columns_of(answer.catalog, names, answer.items))
    return answer.rows()
