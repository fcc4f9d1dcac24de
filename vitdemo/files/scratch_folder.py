"""A server's temporary folder for visitors' uploads. If the server is killed, the next one to start deletes it.

The server holds a lock on a file beside the folder, which the system releases however the server ends.
"""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from vitdemo.files.disk import writing_to

_PREFIX = "vitdemo-uploads-"


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    folder = parent.absolute() / f"{_PREFIX}{secrets.token_hex(8)}"
    with writing_to(parent):
        parent.mkdir(parents=True, exist_ok=True)
        sweep_abandoned(parent)
        lock = FileLock(_lock_file(folder), thread_local=False)
        lock.acquire()
        folder.mkdir(mode=0o700)
    try:
        yield folder
    finally:
        lock.release()
        _remove(folder)


def sweep_abandoned(parent: Path) -> None:
    for folder in parent.glob(f"{_PREFIX}{'[0-9a-f]' * 16}"):
        if is_abandoned(folder):
            _remove(folder)


def is_abandoned(folder: Path) -> bool:
    if not folder.exists():
        return True
    try:
        with FileLock(_lock_file(folder), timeout=0):
            return True
    except (Timeout, PermissionError):  # Its server is running, or belongs to another user.
        return False


def _lock_file(folder: Path) -> Path:
    return folder.with_suffix(".lock")


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        _lock_file(folder).unlink()
