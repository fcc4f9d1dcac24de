"""`ResultCache`, the base of the caches that hold what a model has computed."""

from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakSet

from vitdemo.app.services.lru_cache import LRUCache
from vitdemo.model.loaded import Model

T = TypeVar("T")


class ResultCache(LRUCache[T]):
    """Each key is a tuple of what a result was made from, such as models and the name of a picture or a folder."""

    def __init__(self, budget: int, weigh: Callable[[T], int]) -> None:
        super().__init__(budget, weigh)
        self._dropped_models = WeakSet[Model]()

    def put(self, key: Any, value: T) -> T:
        """Keeps a result, unless its model was dropped while it was made. The key would keep that model in memory."""
        super().put(key, value)
        if any(part in self._dropped_models for part in key):
            self.forget(lambda other: other == key)
        return value

    def forget_results_of(self, source: Model | str) -> None:
        """Drops all that was made from a model, or from the picture or the folder with this name."""
        if isinstance(source, Model):
            self._dropped_models.add(source)
        self.forget(lambda key: source in key)
