"""Where a request's work runs: quick work in batches on the event loop, and the rest on threads."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Generic, TypeVar, TypeVarTuple

A = TypeVar("A")
R = TypeVar("R")
Ts = TypeVarTuple("Ts")
LARGEST_BATCH = 64

# Separate pools, so that slow questions cannot hold up feedback, nor a slow disk questions.
READERS = ThreadPoolExecutor(8, "matinee-read")
WRITERS = ThreadPoolExecutor(4, "matinee-write")


async def on(pool: Executor, work: Callable[[*Ts], R], *arguments: *Ts) -> R:
    return await asyncio.get_running_loop().run_in_executor(pool, work, *arguments)


class Batcher(Generic[A, R]):
    """Answers together the requests that arrive in one turn of the event loop. None waits for another to come.

    A model scores several users in little more time than one, so the busier the server, the less each request costs.
    """

    def __init__(self, answer: Callable[[list[A]], list[R]], pool: Executor | None = None) -> None:
        self._answer, self._pool = answer, pool
        self._waiting: dict[asyncio.AbstractEventLoop, list[tuple[A, asyncio.Future[R]]]] = {}

    def ask(self, question: A) -> "asyncio.Future[R]":
        loop = asyncio.get_running_loop()
        if loop not in self._waiting:
            self._waiting[loop] = []
            loop.call_soon(self._flush, loop)
        self._waiting[loop].append((question, answer := loop.create_future()))
        return answer

    def _flush(self, loop: asyncio.AbstractEventLoop) -> None:
        waiting = self._waiting.pop(loop)
        for start in range(0, len(waiting), LARGEST_BATCH):
            questions, futures = zip(*waiting[start : start + LARGEST_BATCH], strict=True)
            if self._pool is None:
                _settle(futures, self._attempt(list(questions)))
            else:
                job = loop.run_in_executor(self._pool, self._attempt, list(questions))
                job.add_done_callback(lambda done, futures=futures: _settle(futures, done.result()))  # type: ignore[misc]

    def _attempt(self, questions: list[A]) -> list[R] | Exception:
        try:
            return self._answer(questions)
        except Exception as error:
            return error


def _settle(futures: "tuple[asyncio.Future[R], ...]", outcome: list[R] | Exception) -> None:
    for at, future in enumerate(futures):
        if future.cancelled():
            continue
        if isinstance(outcome, Exception):
            future.set_exception(outcome)
        else:
            future.set_result(outcome[at])
