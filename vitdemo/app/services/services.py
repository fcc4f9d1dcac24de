"""`Services` creates and connects all that visitors share: the stores, the caches, the scheduler and the trainer."""

import os
import tempfile
import threading
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from PIL import Image

from vitdemo.app.services.caches.model_cache import ModelCache
from vitdemo.app.services.caches.pass_cache import PassCache
from vitdemo.app.services.caches.peak_cache import PeakCache
from vitdemo.app.services.caches.reply_cache import ReplyCache
from vitdemo.app.services.downloads import Downloads
from vitdemo.app.services.scheduling.scheduler import Scheduler
from vitdemo.app.services.served_models import ServedModels, ServedSource
from vitdemo.app.services.storage.api_files import ApiFiles
from vitdemo.app.services.storage.folder_store import FolderStore
from vitdemo.app.services.storage.picture_store import PictureStore
from vitdemo.app.services.storage.talk_files import Talk
from vitdemo.app.services.training.run_store import RUN_PREFIX, RunStore
from vitdemo.app.services.training.trainer import Trainer
from vitdemo.files.scratch_folder import scratch_folder
from vitdemo.model.hardware import choose_device
from vitdemo.model.loaded import Model


class Services:
    """Creating this starts the worker threads, and begins to load the default model and those of the talk."""

    def __init__(
        self, served_models: ServedModels, examples: dict[str, Path], device: str | None, talk: Talk | None
    ) -> None:
        self.served_models, self.talk = served_models, talk
        chosen_device, self._cleanup = choose_device(device), ExitStack()
        temporary = Path(os.environ.get("GRADIO_TEMP_DIR") or tempfile.gettempdir())
        self.scratch = self._cleanup.enter_context(scratch_folder(temporary))
        self.scheduler = self._cleanup.enter_context(closing(Scheduler(chosen_device)))
        self.api_files = self._cleanup.enter_context(closing(ApiFiles()))
        self.pictures, self.folders = PictureStore(examples), FolderStore(self.scratch)

        downloads = Downloads()
        self.runs = RunStore()
        self.trainer = Trainer(self.runs, downloads, self.scratch)
        threading.Thread(target=self.runs.sweep_after_start, daemon=True).start()

        self.passes, self.replies = PassCache(self.pictures), ReplyCache()
        self.peaks = PeakCache(self.pictures)
        self.models = ModelCache(chosen_device, downloads, self.scheduler, on_drop=self._forget_results_of)
        for name in dict.fromkeys([served_models.default, *(talk.models if talk else ())]):
            if name in served_models.by_name:
                self.models.preload(served_models[name].source)

    def close(self) -> None:
        """Stops the threads and deletes the scratch folder. A training process then saves and stops by itself."""
        self._cleanup.close()

    def model_source(self, name: str, visitor: str) -> ServedSource:
        """Returns what to load for a name that a visitor gave. It must be a served model, or a run of their own."""
        if name.startswith(RUN_PREFIX) and name not in self.served_models.by_name:
            return str(self.trainer.finished_run(visitor, name))
        return self.served_models[name].source

    async def picture(self, name: str) -> Image.Image:
        """Returns an upload or an example. An example that is not in memory is decoded first."""
        return self.pictures.cached(name) or await self.scheduler.decoding.run(partial(self.pictures.get, name))

    def forget_picture(self, name: str) -> None:
        """Drops a visitor's picture, and all that was computed from it."""
        if name not in self.pictures.examples:
            self.pictures.forget(name)
            self.passes.forget_results_of(name)
            self.peaks.forget_results_of(name)

    def _forget_results_of(self, model: Model) -> None:
        """Drops the results that refer to a model which has left its cache, because they would keep it in memory."""
        for results in (self.passes, self.replies, self.peaks, self.folders.reviews):
            results.forget_results_of(model)
