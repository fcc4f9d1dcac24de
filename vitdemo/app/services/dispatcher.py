"""Takes a scene, finds its picture and models, and runs a question on it in the right work queue."""

import asyncio
import os
import tempfile
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from hashlib import sha256
from itertools import count, islice
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from vitdemo.app.protocol.refusals import Choice, errors_about
from vitdemo.app.protocol.requests import CompareSetup, Question, Reply, Scene
from vitdemo.app.services import limits
from vitdemo.app.services.caches.lru_cache import LRUCache
from vitdemo.app.services.caches.model_cache import ModelCache
from vitdemo.app.services.caches.reply_cache import SharedReplies
from vitdemo.app.services.downloads import Downloads
from vitdemo.app.services.scheduling.work_queues import Cores, FixedThreads, IdleQueue, LowPriorityQueue, WorkQueue
from vitdemo.app.services.served_models import ServedModels, ServedSource
from vitdemo.app.services.storage.api_files import ApiFiles
from vitdemo.app.services.storage.folder_store import FolderStore
from vitdemo.app.services.storage.picture_store import PictureStore
from vitdemo.app.services.storage.talk_files import Talk
from vitdemo.app.services.training.run_store import RUN_PREFIX, RunStore
from vitdemo.app.services.training.trainer import Trainer
from vitdemo.errors import InputError
from vitdemo.explaining.comparison import with_edits_of
from vitdemo.explaining.explain import explain
from vitdemo.explaining.explanation import Explanation, bytes_held
from vitdemo.files.scratch_folder import scratch_folder
from vitdemo.loading import hub
from vitdemo.loading.catalogue import CATALOGUE
from vitdemo.model.hardware import choose_device
from vitdemo.model.loaded import Model
from vitdemo.pictures.edits import Edits


class PassKey(NamedTuple):
    """What an explanation was made from. The "other" ones are those of a set-up beside the first."""

    picture: str
    model: Model
    patch_size: int | None
    adapted: bool
    edits: Edits = Edits()
    other_model: Model | None = None
    other_patch_size: int | None = None
    phrases: tuple[str, ...] | None = None

    def has_same_start_as(self, other: "PassKey") -> bool:
        return (self.picture, self.model, self.patch_size) == (other.picture, other.model, other.patch_size)


