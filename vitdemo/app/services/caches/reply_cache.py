"""Keeps the replies about the example pictures, so that a classroom which opens one example costs one pass."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Hashable, Sequence
from weakref import WeakSet

from vitdemo.app import limits
from vitdemo.app.protocol.replies import Reply
from vitdemo.app.services.lru_cache import LRUCache
from vitdemo.app.services.scheduling.work_queues import in_background
from vitdemo.model.loaded import Model


class ReplyCache:
    def __init__(self) -> None:
        self._ready = LRUCache[Reply](limits.CACHED_REPLIES, lambda reply: len(json.dumps(reply)))
        self._under_way: dict[Hashable, asyncio.Future[Reply]] = {}
        self._dropped_models = WeakSet[Model]()

    async def get(self, models: Sequence[Model], question: Hashable, make: Callable[[], Awaitable[Reply]]) -> Reply:
        """Returns a reply, which is made only once for all who ask. The work goes on if the first of them leaves."""
        key = tuple(models), question
        if reply := self._ready.get(key):
            return reply
        if key not in self._under_way:
            self._under_way[key] = in_background(self._keep(key, make()))
        return await asyncio.shield(self._under_way[key])

    def forget_model(self, model: Model) -> None:
        self._dropped_models.add(model)
        self._ready.forget(lambda key: any(each is model for each in key[0]))

    async def _keep(self, key: tuple[tuple[Model, ...], Hashable], making: Awaitable[Reply]) -> Reply:
        try:
            reply = await making
            # A model may have been dropped while the work waited, and the key would keep it in memory.
            return self._ready.put(key, reply) if self._dropped_models.isdisjoint(key[0]) else reply
        finally:
            del self._under_way[key]
