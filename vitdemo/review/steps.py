"""Long work is a generator of small steps, so that a server can show its progress, stop it and let other work in."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from typing import Any, TypeVar

P = TypeVar("P")
S = TypeVar("S")
T = TypeVar("T")


def reported(steps: Generator[P, None, T], report: Callable[[P], S]) -> Generator[S, None, T]:
    """Yields `report(step)` for each step, and returns what the steps' generator returns."""
    while True:
        try:
            step = next(steps)
        except StopIteration as end:
            result: T = end.value
            return result
        yield report(step)


def last(steps: Iterable[T]) -> T:
    """Runs the steps to their end, and keeps only the last."""
    return deque(steps, maxlen=1)[0]


def result_of(steps: Generator[Any, None, T]) -> T:
    """Runs the steps to their end, and returns what their generator returns."""
    try:
        while True:
            next(steps)
    except StopIteration as end:
        result: T = end.value
        return result
