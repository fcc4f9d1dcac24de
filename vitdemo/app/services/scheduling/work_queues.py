"""Where the work runs, so that a big model cannot hold up a small one and no queue grows without end."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, TypeVar

import torch

from vitdemo.app.protocol.refusals import Busy
from vitdemo.model.hardware import MOST_WORKERS, SINGLE_CALLER_DEVICES, device_lock, usable_cores

T = TypeVar("T")


class Cores(Executor):
    """One thread that spreads a pass over all cores, and several that use one core each.

    Only one thread may use all cores. Once OpenMP has more threads than there are cores, it puts them to
    sleep between operations, and a pass takes twice as long.
    """

    def __init__(self, device: torch.device) -> None:
        hosts_default = torch.get_num_threads()
        self.count = min(hosts_default, usable_cores())
        self.all_cores = _Threads(1, self.count, device)
        if device.type in SINGLE_CALLER_DEVICES:
            self.one_core = self.loader = self.background = self.all_cores
        else:
            self.one_core = _Threads(min(self.count, MOST_WORKERS), 1, device)
            self.loader, self.background = _Threads(1, 1, device), _Threads(1, 1, device)
        _Threads(1, hosts_default, device).shutdown()  # the last number set is the default for new threads
        self.under_way: set[Future[Any]] = set()  # all but the passes of fine maps

    def submit(self, work: Callable[..., T], /, *arguments: Any, **options: Any) -> Future[T]:
        """A pass alone gets all cores. In a crowd, passes side by side get through sooner."""
        return self.track((self.one_core if self.under_way else self.all_cores).submit(work, *arguments, **options))

    def track(self, future: Future[T]) -> Future[T]:
        self.under_way.add(future)
        future.add_done_callback(self.under_way.discard)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        for threads in (self.all_cores, self.one_core, self.loader, self.background):
            threads.shutdown(wait, cancel_futures=cancel_futures)


class _Threads(ThreadPoolExecutor):
    """Threads that compute on `device`. All are started now, since torch's number of cores is set for each thread."""

    def __init__(self, count: int, cores_each: int, device: torch.device) -> None:
        super().__init__(count)
        self._device, all_started = device, threading.Barrier(count)

        def begin() -> None:
            torch.get_num_threads()  # on its first use of torch a thread takes the default, whatever it has set
            torch.set_num_threads(cores_each)
            all_started.wait()

        wait([ThreadPoolExecutor.submit(self, begin) for _ in range(count)])

    def submit(self, work: Callable[..., T], /, *arguments: Any, **options: Any) -> Future[T]:
        def with_the_device() -> T:
            with device_lock(self._device):  # a Viewer in the same program may be using it
                return work(*arguments, **options)

        return super().submit(with_the_device)


class FixedThreads(Executor):
    """Always the same kind of thread of `cores`, whatever else is under way.

    Expensive passes run one at a time on all cores, while cheap ones go past them. The cheapest always take
    one core: their threads would spend longer waiting for each other than computing.
    """

    def __init__(self, cores: Cores, threads: Executor) -> None:
        self._cores, self._threads = cores, threads

    def submit(self, work: Callable[..., T], /, *arguments: Any, **options: Any) -> Future[T]:
        return self._cores.track(self._threads.submit(work, *arguments, **options))


class WorkQueue:
    """Room for so many jobs, running or waiting. One more is told that the server is busy."""

    def __init__(self, room: int, threads: Executor) -> None:
        self._room, self._threads = room, threads

    def start(self, work: Callable[[], object]) -> None:
        self._threads.submit(work)

    async def run(self, work: Callable[[], T]) -> T:
        with self._place():
            return await self._turn(work)

    async def stream(self, steps: Iterator[T]) -> AsyncIterator[T]:
        """Between two steps of a long job, others get their turn."""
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
    """For guesses. One runs at a time, on one core, and none waits: it starts only if no other work is under way."""

    def __init__(self, cores: Cores) -> None:
        super().__init__(1, FixedThreads(cores, cores.background))
        self._cores = cores

    def check_is_idle(self) -> None:
        if self._cores.under_way or not self._room:
            raise Busy


class LowPriorityQueue(WorkQueue):
    """For fine maps. Each step runs on one core, and waits for a moment when no other work is under way."""

    def __init__(self, room: int, cores: Cores, longest_wait: float) -> None:
        super().__init__(room, cores.background)
        self._cores, self._longest_wait = cores, longest_wait
        self._one_at_a_time = asyncio.Lock()

    async def _turn(self, work: Callable[[], T]) -> T:
        async with self._one_at_a_time:
            deadline = time.monotonic() + self._longest_wait
            while self._cores.under_way and time.monotonic() < deadline:
                await asyncio.sleep(0.01)
            return await super()._turn(work)
