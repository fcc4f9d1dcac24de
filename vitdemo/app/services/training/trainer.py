"""Supervises training runs: it downloads what each needs, waits for free cores, and starts a process for it."""

import json
import shutil
import subprocess
import threading
import time
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NotRequired

from typing_extensions import TypedDict

from vitdemo.app import limits
from vitdemo.app.services.downloads import Downloads
from vitdemo.app.services.training.run_requests import Plan
from vitdemo.app.services.training.run_store import ERROR, RunStore
from vitdemo.errors import InputError
from vitdemo.files.disk import atomic_write
from vitdemo.loading.saved_runs import ClassCount
from vitdemo.model.hardware import usable_cores
from vitdemo.training import worker

POLL_SECONDS = 0.1
ENDED_EARLY = "Training ended early, because it ran out of time or memory, or failed. Its last save is kept."
OUT_OF_TIME = f"Training reached this server’s time limit of {limits.TRAINING_MINUTES} minutes, and was stopped."


class RunProgress(TypedDict, total=False):
    """What a run in progress reports: what it is waiting for, the pictures of each class, or an error."""

    status: str
    fraction: float
    counts: list[ClassCount]
    error: str | None


class RunState(RunProgress):
    training: bool
    stopping: NotRequired[bool]


@dataclass
class Training:
    """A run that has been accepted and has not ended."""

    folder: Path
    job_file: Path  # It lies beside the visitor's pictures. Deleting it tells the worker process to stop.
    progress: RunProgress = field(default_factory=RunProgress)
    is_deleted: bool = False
    ended: threading.Event = field(default_factory=threading.Event)

    def stop(self) -> None:
        self.job_file.unlink(missing_ok=True)

    @property
    def is_stopped(self) -> bool:
        return not self.job_file.exists()


class Trainer:
    def __init__(self, store: RunStore, downloads: Downloads, scratch: Path) -> None:
        self._store, self._downloads, self._scratch = store, downloads, scratch
        self._under_way: dict[Path, Training] = {}
        self._unsaved_errors: dict[Path, str] = {}  # The disk had no room for these.
        self._slots = threading.Semaphore(max(1, usable_cores() // limits.CORES_PER_TRAINING))
        self._lock = threading.Lock()

    def finished_run(self, visitor: str, name: str) -> Path:
        """Returns the folder of one of this visitor's runs, and refuses a run that is still training."""
        if (folder := self._store.use(visitor, name)) in self._under_way:
            raise InputError("This run is still training. To use it, stop it or wait until it ends.")
        return folder

    def state(self, folder: Path) -> RunState:
        """Returns whether a run is training, and its progress or its error."""
        if training := self._under_way.get(folder):
            return {"training": True, "stopping": training.is_stopped, "error": None, **training.progress}
        return {"training": False, "error": self._unsaved_errors.get(folder) or self._store.error(folder)}

    def start(self, visitor: str, plan: Plan, data: object, uploads: Path) -> Path:
        """Starts a run and returns its folder. From then on the run owns the folder `uploads`, and deletes it."""
        with self._lock:
            self.check_free(visitor)
            folder = self._store.add(visitor, plan.options["title"], plan.size)
            training = Training(folder, uploads / "job.json")
            options = {**plan.options, "data": data, "out": str(folder)}
            try:
                job = {"call": plan.call, "options": options, "scratch": str(self._scratch)}
                atomic_write(training.job_file, json.dumps(job).encode())
            except InputError:
                self._store.delete(folder)
                self._store.finish(folder)
                raise
            self._under_way[folder] = training
        threading.Thread(target=self._supervise, args=(training, plan.downloads), daemon=True).start()
        return folder

    def stop(self, folder: Path) -> None:
        if training := self._under_way.get(folder):
            training.stop()

    def delete(self, folder: Path) -> None:
        if training := self._under_way.get(folder):
            training.is_deleted = True
            training.stop()
            training.ended.wait()
        self._unsaved_errors.pop(folder, None)
        self._store.delete(folder)

    def check_free(self, visitor: str) -> None:
        """Refuses a new run if this visitor has one, or if no slot is free. A run that is downloading takes no slot."""
        if any(folder.parent == self._store.home(visitor) for folder in list(self._under_way)):
            raise InputError("This browser is training another run. Stop that run, or wait until it ends.")
        if len(self._under_way) >= limits.RUNS_UNDER_WAY or not self._slots.acquire(blocking=False):
            raise InputError(
                f"The server is busy training another run, for {limits.TRAINING_MINUTES} minutes at most. Try again "
                "then."
            )
        self._slots.release()

    def _supervise(self, training: Training, downloads: list[str]) -> None:
        try:
            for name in downloads:
                self._wait_for_download(training, name)
            self._wait_for_a_slot(training)
            try:
                _run_worker(training)
            finally:
                self._slots.release()
        except (InputError, OSError) as error:
            training.progress["error"] = str(error)
        finally:
            self._end(training)

    def _wait_for_download(self, training: Training, name: str) -> None:
        if download := self._downloads.start(name):
            while not wait([download.ended], POLL_SECONDS).done:
                _check_not_stopped(training)
                status = download.status()
                training.progress = RunProgress(**status) if status else {}
            download.ended.result()

    def _wait_for_a_slot(self, training: Training) -> None:
        _check_not_stopped(training)
        while not self._slots.acquire(timeout=POLL_SECONDS):
            _check_not_stopped(training)
            training.progress = {"status": "Waiting for another run to end…"}
        training.progress = {}

    def _end(self, training: Training) -> None:
        shutil.rmtree(training.job_file.parent, ignore_errors=True)
        if error := training.progress.get("error"):
            try:
                atomic_write(training.folder / ERROR, error.encode(errors="backslashreplace"))
            except InputError:
                self._unsaved_errors[training.folder] = error
        self._store.finish(training.folder)
        del self._under_way[training.folder]
        training.ended.set()


def _check_not_stopped(training: Training) -> None:
    if training.is_stopped:
        raise InputError("The run was stopped before training began.")


def _run_worker(training: Training) -> None:
    """Runs the worker process. At the time limit it is told to save and stop, and a little later it is killed."""
    stop_at = time.monotonic() + 60 * limits.TRAINING_MINUTES + limits.TRAINING_GRACE
    is_out_of_time = False
    with worker.start(training.job_file) as process:
        reader = threading.Thread(target=_read_progress, args=(process.stdout, training), daemon=True)
        reader.start()
        while process.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(POLL_SECONDS)
            if time.monotonic() > stop_at and not training.is_stopped:
                is_out_of_time = True
                training.stop()
            if training.is_deleted or time.monotonic() > stop_at + limits.TRAINING_GRACE:
                process.kill()
        reader.join(5)
    if is_out_of_time:
        training.progress.setdefault("error", OUT_OF_TIME)
    if process.returncode:
        training.progress.setdefault("error", ENDED_EARLY)


def _read_progress(lines: IO[bytes], training: Training) -> None:
    for line in lines:
        with suppress(ValueError, TypeError):  # A library may have printed a line that is not ours.
            training.progress = training.progress | json.loads(line)
