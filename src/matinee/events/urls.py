"""PostgreSQL URLs, whose passwords must never be shown."""

import re
from urllib.parse import unquote

from matinee.errors import MatineeError

# Up to the last @, since a password that was not percent-encoded may hold any character.
_BEFORE_HOST = re.compile(r"(?<=://)[^:/]*:(.*)@", re.DOTALL)
_IN_QUERY = re.compile(r"password=([^&]*)", re.IGNORECASE)
_NO_FILE = re.compile(r"^[\w+:]{2,}?:(?=/)|\b(dbname|password)=")  # Such as a URL that went through `Path`.


def is_url(location: object) -> bool:
    return isinstance(location, str) and location.lower().startswith(("postgresql://", "postgres://"))


def shown_url(url: str) -> str:
    """Only the host, the port and the database."""
    scheme, _, rest = url.partition("://")
    return f"{scheme}://{_IN_QUERY.sub('', rest).rpartition('@')[2].partition('?')[0]}"


def shown_location(location: str) -> str:
    """A store's URL or file name. Another way to name a database must not become a file named after its password."""
    if is_url(location):
        return shown_url(location)
    if found := _NO_FILE.search(location):
        raise MatineeError(f'an event store is a file or a text that starts with "postgresql://", not "{found[0]}…"')
    return location


def without_password(text: str, url: str) -> str:
    """A driver's message as one line. It may quote the URL, or any part of a password that it could not parse."""
    passwords = [found[1] for pattern in (_BEFORE_HOST, _IN_QUERY) for found in pattern.finditer(url)]
    parts = {part for password in passwords for part in (password, *re.split(r"[@/:?&=,\s\[\]]", password))}
    text = text.replace(url, shown_url(url))
    for part in sorted((parts | set(map(unquote, parts))) - {""}, key=len, reverse=True):
        text = re.sub(rf"(?<![^\W_]){re.escape(part)}(?![^\W_])", "***", text)
    return " ".join(text.split())
