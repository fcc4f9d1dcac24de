"""Moves a network's matrices into a temporary file, so that they take memory only while something reads them.

The file is memory-mapped: the system fetches each page of it when a pass reads that page, and may free the page again.
The file has no name, so no other program can overwrite it, and it disappears with the network or the process.

A change to a mapped weight cannot be noticed. So only the server maps weights, and only those of the models that it
has loaded for itself.
"""

import mmap
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

# Each mapped weight's storage is listed with the function that releases its pages.
_RELEASES: WeakKeyDictionary[torch.UntypedStorage, Callable[[], None]] = WeakKeyDictionary()


def map_weights(network: nn.Module, folder: Path) -> None:
    """Moves the matrices to a file in `folder`. They stay in memory if that cannot be written, and outside Linux."""
    matrices = [each for each in network.parameters() if each.ndim > 1 and each.numel() and each.is_contiguous()]
    if sys.platform != "linux" or not matrices:
        return
    starts = []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as file:
            for matrix in matrices:
                starts.append(file.seek(file.tell() + -file.tell() % mmap.PAGESIZE))  # Each starts on a new page.
                file.write(matrix.detach().flatten().view(torch.uint8).numpy().data)
            file.flush()
            mapping = mmap.mmap(file.fileno(), 0)
    except OSError:
        return
    for matrix, start in zip(matrices, starts, strict=True):
        matrix.data = torch.frombuffer(mapping, dtype=matrix.dtype, count=matrix.numel(), offset=start).view_as(matrix)
        _RELEASES[matrix.untyped_storage()] = partial(mapping.madvise, mmap.MADV_DONTNEED, start, matrix.nbytes)


def is_mapped(weight: Tensor) -> bool:
    return weight.untyped_storage() in _RELEASES


def release_pages(weight: Tensor) -> None:
    """Gives a mapped weight's memory back to the system. Its values stay, so another thread may be reading it."""
    if release := _RELEASES.get(weight.untyped_storage()):
        release()
