"""Polars' thread pool does not survive a fork, and a child that needs it would wait for ever."""

import os
from functools import cache

from matinee.errors import MatineeError


@cache
def _first_process() -> int:
    return os.getpid()


def uses_polars_threads(what: str) -> None:
    """Call before such work. It refuses in a process that was forked after an earlier call."""
    if _first_process() != os.getpid():
        raise MatineeError(
            f"{what} cannot run in a process that was forked after Matinee was used; start processes with "
            'multiprocessing.get_context("spawn"), or load the model after the fork (gunicorn without --preload)'
        )
