"""The HTTP service: an API and a web page over a model, or two look-ups over a table."""

import sys

from matinee.errors import MatineeError

if sys.platform == "win32":  # Following a model file relies on POSIX locks.
    raise MatineeError("serving needs Linux or macOS; on Windows, run it under WSL or Docker")

from matinee.server.app import create_app

__all__ = ["create_app"]
