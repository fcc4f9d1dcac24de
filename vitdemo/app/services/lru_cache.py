"""`LRUCache`, the thread-safe cache with a budget on which all the server's caches are built."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

import cachetools

T = TypeVar("T")


class LRUCache(Generic[T]):
    """Drops the least recently used values once their weights add up to more than `budget`.

    A value that is heavier than the whole budget is kept too, and pushes out all the others.
    """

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
        self._key_locks: WeakValueDictionary[Hashable, threading.Lock] = WeakValueDictionary()

    @property
    def weight(self) -> float:
        return self._items.currsize

    def values(self) -> list[T]:
        """Returns all values, without counting that as a use of them."""
        with self._lock:
            return [cachetools.Cache.__getitem__(self._items, key) for key in self._items]

    def get(self, key: Hashable) -> T | None:
        with self._lock:
            return self._items.get(key)

    def put(self, key: Hashable, value: T) -> T:
        with self._lock:
            self._items.pop(key, None)
            self._items[key] = value
        return value

    def get_or_make(self, key: Hashable, make: Callable[[], T]) -> T:
        """Returns the value of a key, and makes it if need be. Other threads that want this key wait for it."""
        with self._lock:
            key_lock = self._key_locks.setdefault(key, threading.Lock())
        with key_lock:
            return self.get(key) or self.put(key, make())

    def forget(self, is_unwanted: Callable[[Any], bool]) -> None:
        """Drops every value for whose key `is_unwanted` is true."""
        with self._lock:
            for key in [*filter(is_unwanted, self._items)]:
                self._on_drop(self._items.pop(key))
