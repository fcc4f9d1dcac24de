"""Keeps, for each picture and model, the patch on which each neuron fires most. Inside searches these."""

import asyncio
from collections.abc import Awaitable, Callable

from vitdemo.app import limits
from vitdemo.app.services.caches.pass_cache import PassKey
from vitdemo.app.services.result_cache import ResultCache
from vitdemo.app.services.storage.picture_store import PictureStore
from vitdemo.inside.neuron_peaks import NeuronPeaks


class PeakCache(ResultCache[NeuronPeaks]):
    def __init__(self, pictures: PictureStore) -> None:
        super().__init__(limits.CACHED_PEAKS, NeuronPeaks.bytes_held)
        self._pictures = pictures
        self._turn = asyncio.Lock()

    async def get_or_await(self, key: PassKey, make: Callable[[], Awaitable[NeuronPeaks]]) -> NeuronPeaks:
        """Makes one entry at a time for all visitors together, so that searches never fill the work queues."""
        if peaks := self.get(key):
            return peaks
        async with self._turn:
            peaks = self.get(key) or await make()
            if self._pictures.cached(key.picture):  # The picture may have been dropped during the pass.
                self.put(key, peaks)
            return peaks
