"""Where work runs: quick questions in batches on the event loop, and the rest on threads."""

import asyncio
import logging
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Generic, TypeVar, TypeVarTuple
from weakref import WeakMethod

A = TypeVar("A")
R = TypeVar("R")
Ts = TypeVarTuple("Ts")
LARGEST_BATCH = 64
# Turns of the event loop without a new request, before a batch holds the loop up. In so many, the last batch's answers
# go out, and the requests that came meanwhile are parsed.
QUIET_TURNS = 3

# Separate pools, so that slow questions cannot hold up feedback, nor a slow disk questions.
READERS = ThreadPoolExecutor(8, "matinee-read")
WRITERS = ThreadPoolExecutor(4, "matinee-write")
REPORTER = ThreadPoolExecutor(1, "matinee-report")  # Statistics read every logged list, so they take turns.


async def on(pool: Executor, work: Callable[[*Ts], R], *arguments: *Ts) -> R:
    return await asyncio.get_running_loop().run_in_executor(pool, work, *arguments)


def repeat(method: Callable[[], None], seconds: float) -> None:
    """Call a method again and again in the background, for as long as its object is in use."""
    reference = WeakMethod(method)

    def call() -> bool:
        try:
            if (alive := reference()) is None:
                return False
            alive()
        except Exception:
            logging.getLogger("matinee.server").exception("Background work failed, and will be tried again.")
        return True

    def keep_calling() -> None:
        time.sleep(seconds)
        while call():
            time.sleep(seconds)

    threading.Thread(target=keep_calling, name=f"matinee-{method.__name__}", daemon=True).start()


class Batcher(Generic[A, R]):
    """Answers together the requests that have arrived. None waits for another to be sent.

    A model scores several users in little more time than one, so the busier the server, the less each request costs.
    """

    def __init__(self, answer: Callable[[list[A]], Awaitable[list[R]]]) -> None:
        self._answer = answer
        self._open: dict[asyncio.AbstractEventLoop, list[tuple[A, asyncio.Future[R]]]] = {}
        self._tasks: set[asyncio.Task[None]] = set()  # The loop itself would not keep them alive.

    def ask(self, question: A) -> "asyncio.Future[R]":
        loop = asyncio.get_running_loop()
        if loop not in self._open or len(self._open[loop]) == LARGEST_BATCH:
            self._open[loop] = []
            self._tasks.add(task := loop.create_task(self._settle(loop, self._open[loop])))
            task.add_done_callback(self._tasks.discard)
        self._open[loop].append((question, answer := loop.create_future()))
        return answer

    async def _settle(self, loop: asyncio.AbstractEventLoop, batch: "list[tuple[A, asyncio.Future[R]]]") -> None:
        size = 0
        while size < (size := len(batch)):
            for _ in range(QUIET_TURNS):
                await asyncio.sleep(0)
        if self._open.get(loop) is batch:
            del self._open[loop]
        try:
            answers = await self._answer([question for question, _ in batch])
            for (_, future), answer in zip(batch, answers, strict=True):
                if not future.done():  # As when its client has gone.
                    future.set_result(answer)
        except Exception as error:
            for _, future in batch:
                if not future.done():
                    future.set_exception(error)
