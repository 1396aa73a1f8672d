"""Running kernels on all cores, with results that do not depend on how many there are.

Work is cut into chunks by the data alone, and results come back in chunk order. BLAS is held to one thread inside
the chunks, since its own threading would both oversubscribe the cores and reorder sums.
"""

import math
import os
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from matinee import progress
from matinee.arrays import Ints
from matinee.errors import MatineeError
from matinee.kernels import limits

T = TypeVar("T")
R = TypeVar("R")

_worker = threading.local()


def thread_count() -> int:
    """`MATINEE_THREADS`, or else the cores that this process may run on, up to its container's CPU quota."""
    if asked := os.environ.get("MATINEE_THREADS"):
        if not asked.isdecimal() or int(asked) < 1:
            raise MatineeError(f'MATINEE_THREADS is "{asked}"; set it to a whole number from 1 up')
        return int(asked)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return math.ceil(min(cores, limits.cores()))


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  SciPy bundles its own OpenBLAS, which must be loaded to be found.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


class _SerialBlas:
    """The BLAS limit is process-wide, so the first caller in sets it and the last one out restores it."""

    def __init__(self) -> None:
        self._lock, self._callers, self._limit = threading.Lock(), 0, ExitStack()
        if hasattr(os, "register_at_fork"):  # Or a child might inherit the lock from a thread that it does not have.
            lock = self._lock
            os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._callers:
                self._limit.enter_context(_blas().limit(limits=1))
            self._callers += 1
        try:
            yield
        finally:
            with self._lock:
                self._callers -= 1
                if not self._callers:
                    self._limit.close()


serial_blas = _SerialBlas()


_idle: defaultdict[tuple[int, int], list[ThreadPoolExecutor]] = defaultdict(list)


@contextmanager
def _own_pool(threads: int) -> Iterator[ThreadPoolExecutor]:
    """Pools are kept, since a fit may start thousands of short runs.

    Two runs never share one, as the chunks of the first may be waiting for a lock that the second's caller holds.
    """
    idle = _idle[threads, os.getpid()]  # A forked process has none of its parent's threads.
    try:
        pool = idle.pop()
    except IndexError:
        pool = ThreadPoolExecutor(threads, "matinee", initializer=setattr, initargs=(_worker, "busy", True))
    try:
        yield pool
    finally:
        idle.append(pool)


def stream(task: Callable[[T], R], chunks: Sequence[T]) -> Iterator[R]:
    """Yield `task(chunk)` in order, working only a few chunks ahead of the reader."""
    if len(chunks) <= 1 or getattr(_worker, "busy", False):
        yield from map(task, chunks)
        return
    threads, pending = thread_count(), deque[Future[R]]()

    def next_result() -> R:
        pending[0].result()  # It stays pending until it is done, in case the wait is interrupted.
        return pending.popleft().result()

    with serial_blas(), _own_pool(threads) as pool:
        try:
            for chunk in chunks:
                pending.append(pool.submit(task, chunk))
                if len(pending) > 4 * threads:
                    yield next_result()
            while pending:
                yield next_result()
        finally:
            wait([one for one in pending if not one.cancel()])  # On Ctrl-C, only for the chunks that have started.


def run(task: Callable[[T], R], chunks: Sequence[T], label: str | None = None) -> list[R]:
    """`task(chunk)` for every chunk. A label shows the work as progress."""
    return list(progress.track(stream(task, chunks), label, len(chunks)))


def blocks(length: int, size: int) -> list[slice]:
    """Cut `range(length)` into runs of `size`."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def balanced(offsets: Ints, work: int = 1 << 18) -> list[slice]:
    """Cut rows into runs of about `work` each, given the work done before each row (a CSR `indptr`, say)."""
    rows = len(offsets) - 1
    if offsets[-1] - offsets[0] <= work:
        return [slice(0, rows)]
    cuts = np.unique([0, *np.searchsorted(offsets, np.arange(offsets[0], offsets[-1], work)), rows])
    return [slice(start, stop) for start, stop in pairwise(cuts.tolist())]
