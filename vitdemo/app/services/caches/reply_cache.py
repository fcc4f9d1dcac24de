"""Replies about the examples, which are the same for every visitor: a room that opens one costs one pass."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Hashable
from typing import Any

from vitdemo.app.protocol.requests import Reply
from vitdemo.app.services import limits
from vitdemo.app.services.caches.lru_cache import LRUCache


class SharedReplies:
    def __init__(self) -> None:
        self._ready = LRUCache[Reply](limits.SHARED_REPLIES, lambda reply: len(json.dumps(reply)))
        self._under_way: dict[Hashable, asyncio.Future[Reply]] = {}

    async def get(self, key: Hashable, make: Callable[[], Awaitable[Reply]]) -> Reply:
        """Whoever asks while it is being made waits for that. It goes on if the first who asked leaves."""
        if reply := self._ready.get(key):
            return reply
        if key not in self._under_way:
            self._under_way[key] = asyncio.ensure_future(self._keep(key, make()))
            self._under_way[key].add_done_callback(asyncio.Future.exception)  # or asyncio logs one nobody waited for
        return await asyncio.shield(self._under_way[key])

    def forget(self, is_unwanted: Callable[[Any], bool]) -> None:
        self._ready.forget(is_unwanted)

    async def _keep(self, key: Hashable, making: Awaitable[Reply]) -> Reply:
        try:
            return self._ready.put(key, await making)
        finally:
            del self._under_way[key]
