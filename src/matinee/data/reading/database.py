"""The result of a PostgreSQL query as a file."""

import io

from matinee.data.reading.archives import File
from matinee.errors import MatineeError
from matinee.events.urls import shown_url, without_password

CONNECT_SECONDS = 10


def queried(url: str, query: str) -> File:
    """As CSV, which is the quickest way out of PostgreSQL. The query cannot change the database."""
    name, content = shown_url(url), io.BytesIO()
    try:
        import psycopg
    except ImportError:
        raise MatineeError(f'reading {name} needs a driver; run pip install "matinee[postgres]"') from None
    statement = f"COPY ({query.strip().rstrip(';')}\n) TO STDOUT (FORMAT csv, HEADER)"
    try:
        with psycopg.connect(url, connect_timeout=CONNECT_SECONDS, client_encoding="utf8") as connection:
            connection.read_only = True
            connection.execute("SET LOCAL datestyle = ISO")
            with connection.cursor().copy(statement.encode()) as rows:
                content.writelines(rows)
        return File.of(name, content.getvalue())
    except (psycopg.Error, UnicodeError) as error:
        fault = without_password(getattr(getattr(error, "diag", None), "message_primary", None) or str(error), url)
    # Raised out here, since even as its context the driver's error could show the password in a traceback.
    raise MatineeError(f"cannot read {name}: {fault}; check the address and --query")
