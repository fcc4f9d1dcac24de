"""Visitors' runs on disk: where they are kept, whose they are, and how much room they get."""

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
from typing import Any

import platformdirs

from vitdemo.app.services import limits
from vitdemo.errors import InputError
from vitdemo.files.disk import atomic_write, retry_on_permission_error
from vitdemo.loading.saved_runs import tidy

RUN_PREFIX = "run-"
ABOUT, ERROR = ".about.json", ".error.txt"  # beside the run's own files
SETTLED = 60  # seconds without a write, after which no save is under way in a folder


class RunStore:
    """A run's folder is <runs>/<digest of the browser's secret>/run-<time><random>."""

    def __init__(self) -> None:
        chosen = os.environ.get("VITDEMO_RUNS")
        self.folder = Path(chosen or platformdirs.user_data_path("vitdemo") / "runs").absolute()
        self.is_temporary = "SPACE_ID" in os.environ and not chosen  # a Space's own disk is wiped at each restart
        self._promised: dict[Path, int] = {}  # the bytes that each unfinished run will need
        self._lock = threading.Lock()

    def runs(self, visitor: str) -> list[Path]:
        """Oldest first."""
        return sorted(about.parent for about in self.home(visitor).glob(f"{RUN_PREFIX}*/{ABOUT}"))

    def use(self, visitor: str, name: str) -> Path:
        """The folder of one of this visitor's runs, which now counts as recently used."""
        if not re.fullmatch(f"{RUN_PREFIX}[0-9a-f]{{1,40}}", name) or not (self.home(visitor) / name).is_dir():
            raise InputError("This browser has no such run.")
        folder = self.home(visitor) / name
        with suppress(OSError):  # a read-only disk
            os.utime(folder / ABOUT)
        return folder

    def about(self, folder: Path) -> dict[str, Any]:
        error = folder / ERROR
        return json.loads((folder / ABOUT).read_bytes()) | {
            "error": error.read_text("utf-8") if error.exists() else None
        }

    def add(self, visitor: str, title: str, size: int) -> Path:
        """A folder for a run of about `size` bytes. That room is kept for it until `settle`."""
        folder = self.home(visitor) / f"{RUN_PREFIX}{time.time_ns() // 10**6:012x}{secrets.token_hex(4)}"
        with self._lock:
            self._make_room(visitor, size)
            try:
                atomic_write(folder / ABOUT, json.dumps({"title": title}).encode())
            except InputError:
                tidy(folder)
                raise
            self._promised[folder] = size
        return folder

    def settle(self, folder: Path) -> None:
        """Nothing more will be written to this run."""
        tidy(folder)
        del self._promised[folder]

    def delete(self, folder: Path) -> None:
        with suppress(FileNotFoundError):
            retry_on_permission_error(lambda: shutil.rmtree(folder))

    def sweep_after_start(self) -> None:
        """The second time, for what was too fresh to judge the first."""
        self.sweep()
        time.sleep(SETTLED + 1)
        self.sweep()

    def sweep(self) -> None:
        """Delete the half-written files that a killed server left. Another server may share the folder."""
        for folder in self.folder.glob(f"*/{RUN_PREFIX}*"):
            with suppress(OSError):
                newest = max(path.stat().st_mtime for path in (folder, *folder.iterdir()))
                if time.time() - newest > SETTLED and folder not in self._promised:
                    tidy(folder)

    def home(self, visitor: str) -> Path:
        if len(visitor) < 16:
            raise InputError("Runs belong to a browser, and this request names none.")
        return self.folder / hashlib.sha256(visitor.encode(errors="replace")).hexdigest()[:32]

    def _make_room(self, visitor: str, size: int) -> None:
        sizes = {about.parent: self._size(about.parent) for about in self.folder.glob(f"*/{RUN_PREFIX}*/{ABOUT}")}
        own = [taken for folder, taken in sizes.items() if folder.parent == self.home(visitor)]
        if len(own) >= limits.RUNS_EACH:
            raise InputError(f"A browser may keep {limits.RUNS_EACH} runs. Download and delete one first.")
        share = limits.RUNS_DISK // limits.RUNS_SHARES
        if own and sum(own) + size > share:
            raise InputError(
                f"A browser may keep {share // limits.MB} MB of runs, or one run of any size. Yours take "
                f"{sum(own) // limits.MB} MB, and this one needs {size // limits.MB}. Download and delete some first."
            )
        removable = sorted(sizes.keys() - self._promised.keys(), key=_last_used) if self.is_temporary else []
        excess = sum(sizes.values()) + size - limits.RUNS_DISK
        if excess > sum(sizes[folder] for folder in removable):
            raise InputError("The server has no room for more runs. Tell its host.")
        for folder in removable:
            if excess > 0:
                self.delete(folder)
                excess -= sizes[folder]

    def _size(self, folder: Path) -> int:
        taken = 0
        for file in folder.glob("*"):
            with suppress(FileNotFoundError):  # the run may be saving
                taken += file.stat().st_size
        return max(taken, self._promised.get(folder, 0))


def _last_used(folder: Path) -> float:
    with suppress(FileNotFoundError):  # its owner has just deleted it
        return (folder / ABOUT).stat().st_mtime
    return 0
