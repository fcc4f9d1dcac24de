"""The `Scheduler` owns the work queues, and picks one for each job by its priority and its cost."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from enum import Enum, auto

import torch

from vitdemo.app import limits
from vitdemo.app.services.scheduling.threads import Cores, FixedThreads
from vitdemo.app.services.scheduling.work_queues import IdleQueue, LowPriorityQueue, WorkQueue
from vitdemo.errors import InputError


class Priority(Enum):
    NORMAL = auto()  # A visitor is waiting for the result.
    TIMED = auto()  # The page shows its time beside others, so it runs alone on the thread that has all cores.
    REVIEW = auto()  # It goes through a whole folder, and takes turns with heavy work.
    FINE = auto()  # It sharpens a map that the visitor can already see, so it gives way to other work.
    PATIENT = auto()  # A program waits for many passes. Each gives way to other work, and then uses all cores.
    PREFETCH = auto()  # Nobody has asked for it yet, so it runs only if it is cheap and the server is idle.


class Scheduler:
    """Heavy jobs run one at a time on all cores. Cheaper jobs go past them, on one core each."""

    def __init__(self, device: torch.device) -> None:
        self._cores, self._decoders = Cores(device), ThreadPoolExecutor(limits.DECODERS)
        cores = self._cores
        all_cores = FixedThreads(cores, cores.all_cores)
        # The threads of a very cheap pass would spend longer waiting for each other than computing.
        self.one_core = WorkQueue(limits.INTERACTIVE_WAITING, FixedThreads(cores, cores.one_core))
        self.interactive = WorkQueue(limits.INTERACTIVE_WAITING, cores)
        self.heavy = WorkQueue(limits.HEAVY_WAITING, all_cores)
        self.decoding = WorkQueue(limits.DECODES_WAITING, self._decoders)
        self._timed = WorkQueue(limits.INTERACTIVE_WAITING, all_cores)
        self._reviews = WorkQueue(limits.REVIEWS_WAITING, all_cores)
        turns = asyncio.Lock()
        self._fine = LowPriorityQueue(limits.FINE_WAITING, cores.background, cores, limits.FINE_PATIENCE, turns)
        self._patient = LowPriorityQueue(limits.FINE_WAITING, all_cores, cores, limits.FINE_PATIENCE, turns)
        self._prefetching = IdleQueue(cores)
        self._loading = WorkQueue(limits.LOADS_WAITING, cores.loader)

    def queue_for(self, priority: Priority, gigaflops: float = 0, is_local: bool = False) -> WorkQueue:
        """Returns the queue for a job. `is_local` says that the visitor's browser runs on this machine."""
        is_heavy = gigaflops > limits.INTERACTIVE_GIGAFLOPS
        match priority:
            case Priority.NORMAL:
                return self.heavy if is_heavy else self._for_a_cheap_job(gigaflops, is_local)
            case Priority.TIMED:
                return self.heavy if is_heavy else self._timed
            case Priority.REVIEW:
                return self._reviews
            case Priority.FINE:
                return self._fine
            case Priority.PATIENT:
                return self._patient
            case Priority.PREFETCH:
                if is_heavy:
                    raise InputError("This costs too much to be computed ahead.")
                return self._prefetching.if_idle()

    def _for_a_cheap_job(self, gigaflops: float, is_local: bool) -> WorkQueue:
        browser_needs_a_core = is_local and self._cores.count <= 2
        limit = limits.ONE_CORE_GIGAFLOPS_BESIDE_A_BROWSER if browser_needs_a_core else limits.ONE_CORE_GIGAFLOPS
        return self.one_core if gigaflops <= limit else self.interactive

    def loading_queue(self, priority: Priority) -> WorkQueue:
        """Returns the queue in which to load the model of a job."""
        return self._prefetching.if_idle() if priority is Priority.PREFETCH else self._loading

    def close(self) -> None:
        for threads in (self._cores, self._decoders):
            threads.shutdown(wait=False, cancel_futures=True)
