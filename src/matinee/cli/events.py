"""`matinee events`: looking after an event store."""

from pathlib import Path
from typing import Annotated

from matinee.cli.declaring import Argument, Group, command
from matinee.cli.output import say
from matinee.words import counted

Store = Annotated[str, Argument(metavar="STORE", help="A file or a postgresql:// URL.")]


def backup(store: Store, file: Annotated[Path, Argument(help="The SQLite file to write.")]) -> None:
    """Copy a store, even one in use, to one file."""
    from matinee.events import copying

    say(f"Backed up {counted(copying.back_up(store, file), 'event')} to {file}.")


def restore(
    backup: Annotated[str, Argument(help="A backup: a file, or the URL of a database that was restored from one.")],
    store: Store,
) -> None:
    """Put a store back as it was at a backup. Users who were erased since stay erased."""
    from matinee.events import copying

    count, erasures = copying.restore(backup, store)
    say(f"Restored {counted(count, 'event')} and repeated {counted(erasures, 'later erasure')}. Restart the servers.")


def move(
    store: Store, to: Annotated[str, Argument(metavar="TO", help="An empty database's URL, or a new file.")]
) -> None:
    """Move a store, as from SQLite to PostgreSQL. The old one then refuses all use."""
    from matinee.events import copying

    say(f"Moved {counted(copying.move(store, to), 'event')}. Serve with --events and the new store.")
    say("Then remove the old one, which later erasures will not reach.")


events = Group(
    "events", [command(backup), command(restore), command(move)], help="Back up, restore or move an event store."
)
