"""Keeps, for each picture and model, the patch on which each neuron fires most. Inside searches these."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NamedTuple
from weakref import WeakSet

from vitdemo.app import limits
from vitdemo.app.services.lru_cache import LRUCache
from vitdemo.app.services.storage.picture_store import PictureStore
from vitdemo.inside.neuron_peaks import NeuronPeaks
from vitdemo.model.loaded import Model


class PeakKey(NamedTuple):
    picture: str
    model: Model
    patch_size: int | None
    adapted: bool


class PeakCache:
    def __init__(self, pictures: PictureStore) -> None:
        self._pictures, self._dropped_models = pictures, WeakSet[Model]()
        self._peaks = LRUCache[NeuronPeaks](limits.CACHED_PEAKS, NeuronPeaks.bytes_held)
        self._turn = asyncio.Lock()

    async def get(self, key: PeakKey, make: Callable[[], Awaitable[NeuronPeaks]]) -> NeuronPeaks:
        """Makes one entry at a time for all visitors together, so that searches never fill the work queues."""
        if peaks := self._peaks.get(key):
            return peaks
        async with self._turn:
            peaks = self._peaks.get(key) or await make()
            # The model or the picture may have been dropped during the pass, and the entry would outlive it.
            if key.model not in self._dropped_models and self._pictures.cached(key.picture):
                self._peaks.put(key, peaks)
            return peaks

    def forget_picture(self, name: str) -> None:
        self._peaks.forget(lambda key: key.picture == name)

    def forget_model(self, model: Model) -> None:
        self._dropped_models.add(model)
        self._peaks.forget(lambda key: key.model is model)
