"""Prometheus metrics, summed over all workers. Each worker writes to its own row of one shared table."""

import fcntl
import mmap
import os
import tempfile
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from multiprocessing.reduction import DupFd
from typing import Any

ROUTES = (
    *(f"/v1/{name}" for name in ("recommendations", "similar", "search", "prediction", "history", "info")),
    *("/v1/feedback", "/v1/items", "/v1/users", "/healthz", "/metrics", "other"),
)
STATUSES = ("1xx", "2xx", "3xx", "4xx", "5xx")
BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 1.0, 5.0, float("inf"))
COUNTERS = {
    "events_stored": "Feedback events written to disk.",
    "reloads": "Times that a worker took up a replaced file.",
    "reload_failures": "Times that a worker refused a replaced file and kept the old one.",
}
# A row holds, for each route, its counts by status, its counts by bucket and its seconds; then the counters.
ROUTE_CELLS = len(STATUSES) + len(BUCKETS) + 1
STARTS = {route: at * ROUTE_CELLS for at, route in enumerate(ROUTES)}
COUNTER_CELLS = {name: at for at, name in enumerate(COUNTERS, len(ROUTES) * ROUTE_CELLS)}
ROW_CELLS = len(ROUTES) * ROUTE_CELLS + len(COUNTERS)


class Metrics:
    def __init__(self, descriptor: int | None = None) -> None:
        """The table in a file from `SharedTable`, or else one for this process alone."""
        memory = bytearray(8 * ROW_CELLS) if descriptor is None else mmap.mmap(descriptor, 0)
        self._cells: Any = memoryview(memory).cast("d")
        row = 0 if descriptor is None else _claim_row(descriptor, len(self._cells) // ROW_CELLS)
        self._own = self._cells[row * ROW_CELLS : (row + 1) * ROW_CELLS]

    def observe(self, path: str, status: int, seconds: float) -> None:
        own, start = self._own, STARTS.get(path, STARTS["other"])
        own[start + status // 100 - 1] += 1
        own[start + len(STATUSES) + bisect_left(BUCKETS, seconds)] += 1
        own[start + ROUTE_CELLS - 1] += seconds

    def count(self, name: str, amount: int = 1) -> None:
        self._own[COUNTER_CELLS[name]] += amount

    def count_reload(self, went_well: bool) -> None:
        self.count("reloads" if went_well else "reload_failures")

    def text(self) -> str:
        return "".join(f"{line}\n" for line in _lines([sum(self._cells[at::ROW_CELLS]) for at in range(ROW_CELLS)]))


class SharedTable:
    """A nameless file with a row for each worker. Sent to a new process, it arrives there as `Metrics`."""

    def __init__(self, workers: int) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115  It lasts as long as the server.
        self._file.write(bytes(8 * ROW_CELLS * 2 * workers))  # On SIGHUP, old and new workers overlap.

    def __reduce__(self) -> tuple[Any, ...]:
        return _attach, (DupFd(self._file.fileno()),)


def _attach(handle: Any) -> Metrics:
    return Metrics(handle.detach())


def _claim_row(descriptor: int, rows: int) -> int:
    """A lock dies with its process, so a worker that replaces another carries on its counts."""
    for row in range(rows):
        with suppress(OSError):
            fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, row, os.SEEK_SET)
            return row
    return 0


def _lines(totals: list[float]) -> Iterator[str]:
    def heading(name: str, kind: str, meaning: str) -> tuple[str, str]:
        return f"# HELP matinee_{name} {meaning}", f"# TYPE matinee_{name} {kind}"

    routes = {route: totals[start : start + ROUTE_CELLS] for route, start in STARTS.items()}
    yield from heading("requests_total", "counter", "Requests answered.")
    for route, cells in routes.items():
        for status, count in zip(STATUSES, cells, strict=False):
            if count or status in ("2xx", "5xx"):
                yield f'matinee_requests_total{{route="{route}",status="{status}"}} {count:.0f}'
    yield from heading("request_seconds", "histogram", "Time from taking up a request to its answer.")
    for route, cells in routes.items():
        for bound, count in zip(BUCKETS, accumulate(cells[len(STATUSES) : -1]), strict=True):
            below = str(bound).replace("inf", "+Inf")
            yield f'matinee_request_seconds_bucket{{route="{route}",le="{below}"}} {count:.0f}'
        yield f'matinee_request_seconds_sum{{route="{route}"}} {cells[-1]}'
        yield f'matinee_request_seconds_count{{route="{route}"}} {count:.0f}'
    for name, meaning in COUNTERS.items():
        yield from heading(f"{name}_total", "counter", meaning)
        yield f"matinee_{name}_total {totals[COUNTER_CELLS[name]]:.0f}"
