"""The worker threads, and the number of CPU cores that torch may use on each of them."""

import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

import torch

from vitdemo.model.hardware import MOST_WORKERS, SINGLE_CALLER_DEVICES, device_lock, usable_cores

T = TypeVar("T")


class Cores(Executor):
    """Holds one thread that spreads a forward pass over all cores, and several threads that use one core each.

    Only one thread may use all cores. Once OpenMP has more threads than there are cores, it puts them to
    sleep between operations, and a pass takes twice as long.
    """

    def __init__(self, device: torch.device) -> None:
        default_count = torch.get_num_threads()
        self.count = min(default_count, usable_cores())
        self.all_cores = _TorchThreads(1, self.count, device)
        if device.type in SINGLE_CALLER_DEVICES:
            self.one_core = self.loader = self.background = self.all_cores
        else:
            self.one_core = _TorchThreads(min(self.count, MOST_WORKERS), 1, device)
            self.loader, self.background = _TorchThreads(1, 1, device), _TorchThreads(1, 1, device)
        # New threads inherit the last number that any thread set, so this restores the host program's default.
        _TorchThreads(1, default_count, device).shutdown()
        self.under_way: set[Future[Any]] = set()  # Loading a model and sharpening a map are not counted here.

    def submit(self, work: Callable[..., T], /, *arguments: Any, **options: Any) -> Future[T]:
        """Gives all cores to work that is alone. Otherwise it gets one, since passes side by side end sooner."""
        return self.track((self.one_core if self.under_way else self.all_cores).submit(work, *arguments, **options))

    def track(self, future: Future[T]) -> Future[T]:
        """Counts the work as under way until it ends."""
        self.under_way.add(future)
        future.add_done_callback(self.under_way.discard)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        for threads in (self.all_cores, self.one_core, self.loader, self.background):
            threads.shutdown(wait, cancel_futures=cancel_futures)


class FixedThreads(Executor):
    """Sends all work to one pool of `cores`, whatever else is running, and counts it as under way."""

    def __init__(self, cores: Cores, threads: Executor) -> None:
        self._cores, self._threads = cores, threads

    def submit(self, work: Callable[..., T], /, *arguments: Any, **options: Any) -> Future[T]:
        return self._cores.track(self._threads.submit(work, *arguments, **options))


class _TorchThreads(ThreadPoolExecutor):
    """A pool that computes on `device`. All threads start at once, because each must set its own number of cores."""

    def __init__(self, count: int, cores_each: int, device: torch.device) -> None:
        super().__init__(count)
        self._device, all_started = device, threading.Barrier(count)

        def begin() -> None:
            torch.get_num_threads()  # A thread's first use of torch resets it to the default, so that must come first.
            torch.set_num_threads(cores_each)
            all_started.wait()

        wait([ThreadPoolExecutor.submit(self, begin) for _ in range(count)])

    def submit(self, work: Callable[..., T], /, *arguments: Any, **options: Any) -> Future[T]:
        def with_the_device() -> T:
            with device_lock(self._device):  # A Viewer in the same program may be using the device.
                return work(*arguments, **options)

        return super().submit(with_the_device)
