"""Downloads and loads models when they are first needed, and keeps the recently used ones in memory."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

import torch

from vitdemo.app import limits
from vitdemo.app.process_tuning import return_freed_memory
from vitdemo.app.protocol.replies import Status
from vitdemo.app.services.downloads import Downloads
from vitdemo.app.services.lru_cache import LRUCache
from vitdemo.app.services.scheduling.scheduler import Priority, Scheduler
from vitdemo.app.services.served_models import ServedSource
from vitdemo.errors import InputError
from vitdemo.files.disk import cache_folder
from vitdemo.loading import hub
from vitdemo.loading.catalogue import CATALOGUE
from vitdemo.loading.load import check_unambiguous, load_plain, make_ready
from vitdemo.model.acceleration import release_memory
from vitdemo.model.loaded import Model
from vitdemo.model.mapped_weights import map_weights


class ModelCache:
    def __init__(
        self, device: torch.device, downloads: Downloads, scheduler: Scheduler, on_drop: Callable[[Model], None]
    ) -> None:
        self.device, self._downloads, self._scheduler = device, downloads, scheduler
        self._loaded = LRUCache[Model](limits.MODELS, _weight, on_drop)

    async def get(self, source: ServedSource, priority: Priority = Priority.NORMAL) -> Model:
        """Returns a model. One that the host has loaded is its own source, and is never dropped."""
        if model := source if isinstance(source, Model) else self._loaded.get(source):
            return model
        if priority is Priority.PREFETCH:
            self._check_can_prefetch(source)
        elif download := self._downloads.start(source):
            await asyncio.wrap_future(download.ended)
        return await self._scheduler.loading_queue(priority).run(partial(self.load, source))

    def preload(self, source: ServedSource) -> None:
        """Starts to download and load a model, and returns at once. It needs no event loop."""

        def start_loading(downloaded: Future[None] | None = None) -> None:
            if not (downloaded and downloaded.exception()):
                self._scheduler.loading_queue(Priority.NORMAL).start(partial(self.load, source))

        if download := self._downloads.start(source):
            download.ended.add_done_callback(start_loading)
        elif not isinstance(source, Model):
            start_loading()

    def load(self, source: ServedSource) -> Model:
        """Loads a model on the calling thread, unless it is in memory or another thread is loading it."""
        return self._loaded.get_or_make(source, partial(self._load_new, source))

    def _load_new(self, source: ServedSource) -> Model:
        """Makes room first, by releasing the other models' memory. Those still in use take it again."""
        for other in self._loaded.values():
            for network in other.networks:
                release_memory(network)
        return_freed_memory()
        model = load_plain(source)
        check_unambiguous(model)
        if self.device.type == "cpu":
            for network in model.networks:
                map_weights(network, cache_folder())
        make_ready(model, "auto", self.device)
        return_freed_memory()
        return model

    def status(self, source: ServedSource) -> Status:
        """Returns what to tell a visitor who is waiting for this model."""
        return self._downloads.status(source) or {"status": "Loading the model…"}

    def drop(self, source: str) -> None:
        self._loaded.forget(lambda key: key == source)

    def _check_can_prefetch(self, source: ServedSource) -> None:
        """Refuses a model that would need a download, or that could push another out of memory."""
        entry = CATALOGUE.get(source) if isinstance(source, str) else None
        room = min(limits.PREFETCHED_MODEL, limits.MODELS_AFTER_PREFETCH - self._loaded.weight)
        if not (entry and 1e6 * (entry.parameters + entry.text_parameters) <= room and hub.cached(entry.repository)):
            raise InputError("This model is not loaded ahead.")


def _weight(model: Model) -> int:
    """Returns a model's parameters, within bounds: a tiny model has other costs too, and any two must fit together."""
    parameters = sum(weight.numel() for network in model.networks for weight in network.parameters())
    return min(max(parameters, 5_000_000), limits.LARGEST_MODEL)
