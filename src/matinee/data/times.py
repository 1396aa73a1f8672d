"""One time, as a request or an argument gives it. `reading.times` parses columns by the same rules."""

from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Any

from matinee.errors import MatineeError
from matinee.words import shown

DAY = 86_400
LATEST = 10**11  # As seconds, the year 5138; as milliseconds, 1973. So a number's size tells its unit.


def as_time(value: Any) -> int:
    """Whole seconds since 1970, from epoch seconds to nanoseconds, ISO 8601 or a datetime. No zone means UTC."""
    text = str(value).strip()
    if isinstance(value, date) or (text[:2] in ("19", "20") and (len(text) == 8 or text[4:5] == "-")):
        with suppress(ValueError):
            moment = datetime.fromisoformat(text)
            return int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() // 1)
    with suppress(ValueError, OverflowError):
        number = int(text) if text.isdecimal() else int(float(text) // 1)
        for _ in range(4):
            if abs(number) < LATEST:
                return number
            number //= 1000
    raise MatineeError(f"{shown(value)} is not a time; give seconds or milliseconds since 1970, or ISO 8601")
