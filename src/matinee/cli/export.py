"""The command that precomputes lists."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import matinee
from matinee.cli.options import Diversity, IncludeSeen, Length, ModelFile, Novelty, Where, check_output
from matinee.cli.output import say


def export(
    model: ModelFile,
    destination: Annotated[
        str, Argument(help="A .sqlite, .parquet or .csv file, or a redis:// URL.", show_default=False)
    ],
    n: Length = 10,
    where: Where = None,
    include_seen: IncludeSeen = False,
    diversity: Diversity = 0.0,
    novelty: Novelty = 0.0,
    titles: Annotated[bool, Option(help="Put titles beside the ids.")] = True,
) -> None:
    """Precompute every user's list and every item's neighbors into a lookup table."""
    from matinee.export import export
    from matinee.export.redis_table import is_url

    check_output(None if is_url(destination) else Path(destination), model)
    rec = matinee.load(model)
    place = export(
        rec, destination, n, where=where, include_seen=include_seen, diversity=diversity, novelty=novelty, titles=titles
    )
    say(f"Wrote lists for {len(rec.data.users):,} users and {len(rec.data.items):,} items to {place}.")
