"""Telling a retry from a new event. What is remembered is a digest, so it can outlast an erasure."""

import json
from collections.abc import Sequence
from hashlib import blake2b

from xxhash import xxh3_64_hexdigest

from matinee.events.database import Session
from matinee.events.records import SECOND, Record
from matinee.events.scales import COUNT

WINDOW = 60 * SECOND  # How long an identical request without ids or timestamps counts as a retry.
VERDICTS = ("like", "dislike")


def digest(*parts: object) -> int:
    return int.from_bytes(blake2b(json.dumps(parts).encode(), digest_size=8).digest(), signed=True)


def id_digest(user: str, id_and_item: str, rating: float | None, event: str | None) -> int:
    """The lines of an order share its id, as may its return, or a view and a rating; a retry repeats everything."""
    return digest(user, id_and_item, None if rating is None else float(rating), event)


def _hashed(value: object) -> str:
    """Format 1 kept these hashes, so a retry is known across the migration."""
    return xxh3_64_hexdigest(json.dumps(value).encode())


def digests(records: Sequence[Record]) -> list[int]:
    """For each record, that of its id, or else that of the whole request."""
    adds_up = [one.event not in VERDICTS if one.rating is None else one.scale == COUNT for one in records]
    request = [[*one[:6], adds, *filter(None, [one.basket])] for one, adds in zip(records, adds_up, strict=True)]
    whole = _hashed(request)
    return [
        digest(one.user, whole) if one.id is None else id_digest(one.user, _hashed([one.id, one.item]), *one[2:4])
        for one in records
    ]


def first_times(db: Session, records: Sequence[Record], keys: Sequence[int], now: int) -> list[bool]:
    """Which records are new. Buying again after a return, or going back to an earlier rating, is no retry."""
    before = dict(db.rows("SELECT digest, seq FROM receipts WHERE digest IN ?", list(set(keys))))
    since: dict[int, set[tuple[str, int | None]]] = {}
    is_new = []
    for one, key in zip(records, keys, strict=True):
        if one.id is not None:
            is_new.append(key not in before)
            before[key] = now
        elif key not in before or (one.timestamp is None and before[key] < now - WINDOW):
            is_new.append(True)
        else:
            if key not in since:
                since[key] = _changes_of_mind(db, one.user, max(before[key], now - WINDOW))
            is_new.append((one.item, one.timestamp) in since[key])
    return is_new


def _changes_of_mind(db: Session, user: str, after: int) -> set[tuple[str, int | None]]:
    """Each item that was rated, counted or retracted after a `seq`, with the time of that and with None."""
    query = 'SELECT item, timestamp FROM events WHERE "user" = ? AND seq > ? AND (event IS NULL OR event IN ?)'
    return {
        (item, time) for item, timestamp in db.rows(query, user, after, list(VERDICTS)) for time in (timestamp, None)
    }
