"""The command that serves a model."""

from typing import Annotated

from click import FloatRange, IntRange

from matinee.cli.declaring import Argument, Option
from matinee.errors import MatineeError


def serve(
    models: Annotated[
        list[str],
        Argument(
            metavar="MODEL...",
            help="A model file, several to test against each other, or a SQLite or Redis lookup table.",
        ),
    ],
    host: Annotated[str, Option(help="The address to listen on. Beyond loopback, set MATINEE_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, Option(type=IntRange(0, 65535), help="The port to listen on; 0 takes a free one.")] = 8000,
    events: Annotated[
        str | None,
        Option(
            metavar="STORE",
            help="Where to keep feedback: a file, or a postgresql:// URL.",
            show_default="NAME.events.sqlite",
        ),
    ] = None,
    workers: Annotated[
        int | None, Option(type=IntRange(1, 256), metavar="N", help="Processes.", show_default="one a core, up to 4")
    ] = None,
    where: Annotated[
        list[str] | None, Option(metavar="CONDITION", help="List only such items, on every route. Repeat it for more.")
    ] = None,
    split: Annotated[
        str | None, Option(metavar="SHARES", help="Each model's share of users, such as 90,10.", show_default="even")
    ] = None,
    explore: Annotated[
        float, Option(type=FloatRange(0, 1), metavar="SHARE", help="The share of a logged list's slots for new items.")
    ] = 0.0,
    posters: Annotated[
        str | None, Option(metavar="COLUMN", help="A catalog column of image URLs, for the page to load.")
    ] = None,
    keep_lists: Annotated[
        int, Option(type=IntRange(1), metavar="N", help="How many logged lists to keep.")
    ] = 1_000_000,
) -> None:
    """Serve an HTTP API and a web page, and take live feedback."""
    from matinee.server.deployment import Rules
    from matinee.server.run import run

    try:
        shares = None if split is None else tuple(map(float, split.split(",")))
    except ValueError:
        raise MatineeError(f'--split takes a number for each model, such as 90,10, not "{split}"') from None
    run(models, host, port, events, workers, Rules(tuple(where or ()), shares, explore, posters, keep_lists))
