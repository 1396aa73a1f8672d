"""The command that precomputes lists."""

from pathlib import Path
from typing import Annotated

from matinee.cli.declaring import Argument, Option
from matinee.cli.list_options import ListOptions
from matinee.cli.options import Events, Length, ModelFile, check_output
from matinee.cli.output import say


def export(
    model: ModelFile,
    destination: Annotated[str, Argument(help="A .sqlite, .parquet or .csv file, or a redis:// URL.")],
    asked: ListOptions,
    n: Length = 10,
    events: Events = None,
    titles: Annotated[bool, Option("--titles/--no-titles", help="Put titles beside the ids.")] = True,
) -> None:
    """Precompute every user's list and every item's neighbors into a lookup table."""
    from matinee.export import export
    from matinee.export.redis_table import is_url
    from matinee.live import applied

    check_output(None if is_url(destination) else Path(destination), model)
    with applied(model, events) as rec:
        place = export(rec, destination, n, titles=titles, **asked.announced(rec))
        say(f"Wrote lists for {len(rec.answers.users.ids):,} users and {len(rec.data.items):,} items to {place}.")
