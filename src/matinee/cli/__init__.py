"""The `matinee` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import atexit
import gc
import io
import re
import sys
from collections.abc import Sequence
from importlib import import_module

import click

from matinee import progress
from matinee.cli.declaring import Group, command
from matinee.cli.output import Terminal, say
from matinee.cli.reading_options import with_embed_model
from matinee.errors import MatineeError

INTERRUPTED = 130  # The exit status after Ctrl-C, as shells give it.
SUMMARY = "From a ratings file to a measured, explained and served recommender."
# For each panel of the help: its commands, and the module that has a function or a `Group` of that name.
PANELS = {
    "Start": {"demo": "demo", "inspect": "inspect", "fit": "fit"},
    "Ask": dict.fromkeys(["recommend", "home", "recommend-group", "similar", "predict", "search", "info"], "ask"),
    "Measure": {"evaluate": "evaluate", "tune": "evaluate", "split": "split"},
    "Ship": {"serve": "serve", "rollback": "fit", "stats": "stats", "export": "export"}
    | {"events": "events", "spark": "spark"},
}


def application(wanted: str | None = None) -> Group:
    """With only the `wanted` command if there is one, since declaring the others takes time."""
    app = Group("matinee", help=SUMMARY, context_settings={"help_option_names": ["-h", "--help"]})
    click.version_option(package_name="matinee", message="%(prog)s %(version)s")(app)
    commands = [(panel, name, home) for panel, homes in PANELS.items() for name, home in homes.items()]
    for panel, name, home in [one for one in commands if one[1] == wanted] or commands:
        found = getattr(import_module(f"matinee.cli.{home}"), name.replace("-", "_"))
        declared = found if isinstance(found, Group) else command(found)
        declared.panel = panel
        app.add_command(declared)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. Any failure that is the user's to fix is one line on standard error, and status 2."""
    arguments = with_embed_model(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    gc.set_threshold(100_000)  # Imports make many objects and no garbage.
    atexit.register(gc.freeze)  # Tearing down Numba's objects would take a fifth of a short command's time.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Not every console can show every title.
    try:
        with progress.listening(Terminal()):
            return application(arguments[0])(arguments, prog_name="matinee", standalone_mode=False) or 0
    except MatineeError as error:
        message = str(error)
    except click.Abort as error:
        if isinstance(error.__cause__, EOFError):  # Click takes it for the end of a prompt, and there is none.
            raise error.__cause__ from None
        return INTERRUPTED
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return 2
    except click.ClickException as error:
        message = error.format_message()
    except OSError as error:  # Such as a full disk behind standard output.
        message = str(error)
    except MemoryError:
        message = "out of memory; try --min-item-ratings, a smaller model or a larger machine"
    for argument in arguments:  # A URL in the place of a file's name would be quoted whole.
        if re.search(r"://.*:.*@|password=", argument):
            message = import_module("matinee.events").without_password(message, argument)
    say(f"matinee: {message}")
    return 2
