"""Bounded queues in front of the worker threads. A queue that is full refuses a job at once."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from typing import TypeVar

from vitdemo.app.protocol.refusals import Busy
from vitdemo.app.services.scheduling.threads import Cores, FixedThreads

T = TypeVar("T")


def in_background(work: Awaitable[T]) -> asyncio.Future[T]:
    """Starts work that goes on if its caller leaves. Its error is marked as read, or asyncio would log it."""
    future = asyncio.ensure_future(work)
    future.add_done_callback(lambda done: done.cancelled() or done.exception())
    return future


class WorkQueue:
    """Holds up to `room` jobs that are running or waiting, and raises `Busy` for one more."""

    def __init__(self, room: int, threads: Executor) -> None:
        self._room, self._threads = room, threads

    def start(self, work: Callable[[], object]) -> None:
        """Starts work that nobody waits for. It takes no place in the queue, and any thread may call this."""
        self._threads.submit(work)

    async def run(self, work: Callable[[], T]) -> T:
        with self._place():
            return await self._turn(work)

    async def stream(self, steps: Iterator[T]) -> AsyncIterator[T]:
        """Computes each item of `steps` on a worker thread. Other jobs get a turn between two items."""
        with self._place():
            while (step := await self._turn(lambda: next(steps, None))) is not None:
                yield step

    async def _turn(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, work)

    @contextmanager
    def _place(self) -> Iterator[None]:
        if not self._room:
            raise Busy
        self._room -= 1
        try:
            yield
        finally:
            self._room += 1


class IdleQueue(WorkQueue):
    """Runs one job at a time on one core. It is for work that must never make a visitor wait."""

    def __init__(self, cores: Cores) -> None:
        super().__init__(1, FixedThreads(cores, cores.background))
        self._cores = cores

    def if_idle(self) -> "IdleQueue":
        """Returns this queue, or raises `Busy` if any work is under way."""
        if self._cores.under_way or not self._room:
            raise Busy
        return self


class LowPriorityQueue(WorkQueue):
    """Runs one step at a time, after it has waited up to `longest_wait` seconds for other work to end.

    Queues that share the lock `turns` take turns. Otherwise each would count as other work for the rest.
    """

    def __init__(self, room: int, threads: Executor, cores: Cores, longest_wait: float, turns: asyncio.Lock) -> None:
        super().__init__(room, threads)
        self._cores, self._longest_wait, self._turns = cores, longest_wait, turns

    async def _turn(self, work: Callable[[], T]) -> T:
        async with self._turns:
            deadline = time.monotonic() + self._longest_wait
            while self._cores.under_way and time.monotonic() < deadline:
                await asyncio.sleep(0.01)
            return await super()._turn(work)
