"""The models that are in memory."""

import threading
from collections.abc import Callable
from weakref import WeakValueDictionary

import torch

from vitdemo.app.services import limits
from vitdemo.app.services.caches.lru_cache import LRUCache
from vitdemo.app.services.served_models import ServedSource
from vitdemo.loading.load import load
from vitdemo.model.loaded import Model


class ModelCache:
    def __init__(self, device: torch.device, on_drop: Callable[[Model], None]) -> None:
        self.device = device
        self._loaded = LRUCache[Model](limits.MODELS, _weight, on_drop)
        self._loading: WeakValueDictionary[ServedSource, threading.Lock] = WeakValueDictionary()
        self._lock = threading.Lock()

    def cached(self, source: ServedSource) -> Model | None:
        """One that the host loaded is always there."""
        return source if isinstance(source, Model) else self._loaded.get(source)

    def load(self, source: ServedSource) -> Model:
        """A thread that asks for a model while another is loading it waits for that one."""
        with self._lock:
            loading = self._loading.setdefault(source, threading.Lock())
        with loading:
            return self.cached(source) or self._loaded.put(source, load(source, device=self.device))

    def has_room_to_spare(self, parameters: float) -> bool:
        """For a model that nobody has asked for yet."""
        return parameters <= limits.GUESSED_MODEL and self._loaded.weight + parameters <= limits.GUESSED_MODELS

    def drop(self, source: str) -> None:
        self._loaded.forget(lambda key: key == source)


def _weight(model: Model) -> int:
    """The smallest have costs beside their parameters, and any two of the largest must fit for a comparison."""
    of_text = sum(weight.numel() for weight in model.text.network.parameters()) if model.text else 0
    return min(max(model.parameters + of_text, 5_000_000), 200_000_000)
