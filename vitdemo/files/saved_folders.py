"""The one way to save a folder, used by runs, adapters and models.

Each kind of folder has a record: the JSON file that describes its other files. A save has three steps.

1. The new files are written to a hidden staging folder. It is inside the folder, which may be a mount point.
2. The new record is written there. This commits the save. Without its record, a staging folder counts for nothing.
3. The files are moved into place, and the record last.

If the process dies in step 3, `saved_path` still finds every new file, and the next save completes the move.
So a full disk or a kill leaves either the old save or the new one, whole. A reader never writes.
"""

import hashlib
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from filelock import FileLock

from vitdemo.errors import InputError
from vitdemo.files.disk import UNFINISHED, atomic_write, cache_folder, retry_on_permission_error, writing_to

STAGING = f".vitdemo{UNFINISHED}"
# This subfolder of the staging folder has an empty file for each name that the new save deletes.
_OBSOLETE = ".obsolete"
_MADE_BY_SYSTEMS = {"lost+found", "Thumbs.db", "desktop.ini", "System Volume Information", "$RECYCLE.BIN"}


@contextmanager
def saving(folder: Path, record: str, content: bytes, replaces: Collection[str] = ()) -> Iterator[Path]:
    """Yields an empty folder to write files into. They then move into `folder`, with `content` as the file `record`.

    `replaces` names the files and subfolders of the earlier save, which are replaced or deleted. Nothing else is.
    """
    staging = folder / STAGING
    with writing_to(folder), _locked(folder):
        is_new = not folder.exists()
        folder.mkdir(parents=True, exist_ok=True)
        try:
            _finish_save(folder, record)
            staging.mkdir()
            yield staging
            _prepare(folder, replaces)
            atomic_write(staging / record, content, shown_as=folder)
        except BaseException:
            with suppress(OSError):
                _finish_save(folder, record)
                if is_new:
                    folder.rmdir()
            raise
        _finish_save(folder, record)


def saved_path(folder: Path, record: str, name: str) -> Path:
    """Returns where the file or subfolder `name` of the latest committed save is."""
    staging = folder / STAGING
    return staging / name if (staging / record).is_file() and (staging / name).exists() else folder / name


@contextmanager
def settled(folder: Path, record: str) -> Iterator[None]:
    """Completes or discards a save that was interrupted, and holds back other saves while the block runs."""
    with _locked(folder):
        _finish_save(folder, record)
        yield


def check_writable(folder: Path) -> None:
    """Refuses a folder that cannot be saved in. Call it before the work whose result is to be saved."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"Cannot save in {folder}: {existing} is not a folder that you can write in.")


def check_empty(folder: Path) -> None:
    if visible_names(folder):
        raise InputError(f"{folder} already contains other files. Choose a new or empty folder.")


def visible_names(folder: Path) -> list[str]:
    """Returns the names in a folder, without hidden files and those that an operating system puts there."""
    return [path.name for path in folder.glob("[!.]*") if path.name not in _MADE_BY_SYSTEMS]


def _prepare(folder: Path, replaces: Collection[str]) -> None:
    """Checks that only the earlier save's files are in the way, and makes sure that the new ones are on the disk."""
    staging = folder / STAGING
    new = {path.name for path in staging.iterdir()}
    for name in sorted(new.difference(replaces)):
        if os.path.lexists(folder / name):
            raise InputError(
                f"Saving would replace {folder / name}, which vitdemo did not write, or not all of it. "
                "Move it, or choose another folder."
            )
    for path in staging.rglob("*"):
        if path.is_file():
            with path.open("rb+") as file:
                os.fsync(file.fileno())
    for name in set(replaces) - new:
        (staging / _OBSOLETE).mkdir(exist_ok=True)
        (staging / _OBSOLETE / name).touch()


def _finish_save(folder: Path, record: str) -> None:
    """Moves a committed save into place, and deletes the staging folder. It can be cut off anywhere and run again."""
    staging = folder / STAGING
    if (staging / record).is_file() and not staging.is_symlink():
        for marker in staging.glob(f"{_OBSOLETE}/*"):
            _remove(folder / marker.name)
        for path in sorted(staging.glob("[!.]*"), key=lambda path: path.name == record):
            if path.is_dir():
                _remove(folder / path.name)
            retry_on_permission_error(partial(path.replace, folder / path.name))
    _remove(staging)


def _remove(path: Path) -> None:
    is_folder = path.is_dir() and not path.is_symlink()
    with suppress(FileNotFoundError):
        retry_on_permission_error(partial(shutil.rmtree, path) if is_folder else path.unlink)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Lets only one save to a folder run at a time on this machine. The lock file is kept in the cache folder."""
    name = hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:3]  # This keeps the lock files to 4,096.
    with ExitStack() as held:
        with suppress(OSError, NotImplementedError):  # A read-only cache, or one without locks, must not stop a save.
            held.enter_context(FileLock(cache_folder() / "locks" / name))
        yield
