"""Keeps the replies about the example pictures, so that a classroom which opens one example costs one pass."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Hashable

from vitdemo.app import limits
from vitdemo.app.protocol.replies import Reply
from vitdemo.app.services.result_cache import ResultCache
from vitdemo.app.services.scheduling.work_queues import in_background


class ReplyCache(ResultCache[Reply]):
    def __init__(self) -> None:
        super().__init__(limits.CACHED_REPLIES, lambda reply: len(json.dumps(reply)))
        self._under_way: dict[Hashable, asyncio.Future[Reply]] = {}

    async def get_or_await(self, key: tuple[Hashable, ...], make: Callable[[], Awaitable[Reply]]) -> Reply:
        """Returns a reply, which is made only once for all who ask. The work goes on if the first of them leaves."""
        if reply := self.get(key):
            return reply
        if key not in self._under_way:
            self._under_way[key] = in_background(self._keep(key, make()))
        return await asyncio.shield(self._under_way[key])

    async def _keep(self, key: Hashable, making: Awaitable[Reply]) -> Reply:
        try:
            return self.put(key, await making)
        finally:
            del self._under_way[key]
