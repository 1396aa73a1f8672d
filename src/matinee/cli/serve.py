"""The command that serves a model."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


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
