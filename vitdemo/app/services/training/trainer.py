"""Takes each run from its downloads, through a training process of its own, to its end."""

import json
import shutil
import subprocess
import threading
import time
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from vitdemo.app.services import limits
from vitdemo.app.services.downloads import Downloads
from vitdemo.app.services.training.jobs import Plan
from vitdemo.app.services.training.run_store import ERROR, RunStore
from vitdemo.errors import InputError
from vitdemo.files.disk import atomic_write
from vitdemo.model.hardware import usable_cores
from vitdemo.training import worker

TICK = 0.1  # seconds between looks at what a run is waiting for
ENDED_EARLY = "Training ended early: it ran out of time or memory, or failed. Its last save is kept."
OUT_OF_TIME = f"Training reached this server’s time limit of {limits.TRAINING_MINUTES} minutes, and was stopped."


@dataclass
class Training:
    folder: Path
    job_file: Path  # in a folder with the visitor's pictures. Deleting it tells the worker to stop.
    state: dict[str, Any] = field(default_factory=dict)  # for the page: what it waits for, its classes, an error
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
        self._unsaved_errors: dict[Path, str] = {}  # those that the disk had no room for
        self._slots = threading.Semaphore(max(1, usable_cores() // limits.CORES_PER_TRAINING))
        self._lock = threading.Lock()

    def is_training(self, folder: Path) -> bool:
        return folder in self._under_way

    def state(self, folder: Path) -> dict[str, Any]:
        """What the run's own files do not say."""
        if training := self._under_way.get(folder):
            return {"training": True, "stopping": training.is_stopped, **training.state}
        return {"training": False} | ({"error": self._unsaved_errors[folder]} if folder in self._unsaved_errors else {})

    def start(self, visitor: str, plan: Plan, data: object, uploads: Path) -> Path:
        """`uploads` is the run's to delete, once this has returned."""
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
                self._store.settle(folder)
                raise
            self._under_way[folder] = training
        threading.Thread(target=self._oversee, args=(training, plan.downloads), daemon=True).start()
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
        """A run that is only downloading takes no slot."""
        if any(folder.parent == self._store.home(visitor) for folder in list(self._under_way)):
            raise InputError("This browser is training another run. Stop it, or wait.")
        if len(self._under_way) >= limits.RUNS_UNDER_WAY or not self._slots.acquire(blocking=False):
            raise InputError(
                f"The server is busy training another run, for {limits.TRAINING_MINUTES} minutes at most. Try again "
                "then."
            )
        self._slots.release()

    def _oversee(self, training: Training, downloads: list[str]) -> None:
        try:
            for name in downloads:
                self._wait_for_download(training, name)
            self._wait_for_a_slot(training)
            try:
                _run_worker(training)
            finally:
                self._slots.release()
        except (InputError, OSError) as error:
            training.state["error"] = str(error)
        finally:
            self._end(training)

    def _wait_for_download(self, training: Training, name: str) -> None:
        if download := self._downloads.start(name):
            while not wait([download.ended], TICK).done:
                _check_wanted(training)
                training.state = download.status() or {}
            download.ended.result()

    def _wait_for_a_slot(self, training: Training) -> None:
        _check_wanted(training)
        while not self._slots.acquire(timeout=TICK):
            _check_wanted(training)
            training.state = {"status": "Waiting for another run to end…"}
        training.state = {}

    def _end(self, training: Training) -> None:
        shutil.rmtree(training.job_file.parent, ignore_errors=True)
        if error := training.state.get("error"):
            try:
                atomic_write(training.folder / ERROR, error.encode(errors="backslashreplace"))
            except InputError:
                self._unsaved_errors[training.folder] = error
        self._store.settle(training.folder)
        del self._under_way[training.folder]
        training.ended.set()


def _check_wanted(training: Training) -> None:
    if training.is_stopped:
        raise InputError("It was stopped before training began.")


def _run_worker(training: Training) -> None:
    """Past its time it is told to stop and save, and a little later it is killed."""
    stop_at = time.monotonic() + 60 * limits.TRAINING_MINUTES + limits.TRAINING_GRACE
    is_out_of_time = False
    with worker.start(training.job_file) as process:
        reader = threading.Thread(target=_read_state, args=(process.stdout, training), daemon=True)
        reader.start()
        while process.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(TICK)
            if time.monotonic() > stop_at and not training.is_stopped:
                is_out_of_time = True
                training.stop()
            if training.is_deleted or time.monotonic() > stop_at + limits.TRAINING_GRACE:
                process.kill()
        reader.join(5)
    if is_out_of_time:
        training.state.setdefault("error", OUT_OF_TIME)
    if process.returncode:
        training.state.setdefault("error", ENDED_EARLY)


def _read_state(lines: IO[bytes], training: Training) -> None:
    for line in lines:
        with suppress(ValueError, TypeError):  # something that a library printed
            training.state = training.state | json.loads(line)
