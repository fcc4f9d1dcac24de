"""A cache that threads can share, and that forgets the least recently used when it is over its budget."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

import cachetools

T = TypeVar("T")


class LRUCache(Generic[T]):
    """A value that alone is over the budget is kept too, alone."""

    def __init__(
        self, budget: int, weigh: Callable[[T], int], on_drop: Callable[[T], object] = lambda value: None
    ) -> None:
        class Items(cachetools.LRUCache):
            def popitem(self) -> tuple[Hashable, T]:
                key, value = super().popitem()
                on_drop(value)
                return key, value

        self._items = Items(budget, lambda value: min(weigh(value), budget))
        self._on_drop, self._lock = on_drop, threading.Lock()

    @property
    def weight(self) -> float:
        return self._items.currsize

    def get(self, key: Hashable) -> T | None:
        with self._lock:
            return self._items.get(key)

    def put(self, key: Hashable, value: T) -> T:
        with self._lock:
            self._items.pop(key, None)
            self._items[key] = value
        return value

    def forget(self, is_unwanted: Callable[[Any], bool]) -> None:
        with self._lock:
            for key in [*filter(is_unwanted, self._items)]:
                self._on_drop(self._items.pop(key))
