"""Process-wide settings that make the server faster and smaller. None is applied at import."""

import ctypes
import os
import sys

_M_ARENA_MAX = -8  # from glibc's malloc.h


def tune_process() -> None:
    # OpenMP's threads wait for each other by spinning, for milliseconds by default. On cores that are shared with a
    # browser, the spinning delays the very thread that they wait for. OpenMP reads this when torch is imported.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    # glibc gives each thread a heap of its own, and each grows to hold the largest pass that it ever ran.
    if sys.platform == "linux":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    sys.setswitchinterval(0.0005)  # A forward pass must get the GIL back after each of its hundreds of operations.


def return_freed_memory() -> None:
    """Gives the memory that the process has freed back to the system. glibc would keep it for later use."""
    if sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)
