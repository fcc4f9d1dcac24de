"""Defines a question that the page can ask, and takes a question about a picture from its request to its replies."""

from collections.abc import AsyncIterator, Awaitable, Callable, Generator, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from hashlib import sha256
from itertools import count, islice
from typing import Any, get_args, get_type_hints

from PIL import Image

from vitdemo.app.protocol.parsing import Bounded, parse
from vitdemo.app.protocol.refusals import errors_about
from vitdemo.app.protocol.replies import Reply
from vitdemo.app.protocol.requests import PassRequest, Sender
from vitdemo.app.services.job import Job
from vitdemo.app.services.scheduling.scheduler import Priority
from vitdemo.app.services.services import Services
from vitdemo.explaining.explanation import Explanation


@dataclass(frozen=True)
class Question:
    """A question that the page posts to ask/NAME. `answer(services, request)` yields its replies.

    The annotations of `answer` are the contract with the page: that of `request`, and that of what it yields.
    """

    answer: Callable[..., Any]

    @cached_property
    def request_type(self) -> type[Bounded]:
        return get_type_hints(self.answer)["request"]

    @property
    def reply_type(self) -> Any:
        return get_args(get_type_hints(self.answer)["return"])[0]

    def parse(self, body: bytes) -> Bounded:
        return parse(self.request_type, body)

    def replies(self, services: Services, request: Any) -> AsyncIterator[Reply]:
        return self.answer(services, request)


@dataclass(frozen=True)
class PictureQuestion(Question):
    """A question about one picture. `answer(explanation, request)` yields its replies on a worker thread."""

    answer: Callable[[Explanation, Any], Iterator[Reply]]
    passes: int = 1  # about what its most expensive reply costs, in forward passes
    priority: Priority = Priority.NORMAL
    is_cached: bool = False  # whether its replies about the example pictures are kept for all visitors
    most_replies: int | None = None

    async def replies(self, services: Services, request: PassRequest) -> AsyncIterator[Reply]:
        """Yields any number of statuses while the models load, and then the answer."""
        pictures = {}
        for choice, name in request.pictures().items():
            with errors_about(choice):
                pictures[name] = await services.picture(name)
        priority = Priority.FINE if request.is_fine() and self.priority is Priority.NORMAL else self.priority
        job = Job(services, request.setups(), request, priority)
        async for status in job.load_models():
            yield status

        queue = partial(job.queue, max(self.passes, request.passes()))
        steps = self._steps(services, job, request, pictures)
        is_example = pictures.keys() <= services.pictures.examples.keys()
        if self.is_cached and is_example:
            numbered = enumerate(steps)
            replies = self._cached(services, job, request, lambda number: queue().run(partial(_nth, numbered, number)))
        else:
            replies = queue().stream(steps)
        async for reply in replies:
            yield reply

    def _steps(
        self, services: Services, job: Job, request: PassRequest, pictures: dict[str, Image.Image]
    ) -> Generator[Reply, None, None]:
        """Yields the replies. It must not use a cache in a `finally`: the garbage collector closes an abandoned
        generator on any thread, and that thread may hold the cache's lock already.
        """
        may_evict = job.priority is not Priority.PREFETCH
        explanation, weigh_again = services.passes.explained(request, job.models, pictures, may_evict)
        for reply in islice(self.answer(explanation, request), self.most_replies):
            weigh_again()
            yield reply

    async def _cached(
        self, services: Services, job: Job, request: PassRequest, make: Callable[[int], Awaitable[Reply]]
    ) -> AsyncIterator[Reply]:
        """Yields each reply from the reply cache, which calls `make` with the number of one that it lacks."""
        # The key holds a digest of the request, because the cache weighs its replies and not its keys.
        digest = sha256(request.model_dump_json(exclude=set(Sender.model_fields)).encode()).digest()
        for number in islice(count(), self.most_replies):
            reply = await services.replies.get_or_await(
                (*job.models, self.answer, digest, number), partial(make, number)
            )
            yield reply
            if not reply.get("more"):
                return


def _nth(numbered: Iterator[tuple[int, Reply]], number: int) -> Reply:
    """Goes on from the last reply that this request computed, and skips those that came from the cache."""
    return next(reply for place, reply in numbered if place == number)
