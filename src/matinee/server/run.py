"""Running the app in worker processes, under Granian."""

import atexit
import gc
import logging
import multiprocessing
import os
import shutil
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from granian import Granian
from granian.constants import HTTPModes, Interfaces, RuntimeModes
from granian.log import LogLevels

from matinee import progress
from matinee.errors import MatineeError
from matinee.events import shown_location
from matinee.kernels.parallel import thread_count
from matinee.server.api import Api
from matinee.server.app import ModelService, TableService, service_of, token_from_environment
from matinee.server.deployment import Rules
from matinee.server.guard import Guard, is_loopback
from matinee.server.metrics import SHARED_FOLDER

MOST_WORKERS = 4  # By default: a container may see many more cores than its memory allows workers.
GRACE_SECONDS = 5  # How long a worker may take to finish its requests when told to stop.
LOGGING: dict[str, Any] = {
    "formatters": {"plain": {"format": "%(asctime)s %(message)s", "datefmt": "%H:%M:%S"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "loggers": {
        "_granian": {"handlers": ["console"], "propagate": False},
        "matinee.server": {"handlers": ["console"], "propagate": False, "level": logging.INFO},
    },
}


def run(sources: Sequence[str], host: str, port: int, events: str | None, workers: int | None, rules: Rules) -> None:
    """Serve until interrupted."""
    token, workers = token_from_environment(), workers or min(thread_count(), MOST_WORKERS)
    address, port = _free_address(host, port, token)
    service = service_of(sources, events, rules).checked()
    if isinstance(service, ModelService):
        progress.note(f"Feedback is kept in {shown_location(service.events)}.")
        if events and Path(events).resolve().parent != Path(sources[0]).resolve().parent:
            progress.note("Fits and commands apply it only with the same --events, or with MATINEE_EVENTS set.")
    # Workers are how the server uses more cores; within each, threads of these libraries would only compete.
    for name in ("OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"):
        os.environ.setdefault(name, "1")
    server = Granian(
        "matinee",
        address,
        port,
        interface=Interfaces.ASGINL,
        workers=workers,
        runtime_mode=RuntimeModes.st,
        http=HTTPModes.http1,
        websockets=False,
        backpressure=1024,
        respawn_failed_workers=True,
        workers_kill_timeout=GRACE_SECONDS,
        log_level=LogLevels.error,
        log_dictconfig=LOGGING,
    )
    threading.Thread(target=_announce, args=(address, port), daemon=True).start()
    with tempfile.TemporaryDirectory(prefix="matinee-metrics-") as os.environ[SHARED_FOLDER]:
        server.serve(target_loader=partial(_start_worker, service, token), wrap_loader=False)


def _free_address(host: str, port: int, token: str | None) -> tuple[str, int]:
    """Granian would share a port with another server of this account, and each would get some of the requests."""
    try:
        found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
        family, *_, (address, *_) = min(found, key=lambda one: one[0])  # IPv4 first.
        if not token and not is_loopback(str(address)):
            raise MatineeError(f"lists reveal what people watched, so serving on {host} needs MATINEE_TOKEN to be set")
        with socket.create_server((address, port), family=family) as probe:
            return str(address), probe.getsockname()[1]
    except (OSError, UnicodeError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise MatineeError(f"cannot listen on {host} port {port}: {reason}; change --host or --port") from error


def _announce(address: str, port: int) -> None:
    """Say where the server is once it answers: a worker listens only when it is warm."""
    address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    while True:
        time.sleep(0.1)
        with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as probe:
            if probe.connect_ex((address, port)):
                continue
        url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        print(f"Serving {url} (API: {url}/docs). Press Ctrl-C to stop.", file=sys.stderr, flush=True)
        return


def _start_worker(service: ModelService | TableService, token: str | None) -> Api:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Until it serves, Ctrl-C is for the parent to act on.
    atexit.register(os._exit, 0)  # It runs last. Granian's threads may abort if the interpreter is torn down.
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    try:
        app = service.app(Guard(token))
    except MatineeError as error:
        sys.exit(f"matinee: {error}")
    gc.freeze()  # Or each full collection would stop all requests to look at every module.
    return app


def _stop_with_parent() -> None:
    """A worker that outlived a killed server would keep its port."""
    if parent := multiprocessing.parent_process():
        parent.join()
        shutil.rmtree(os.environ[SHARED_FOLDER], ignore_errors=True)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(GRACE_SECONDS)
        os._exit(1)
