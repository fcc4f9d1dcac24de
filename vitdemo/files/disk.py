"""Writes files atomically, so that a failure gives a clear message and leaves nothing half written."""

import os
import re
import secrets
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import platformdirs

from vitdemo.errors import DiskError

T = TypeVar("T")
UNFINISHED = ".unfinished"  # the ending of a file that is still being written
RETRY_SECONDS = 2


def cache_folder() -> Path:
    return Path(os.environ.get("VITDEMO_DATA") or platformdirs.user_cache_dir("vitdemo"))


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Reports the system's errors as a DiskError that names `path`."""
    try:
        yield
    except OSError as error:
        raise DiskError(f"Cannot write {path}: {error.strerror or error}.") from error


def atomic_write(path: Path, data: bytes, shown_as: Path | None = None) -> None:
    """Writes a file that replaces `path` only once it is complete. An error names `shown_as`, if that is given."""
    with writing_to(shown_as or path):
        target = path.resolve()
        if target.exists() and not target.is_file():
            raise DiskError(f"Cannot write {path}: it is not an ordinary file.")
        target.parent.mkdir(parents=True, exist_ok=True)
        unfinished = target.with_name(f".{secrets.token_hex(4)}{UNFINISHED}")
        try:
            with unfinished.open("xb") as file:
                with suppress(OSError):  # A private file stays private, if it exists and the disk has permissions.
                    shutil.copymode(target, unfinished)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            retry_on_permission_error(lambda: unfinished.replace(target))
        finally:
            with suppress(OSError):
                unfinished.unlink()


def is_unfinished(path: Path) -> bool:
    """Returns whether `atomic_write` left this file behind, because its process was killed."""
    return bool(re.fullmatch(rf"\.[0-9a-f]{{8}}\{UNFINISHED}", path.name))


def retry_on_permission_error(action: Callable[[], T]) -> T:
    """Retries `action` briefly. Windows refuses to replace or delete a file while it is being read, and the reverse."""
    deadline = time.monotonic() + RETRY_SECONDS
    while True:
        try:
            return action()
        except PermissionError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.02)
