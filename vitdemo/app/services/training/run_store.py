"""Stores visitors' training runs on disk, and keeps track of who owns each and how much room it takes."""

import hashlib
import json
import os
import re
import secrets
import shutil
import threading
import time
from contextlib import suppress
from pathlib import Path

import platformdirs

from vitdemo.app import limits
from vitdemo.errors import InputError
from vitdemo.files.disk import atomic_write, retry_on_permission_error
from vitdemo.loading.saved_runs import tidy

RUN_PREFIX = "run-"
ABOUT, ERROR = ".about.json", ".error.txt"  # The server writes these files into a run's folder.
QUIET_SECONDS = 60  # A folder that has not changed for this long is not being saved to.


class RunStore:
    """A run's folder is <runs>/<digest of the browser's secret>/run-<time><random>."""

    def __init__(self) -> None:
        chosen = os.environ.get("VITDEMO_RUNS")
        self.folder = Path(chosen or platformdirs.user_data_path("vitdemo") / "runs").absolute()
        self.is_temporary = "SPACE_ID" in os.environ and not chosen  # A Space's disk is wiped at each restart.
        self._reserved: dict[Path, int] = {}  # the bytes that each unfinished run will need
        self._lock = threading.Lock()

    def runs(self, visitor: str) -> list[Path]:
        """Returns the folders of this visitor's runs, the oldest first."""
        return sorted(about.parent for about in self.home(visitor).glob(f"{RUN_PREFIX}*/{ABOUT}"))

    def use(self, visitor: str, name: str) -> Path:
        """Returns the folder of one of this visitor's runs, and marks it as recently used."""
        if not re.fullmatch(f"{RUN_PREFIX}[0-9a-f]{{1,40}}", name) or not (self.home(visitor) / name).is_dir():
            raise InputError("This browser has no such run.")
        folder = self.home(visitor) / name
        with suppress(OSError):  # The disk may be read-only.
            os.utime(folder / ABOUT)
        return folder

    def title(self, folder: Path) -> str:
        return json.loads((folder / ABOUT).read_bytes())["title"]

    def error(self, folder: Path) -> str | None:
        """Returns the error with which a run ended, if it had one."""
        return (folder / ERROR).read_text("utf-8") if (folder / ERROR).exists() else None

    def add(self, visitor: str, title: str, size: int) -> Path:
        """Makes the folder for a run of about `size` bytes, and reserves that room until `finish` is called."""
        folder = self.home(visitor) / f"{RUN_PREFIX}{time.time_ns() // 10**6:012x}{secrets.token_hex(4)}"
        with self._lock:
            self._make_room(visitor, size)
            try:
                atomic_write(folder / ABOUT, json.dumps({"title": title}).encode())
            except InputError:
                tidy(folder)
                raise
            self._reserved[folder] = size
        return folder

    def finish(self, folder: Path) -> None:
        """Releases the room that was reserved for a run, once nothing more will be written to it."""
        tidy(folder)
        del self._reserved[folder]

    def delete(self, folder: Path) -> None:
        with suppress(FileNotFoundError):
            retry_on_permission_error(lambda: shutil.rmtree(folder))

    def sweep_after_start(self) -> None:
        """Sweeps twice, since the first sweep must leave folders that another server may still be saving to."""
        self.sweep()
        time.sleep(QUIET_SECONDS + 1)
        self.sweep()

    def sweep(self) -> None:
        """Deletes the half-written files that a killed server left. Another server may share the folder."""
        for folder in self.folder.glob(f"*/{RUN_PREFIX}*"):
            with suppress(OSError):
                newest = max(path.stat().st_mtime for path in (folder, *folder.iterdir()))
                if time.time() - newest > QUIET_SECONDS and folder not in self._reserved:
                    tidy(folder)

    def home(self, visitor: str) -> Path:
        """Returns the folder that holds this visitor's runs."""
        if len(visitor) < 16:
            raise InputError("Runs belong to a browser, but this request does not say which browser sent it.")
        return self.folder / hashlib.sha256(visitor.encode(errors="replace")).hexdigest()[:32]

    def _make_room(self, visitor: str, size: int) -> None:
        """Refuses a run that does not fit. On a temporary disk, the least recently used runs are deleted for it."""
        sizes = {about.parent: self._size(about.parent) for about in self.folder.glob(f"*/{RUN_PREFIX}*/{ABOUT}")}
        own = [taken for folder, taken in sizes.items() if folder.parent == self.home(visitor)]
        if len(own) >= limits.RUNS_EACH:
            raise InputError(f"A browser may keep {limits.RUNS_EACH} runs. Download and delete one first.")
        share = limits.RUNS_DISK // limits.RUNS_SHARES
        if own and sum(own) + size > share:
            raise InputError(
                f"A browser may keep {share // limits.MB} MB of runs, or one run of any size. Yours take "
                f"{sum(own) // limits.MB} MB, and this one needs {size // limits.MB} MB. "
                "Download and delete some first."
            )
        removable = sorted(sizes.keys() - self._reserved.keys(), key=_last_used) if self.is_temporary else []
        excess = sum(sizes.values()) + size - limits.RUNS_DISK
        if excess > sum(sizes[folder] for folder in removable):
            raise InputError("The server has no room for more runs. Tell the person who runs it.")
        for folder in removable:
            if excess > 0:
                self.delete(folder)
                excess -= sizes[folder]

    def _size(self, folder: Path) -> int:
        taken = 0
        for file in folder.glob("*"):
            with suppress(FileNotFoundError):  # The run may be saving.
                taken += file.stat().st_size
        return max(taken, self._reserved.get(folder, 0))


def _last_used(folder: Path) -> float:
    with suppress(FileNotFoundError):  # Its owner may have just deleted it.
        return (folder / ABOUT).stat().st_mtime
    return 0