class Dispatcher:
    def __init__(
        self, served_models: ServedModels, examples: dict[str, Path], device: str | None, talk: Talk | None
    ) -> None:
        self.talk = talk
        chosen, self._cleanup = choose_device(device), ExitStack()
        temporary = Path(os.environ.get("GRADIO_TEMP_DIR") or tempfile.gettempdir())
        self.scratch = self._cleanup.enter_context(scratch_folder(temporary))
        self.served_models, self.pictures, self.api_files = served_models, PictureStore(examples), ApiFiles()
        self.runs, self._downloads = RunStore(), Downloads()
        self.folders = FolderStore(self.scratch)
        self.trainer = Trainer(self.runs, self._downloads, self.scratch)

        cores, decoders = Cores(chosen), ThreadPoolExecutor(limits.DECODERS)
        self._has_few_cores = cores.count <= 2
        self.light = WorkQueue(limits.QUICK_WAITING, FixedThreads(cores, cores.one_core))
        self.quick = WorkQueue(limits.QUICK_WAITING, cores)
        self._timed = WorkQueue(limits.QUICK_WAITING, FixedThreads(cores, cores.all_cores))
        self.slow = WorkQueue(limits.SLOW_WAITING, FixedThreads(cores, cores.all_cores))
        self.reviewing = WorkQueue(limits.REVIEWS_WAITING, FixedThreads(cores, cores.all_cores))
        self.fine = LowPriorityQueue(limits.FINE_WAITING, cores, limits.FINE_PATIENCE)
        self._prefetching = IdleQueue(cores)
        self.decoding = WorkQueue(limits.DECODES_WAITING, decoders)
        self._loading = WorkQueue(limits.LOADS_WAITING, cores.loader)
        for threads in (cores, decoders):
            self._cleanup.callback(threads.shutdown, wait=False, cancel_futures=True)
        self._cleanup.callback(self.api_files.close)

        self._passes = LRUCache[Explanation](limits.TRACES, bytes_held)
        self._shared = SharedReplies()
        # An explanation holds its model, and would keep one in memory after the cache has let it go.
        self.models = ModelCache(chosen, on_drop=self._forget_passes_of)
        for name in dict.fromkeys([served_models.default, *(talk.models if talk else ())]):
            if name in served_models.by_name:
                self._preload(served_models[name].source)
        threading.Thread(target=self.runs.sweep_after_start, daemon=True).start()

    def close(self) -> None:
        """A training process sees that the scratch folder has gone, saves and stops."""
        self._cleanup.close()

    async def answer(self, question: Question, scene: Scene, is_local: bool) -> AsyncIterator[Reply]:
        """Any number of {"status": ...} while the models load, then the question's replies.

        `is_local` says that the visitor's browser runs on this machine.
        """
        pictures: dict[str, Image.Image] = {}
        wanted: dict[Choice, str | None] = {"picture": scene.picture, "second": scene.second}
        for choice, name in wanted.items():
            if name is not None:
                with errors_about(choice):
                    cached = self.pictures.cached(name)
                    pictures[name] = cached or await self.decoding.run(partial(self.pictures.get, name))
        setups: dict[Choice, Scene | CompareSetup] = {"model": scene}
        if scene.beside:
            setups["beside"] = scene.beside
        passes = max(question.passes, scene.view.declaration.passes, len(scene.phrases or ()) // 8)
        models: dict[Choice, tuple[ServedSource, Model]] = {}
        queues = {self._timed if question.is_timed else self.light}
        for choice, setup in setups.items():
            with errors_about(choice):
                source = self.source(setup.model, scene.visitor)
                if scene.guess:
                    await self._load_ahead(source)
                loading = asyncio.ensure_future(self.model(source))
                async for status in self.statuses(source, loading):
                    yield status
                models[choice] = source, loading.result()
            queues.add(self.queue_for(loading.result(), setup.patch_size, passes, is_local))
        slowest = next(queue for queue in (self.slow, self._timed, self.quick, self.light) if queue in queues)
        queue = self.fine if scene.view.fine and not question.is_timed else slowest
        steps = partial(self._steps, question, models, pictures, scene)
        is_plain_example = pictures.keys() <= self.pictures.examples.keys() and scene.edits == Edits()
        is_shared = question.is_shared and is_plain_example and not scene.beside
        if not (scene.guess or is_shared):
            async for reply in queue.stream(steps()):
                yield reply
            return

        def make(number: int) -> Awaitable[Reply]:
            if scene.guess:
                if queue in (self.slow, self.fine) or not question.is_shared:
                    raise InputError("This costs too much to be computed ahead.")
                self._prefetching.check_is_idle()
            return (self._prefetching if scene.guess else queue).run(partial(_reply_number, number, steps()))

        # A digest, since the cache counts the bytes of its replies and not those of its keys.
        key = models["model"][1], sha256(scene.model_dump_json(exclude={"visitor", "guess"}).encode()).digest()
        for number in count():
            reply = await (self._shared.get((*key, number), partial(make, number)) if is_shared else make(number))
            yield reply
            if scene.guess or not reply.get("more"):
                return

    async def _load_ahead(self, source: ServedSource) -> None:
        """A guess never starts a download, nor pushes another model out of memory."""
        if self.models.cached(source):
            return
        entry = CATALOGUE.get(source) if isinstance(source, str) else None
        fits = entry and self.models.has_room_to_spare(1e6 * (entry.parameters + entry.text_parameters))
        if not (entry and fits and hub.cached(entry.repository)):
            raise InputError("This model is not loaded ahead.")
        self._prefetching.check_is_idle()
        await self._prefetching.run(partial(self.models.load, source))

    async def statuses(self, source: ServedSource, loading: asyncio.Future[Model]) -> AsyncIterator[Reply]:
        """What to tell a visitor until a model is there."""
        loading.add_done_callback(asyncio.Future.exception)  # or asyncio logs a failure that nobody waited for
        while not (await asyncio.wait([loading], timeout=0.25))[0]:
            yield self._downloads.status(source) or {"status": "Loading the model…"}

    def source(self, name: str, visitor: str) -> ServedSource:
        """What to load for a name that a visitor gave: one that is on offer, or a run of their own."""
        if name.startswith(RUN_PREFIX) and name not in self.served_models.by_name:
            return str(self.finished_run(visitor, name))
        return self.served_models[name].source

    def finished_run(self, visitor: str, name: str) -> Path:
        if self.trainer.is_training(folder := self.runs.use(visitor, name)):
            raise InputError("This run is still training. Stop it, or wait, to use it.")
        return folder

    async def model(self, source: ServedSource) -> Model:
        if model := self.models.cached(source):
            return model
        if download := self._downloads.start(source):
            await asyncio.wrap_future(download.ended)
        return await self._loading.run(partial(self.models.load, source))

    def queue_for(self, model: Model, patch_size: int | None, passes: int = 1, is_local: bool = False) -> WorkQueue:
        size = patch_size if patch_size and patch_size in model.patch_sizes else model.patch_size
        work = passes * model.gigaflops(model.grid_at(size), size)
        shares_cores_with_browser = is_local and self._has_few_cores
        if work <= (limits.LIGHT_GIGAFLOPS_BESIDE_A_BROWSER if shares_cores_with_browser else limits.LIGHT_GIGAFLOPS):
            return self.light
        return self.quick if work <= limits.QUICK_GIGAFLOPS else self.slow

    def forget(self, name: str) -> None:
        """Drop a visitor's picture, and all that was computed from it."""
        if name not in self.pictures.examples:
            self.pictures.forget(name)
            self._passes.forget(lambda key: key.picture == name)

    def _forget_passes_of(self, model: Model) -> None:
        self._passes.forget(lambda key: model in (key.model, key.other_model))
        self._shared.forget(lambda key: key[0] is model)
        self.folders.forget_reviews_by(model)

    def _preload(self, source: ServedSource) -> None:
        def load(downloaded: Future[None] | None = None) -> None:
            if not (downloaded and downloaded.exception()):
                self._loading.start(partial(self.models.load, source))

        if download := self._downloads.start(source):
            download.ended.add_done_callback(load)
        else:
            load()

    def _steps(
        self,
        question: Question,
        models: dict[Choice, tuple[ServedSource, Model]],
        pictures: dict[str, Image.Image],
        scene: Scene,
    ) -> Generator[Reply, None, None]:
        """Find or make the scene's explanation, and answer the question. This runs on a worker thread."""

        def remembered(key: PassKey, make: Callable[[], Explanation]) -> Explanation:
            explanation = self._passes.get(key) or make()
            # It would keep in memory a model or a picture that was dropped during the pass.
            has_models = all(self.models.cached(source) is model for source, model in models.values())
            is_in_the_way = scene.guess and self._passes.weight + bytes_held(explanation) > limits.TRACES
            is_kept = has_models and self.pictures.cached(key.picture) and not is_in_the_way
            return self._passes.put(key, explanation) if is_kept else explanation

        def untouched(key: PassKey) -> Explanation:
            return remembered(
                key, lambda: explain(key.model, pictures[key.picture], key.patch_size, adapted=key.adapted)
            )

        key = PassKey(scene.picture, models["model"][1], scene.patch_size, scene.adapted)
        explanation = untouched(key)
        second = None if scene.second is None else untouched(key._replace(picture=scene.second))
        if scene.edits != Edits():
            key = key._replace(edits=scene.edits)
            # A stroke makes many edits. Only the last is wanted again, and the next can reuse its memory.
            self._passes.forget(lambda old: old.has_same_start_as(key) and old.edits not in (Edits(), scene.edits))
            with errors_about("patch"):
                explanation = remembered(key, partial(explanation.edited, scene.edits))
        if scene.beside:
            other, size = models["beside"][1], scene.beside.patch_size
            alone = untouched(PassKey(scene.picture, other, size, scene.adapted))
            key = key._replace(other_model=other, other_patch_size=size)
            explanation = remembered(key, partial(with_edits_of, explanation, alone))
        if scene.phrases and explanation.model.text:
            key = key._replace(phrases=scene.phrases)
            explanation = remembered(key, partial(explanation.with_classes, scene.phrases))
        try:
            yield from question.answer(scene.view.with_second_picture(explanation, second, scene.colours_before), scene)
        finally:
            if self._passes.get(key):
                self._passes.put(key, explanation)  # weighed again: the question may have added its anatomy


def _reply_number(number: int, steps: Generator[Reply, None, None]) -> Reply:
    with closing(steps):
        return next(islice(steps, number, None))
