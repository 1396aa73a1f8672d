"""The commands that ship a model."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import matinee
from matinee.cli.options import Diversity, IncludeSeen, Length, ModelFile, Novelty, Where, check_output
from matinee.cli.output import say


def serve(
    model: Annotated[
        str, Argument(metavar="MODEL", help="A model file, or a SQLite or Redis lookup table.", show_default=False)
    ],
    host: Annotated[str, Option(help="The address to listen on. Beyond loopback, set MATINEE_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="The port to listen on; 0 takes a free one.")] = 8000,
    events: Annotated[
        Path | None, Option(metavar="FILE", help="Where to keep feedback.", show_default="NAME.events.sqlite")
    ] = None,
    workers: Annotated[
        int | None, Option(min=1, max=256, metavar="N", help="Processes.", show_default="one a core, up to 4")
    ] = None,
) -> None:
    """Serve an HTTP API and a web page, and take live feedback."""
    from matinee.server.run import run

    run(str(model), host, port, events, workers)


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
