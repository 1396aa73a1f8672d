"""From what a request names to what a store keeps."""

from typing import Any

from matinee.data.feedback import Event
from matinee.data.ids import as_id, checked_id, is_number
from matinee.data.times import as_time
from matinee.errors import MatineeError
from matinee.events.records import Record
from matinee.events.scales import NO_RATING, scale_of
from matinee.recommender import Recommender
from matinee.words import shown


def user_key(user: Any) -> str | None:
    """A user's id in the store, or None for one that no store could hold."""
    name = None if user is None else as_id(user)
    return name if name and (name.isalnum() or _is_text(name)) else None


def _is_text(text: str) -> bool:
    return "\0" not in text and text.encode(errors="replace").decode() == text


def check_text(*texts: str | None) -> None:
    for text in texts:
        if text is not None and not _is_text(text):
            raise MatineeError(f"{text[:50]!a} holds a NUL or half of a character; send plain text")


def storable(given: Any, what: str) -> str:
    check_text(name := checked_id(given, what))
    return name


def item_id(rec: Recommender, name: Any) -> str:
    """The item with this id or title, or else the id of one to come.

    That must not pass for another item, so a title is never guessed, and a number is never a title, such as "300".
    """
    item, catalog = storable(name, "item"), rec.data.items
    if catalog.position(item) is not None or catalog.titles is None or is_number(item):
        return item
    if len(found := catalog.title_index.match(item, strict=True)[0]) > 1:
        raise MatineeError(rec.finder.complaint(item, found))
    return as_id(catalog.ids[found[0]]) if found else item


def checked_record(rec: Recommender, one: Record) -> Record:
    feedback, item, rating = rec.data.feedback, item_id(rec, one.item), one.rating
    if rating is not None and one.event is not None:
        raise MatineeError(f"give {shown(item)} either a rating or an event, not both; a quantity needs no event")
    event = None if rating is not None else (one.event or "like").strip().lower()
    feedback.interpret(Event(item, rating, event))  # It refuses what is off the scale.
    check_text(one.basket, one.list_id)
    scale = None if rating is None else NO_RATING if rating == 0 and feedback.zero_is_unrated else scale_of(feedback)
    timestamp = None if one.timestamp is None else as_time(one.timestamp)
    user = storable(one.user, "user")
    return Record(user, item, rating, event, timestamp, one.id, scale, one.basket, one.list_id)
