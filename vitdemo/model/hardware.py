"""Chooses the device, the precision and the number of threads that suit the machine, and measures its memory."""

import math
import os
import re
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from pathlib import Path
from typing import TypeVar

import psutil
import torch

from vitdemo.errors import InputError

T = TypeVar("T")
R = TypeVar("R")
MOST_WORKERS = 4  # more threads than this mostly wait for Python's global interpreter lock
SINGLE_CALLER_DEVICES = ("mps",)  # these crash when two threads use them at once
_DEVICE_LOCK = threading.RLock()


def choose_device(wanted: str | torch.device | None = None) -> torch.device:
    """Returns the device that `wanted` or VITDEMO_DEVICE names. By default it is a working GPU, or else the CPU."""
    name = str(wanted or os.environ.get("VITDEMO_DEVICE") or "auto").strip().lower()
    if is_zero_gpu():
        if name not in ("auto", "cpu"):
            warnings.warn(f"On ZeroGPU vitdemo uses the CPU, not the device {name}.", stacklevel=2)
        name = "cpu"
    elif name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
        if fault := _device_fault(name):
            warnings.warn(f"The device {name} does not work, so the CPU is used: {fault}", stacklevel=2)
            name = "cpu"
    elif not re.fullmatch(r"(cpu|cuda|mps|xpu)(:\d+)?", name):
        raise InputError(f"There is no device {name!r}: choose from auto, cpu, cuda, cuda:1 and so on, mps, xpu.")
    elif fault := _device_fault(name):
        raise InputError(f"The device {name} cannot be used: {fault} Choose the device cpu.")
    return torch.device(name)


def is_zero_gpu() -> bool:
    """Returns whether this is a Hugging Face Space with ZeroGPU hardware.

    Such a Space lends its GPU to a forked process for one call at a time. In any other process "cuda" is emulated, and
    its tensors hold no real values. A model and its explanations outlive a call, so they must stay on the CPU.
    """
    return os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")


def device_lock(device: torch.device) -> AbstractContextManager[object]:
    """Returns the lock that a thread must hold while it computes on `device`. For most devices it does nothing."""
    return _DEVICE_LOCK if device.type in SINGLE_CALLER_DEVICES else nullcontext()


@cache
def _device_fault(name: str) -> str | None:
    """Returns why a device cannot compute, or None. PyTorch may list a GPU for which it has no kernels."""
    try:
        square = torch.ones(2, 2, device=name)
        (square @ square).softmax(dim=0).cpu()
    except Exception as error:  # each backend fails in its own way
        return str(error).strip().splitlines()[0].split(". ")[0].rstrip(".") + "."
    return None


def cpu_has_bf16() -> bool:
    """Returns whether the CPU multiplies bf16 in hardware. Emulated bf16 is three times slower than fp32."""
    is_capped = torch.backends.cpu.get_cpu_capability() != "AVX512"  # ATEN_CPU_CAPABILITY can cap it
    return torch.cpu._is_avx512_bf16_supported() and not is_capped and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def usable_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """Returns how many cores this process may use. A container often sees many more than its quota allows."""
    limits: list[float] = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    if os.environ.get("CPU_CORES"):  # set on Hugging Face Spaces
        limits.append(float(os.environ["CPU_CORES"]))
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # cgroup v2, v1
        if (cgroup / names[0]).exists():
            quota, period = " ".join((cgroup / name).read_text() for name in names).split()
            if quota not in ("max", "-1"):
                limits.append(int(quota) / int(period))
    return max(1, math.floor(min(limits)))


def usable_memory(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """Returns how many bytes of memory this process may use. A container often sees more than its limit allows."""
    files = (cgroup / "memory.max", cgroup / "memory/memory.limit_in_bytes")  # cgroup v2, v1
    limits = [file.read_text().strip() for file in files if file.exists()]
    return min([psutil.virtual_memory().total, *(int(limit) for limit in limits if limit != "max")])


def fit_threads() -> None:
    """Limits PyTorch's threads to the usable cores."""
    torch.set_num_threads(min(torch.get_num_threads(), usable_cores()))


def keep_freed_memory() -> None:
    """Makes glibc keep the memory that one pass frees for the next pass, which saves a tenth of its time.

    glibc normally returns large blocks to the system at once. Freeing one very large block makes it keep smaller ones.
    """
    torch.empty(31 * 2**20, dtype=torch.uint8)


def map_over_cores(work: Callable[[T], R], items: Sequence[T], device: torch.device) -> Iterator[R]:
    """Yields `work(item)` for each item in order, computed on several threads.

    Each thread gets a share of the cores, which is faster than giving all cores to one picture at a time.
    """
    fit_threads()
    cores = torch.get_num_threads()
    workers = min(cores, len(items), MOST_WORKERS)
    torch.set_num_threads(cores // workers if device.type == "cpu" else cores)
    threads = ThreadPoolExecutor(1 if device.type in SINGLE_CALLER_DEVICES else workers)
    try:
        yield from threads.map(work, items)
    finally:
        threads.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)
