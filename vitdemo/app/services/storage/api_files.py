"""Keeps the HTTP API's files on disk for a short time: the pictures that it gets, and the figures that it draws."""

import re
import secrets
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from vitdemo.app import limits
from vitdemo.app.gradio_internals import upload_folder
from vitdemo.app.protocol.refusals import Busy
from vitdemo.files.disk import atomic_write
from vitdemo.files.scratch_folder import scratch_folder, sweep_abandoned

SWEEP_SECONDS = 10


class ApiFiles:
    """Manages a folder inside Gradio's upload folder, which is the only place that Gradio takes files from.

    Visitors who send the same file share one copy, so a file is deleted by its age and not when a call ends.
    """

    def __init__(self) -> None:
        self._folder: Path | None = None  # It is made at first use, since Gradio's may belong to another user.
        self._written, self._reserved = 0, 0  # bytes
        self._adopted: set[Path] = set()  # uploads outside the folder
        self._lock, self._closed, self._cleanup = threading.Lock(), threading.Event(), ExitStack()
        sweep_abandoned(upload_folder())
        threading.Thread(target=self._keep_sweeping, daemon=True).start()

    @contextmanager
    def room_for(self, size: int) -> Iterator[Path]:
        """Reserves `size` bytes while a file is written, and gives the folder to write it into."""
        with self._lock:
            if self._written + self._reserved + size > limits.API_UPLOADS:
                raise Busy
            if self._folder is None:
                self._folder = self._cleanup.enter_context(scratch_folder(upload_folder()))
            self._reserved += size
        try:
            yield self._folder
        finally:
            with self._lock:
                self._reserved -= size
                self._written += size  # The next sweep replaces this estimate with the true size.

    def add_result(self, content: bytes, file_format: str) -> Path:
        """Saves a figure under a name that only its caller learns, and returns the path."""
        with self.room_for(len(content)) as folder:
            path = folder / f"result-{secrets.token_hex(16)}" / f"map.{file_format}"
            atomic_write(path, content)
        return path

    def adopt(self, upload: Path) -> None:
        """Has an upload deleted in time even if it lies outside the folder.

        That happens at the first call of a mounted app, which learns of its server only then.
        """
        if upload.parent.parent != self._folder:
            self._adopted.add(upload)

    def is_result(self, path: str) -> bool:
        file = Path(path)
        return file.parent.parent == self._folder and bool(re.fullmatch(r"result-\w+", file.parent.name))

    def sweep(self) -> None:
        """Deletes the old files. A file that Windows keeps locked is left for the next sweep."""
        for entry in [*self._adopted, *(self._folder.glob("*") if self._folder else [])]:
            with suppress(OSError):
                if entry.exists() and time.time() - entry.stat().st_mtime <= limits.API_UPLOAD_SECONDS:
                    continue
                if entry.is_dir():
                    shutil.rmtree(entry, ignore_errors=True)
                else:
                    entry.unlink(missing_ok=True)
                self._adopted.discard(entry)
        if self._folder:
            with suppress(OSError):
                self._written = sum(file.stat().st_size for file in self._folder.rglob("*"))

    def close(self) -> None:
        self._closed.set()
        self._cleanup.close()
        for upload in list(self._adopted):
            with suppress(OSError):
                upload.unlink()

    def _keep_sweeping(self) -> None:
        while not self._closed.wait(SWEEP_SECONDS):
            self.sweep()
