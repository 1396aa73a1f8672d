"""Prometheus metrics. Where PROMETHEUS_MULTIPROC_DIR is set, as under `matinee serve`, they sum over all workers."""

import os
from collections.abc import Iterable

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"  # prometheus_client reads it when it is imported.
BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 1.0, 5.0)
OTHER = "other"  # For any path that is not a route, or clients could make up labels without end.


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        self.events_stored = self._counter("events_stored", "Feedback events written to disk.")
        self.reloads = self._counter("reloads", "Times that a worker took up a replaced file.")
        self.reload_failures = self._counter("reload_failures", "Times that a worker kept its file over a new one.")
        self.reloads_declined = self._counter("reloads_declined", "Of those, models that lost over half their users.")
        self.lists_logged = self._counter("lists_logged", "Lists with a placement that reached the event store.")
        self.lists_dropped = self._counter("lists_dropped", "Those that did not, because it was down or too slow.")
        self.fallbacks = self._counter("fallbacks", "Questions answered for nobody while the event store was down.")
        self._requests = self._counter("requests", "Requests answered.", "route", "status")
        self._seconds = Histogram(
            "matinee_request_seconds",
            "Time from taking up a request to its answer.",
            ["route"],
            registry=self._registry,
            buckets=BUCKETS,
        )
        self._routes: dict[str, tuple[Histogram, dict[int, Counter]]] = {}
        self.declare([OTHER])

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"matinee_{name}", meaning, labels, registry=self._registry)

    def declare(self, routes: Iterable[str]) -> None:
        """Start each route's series at 0, and keep them at hand: looking one up costs more than counting does."""
        for route in routes:
            counts = {kind: self._requests.labels(route, f"{kind}xx") for kind in (2, 3, 4, 5)}
            self._routes[route] = self._seconds.labels(route), counts

    def observe(self, path: str, status: int, seconds: float) -> None:
        timing, counts = self._routes.get(path) or self._routes[OTHER]
        timing.observe(seconds)
        counts[status // 100].inc()

    def text(self) -> bytes:
        if SHARED_FOLDER not in os.environ:
            return generate_latest(self._registry)
        MultiProcessCollector(everyone := CollectorRegistry())  # type: ignore[no-untyped-call]
        return generate_latest(everyone)
