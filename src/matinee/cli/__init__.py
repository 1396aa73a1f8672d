"""The `matinee` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import atexit
import gc
import io
import sys
from collections.abc import Sequence
from typing import Any

import typer

from matinee import progress
from matinee.cli import ask, demo, evaluate, events, export, fit, inspect, serve, spark, split, stats
from matinee.cli.output import Terminal, say
from matinee.cli.reading_options import with_embed_model
from matinee.errors import MatineeError

app = typer.Typer(
    name="matinee",
    help="From a ratings file to a measured, explained and served recommender.",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
PANELS: dict[str, list[Any]] = {
    "Start": [demo.demo, inspect.inspect, fit.fit],
    "Ask": [ask.recommend, ask.home, ask.recommend_group, ask.similar, ask.predict, ask.search, ask.info],
    "Measure": [evaluate.evaluate, evaluate.tune, split.split],
    "Ship": [serve.serve, fit.rollback, stats.stats, export.export],
}
for panel, commands in PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)
app.add_typer(events.app, name="events", rich_help_panel="Ship")
app.add_typer(spark.app, name="spark", rich_help_panel="Ship")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. Any failure that is the user's to fix is one line on standard error, and status 2."""
    arguments = with_embed_model(sys.argv[1:] if arguments is None else arguments)
    atexit.register(gc.freeze)  # Tearing down Numba's objects would take a fifth of a short command's time.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Not every console can show every title.
    try:
        with progress.listening(Terminal()):
            return app(arguments or ["--help"], prog_name="matinee", standalone_mode=False) or 0
    except MatineeError as error:
        say(f"matinee: {error}")
    except typer.TyperException as error:
        say(f"matinee: {error.format_message()}")
    except OSError as error:  # Such as a full disk behind standard output.
        say(f"matinee: {error}")
    except MemoryError:
        say("matinee: out of memory; try --min-item-ratings, a smaller model or a larger machine")
    return 2
