"""Joins the processes of distributed training. There is one process, or as many as torchrun started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, distributed


@dataclass(frozen=True)
class Processes:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """Whether this is the first process, which alone validates, reports and saves."""
        return self.rank == 0

    def total(self, values: Tensor) -> list[float]:
        """Returns the values summed over all processes. Every process must call it."""
        if self.size > 1:
            values = values.to(self.device, copy=True)
            distributed.all_reduce(values)
        return values.tolist()

    def mean(self, value: float) -> float:
        """Returns the mean over all processes, so that all of them base a decision on the same number."""
        return self.total(torch.tensor([float(value)]))[0] / self.size


@contextmanager
def join_processes(chosen: torch.device) -> Iterator[Processes]:
    size = int(os.environ.get("WORLD_SIZE", 1))
    if size == 1:
        yield Processes(chosen)
        return
    if chosen.type == "cuda":
        torch.cuda.set_device(chosen := torch.device("cuda", int(os.environ["LOCAL_RANK"])))
    else:
        chosen = torch.device("cpu")
    distributed.init_process_group("nccl" if chosen.type == "cuda" else "gloo")
    try:
        yield Processes(chosen, distributed.get_rank(), size)
        distributed.barrier()  # No process leaves while the leader is still saving.
    finally:
        distributed.destroy_process_group()
