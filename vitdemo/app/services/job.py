"""A `Job` loads the models that a request names and picks its work queue, for the page and for the HTTP API."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field

from vitdemo.app.protocol.refusals import Choice, errors_about
from vitdemo.app.protocol.replies import Status
from vitdemo.app.protocol.requests import ModelSetup, Sender
from vitdemo.app.services.scheduling.scheduler import Priority
from vitdemo.app.services.scheduling.work_queues import WorkQueue, in_background
from vitdemo.app.services.services import Services
from vitdemo.model.loaded import Model

SECONDS_BETWEEN_STATUSES = 0.25


@dataclass
class Job:
    services: Services
    setups: Mapping[Choice, ModelSetup]  # An error about a set-up names its key as the choice at fault.
    sender: Sender = field(default_factory=Sender)
    priority: Priority = Priority.NORMAL
    models: list[Model] = field(default_factory=list, init=False)  # in the order of `setups`

    async def load_models(self) -> AsyncIterator[Status]:
        """Fills `models`, and yields what to tell the visitor in the meantime. Nobody waits for a prefetch."""
        cache = self.services.models
        for choice, setup in self.setups.items():
            with errors_about(choice):
                source = self.services.model_source(setup.model, self.sender.visitor)
                loading = in_background(cache.get(source, self.priority))
                while not (await asyncio.wait([loading], timeout=SECONDS_BETWEEN_STATUSES))[0]:
                    if self.priority is not Priority.PREFETCH:
                        yield cache.status(source)
                self.models.append(loading.result())

    def queue(self, passes: int = 1) -> WorkQueue:
        """Returns the queue for work of so many forward passes through the most expensive of the loaded models."""
        setups = zip(self.models, self.setups.values(), strict=True)
        gigaflops = passes * max(_gigaflops(model, setup.patch_size) for model, setup in setups)
        return self.services.scheduler.queue_for(self.priority, gigaflops, self.sender.is_local)


def _gigaflops(model: Model, patch_size: int | None) -> float:
    """Returns the cost of one pass. A wrong patch size counts as the model's own here, and the pass refuses it."""
    size = patch_size if patch_size and patch_size in model.patch_sizes else model.patch_size
    return model.gigaflops(model.grid_at(size), size)
