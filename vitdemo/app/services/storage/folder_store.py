"""Keeps each labelled folder that a visitor uploads as one file on disk, under an unguessable name."""

import asyncio
import secrets
import shutil
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Annotated

from pydantic import FailFast, NonNegativeInt, RootModel

from vitdemo.app import limits
from vitdemo.app.protocol.parsing import parse
from vitdemo.app.protocol.refusals import UploadExpired
from vitdemo.data.folders import sort_into_splits
from vitdemo.data.labelled_pictures import LabelledPicture, Splits
from vitdemo.errors import InputError
from vitdemo.model.loaded import Model
from vitdemo.pictures.folder_search import Read, find_among, find_pictures
from vitdemo.review.result import Review
from vitdemo.review.shortcuts import MeanMap, Shortcut

_Listing = RootModel[Annotated[list[tuple[str, NonNegativeInt]], FailFast()]]  # each file's path and size
_LONGEST_LISTING = 4 * limits.MB


@dataclass
class UploadedFolder:
    """An upload, the pictures in it, and the results of its latest review."""

    file: Path
    size: int
    splits: Splits = field(default_factory=Splits)
    by_name: dict[str, LabelledPicture] = field(default_factory=dict)
    expiry: asyncio.TimerHandle | None = None
    # The key says what the review is of: the model, and whether the pictures are its training pictures.
    review_key: tuple[Model, bool] | None = None
    review: Review | None = None
    means: dict[int, MeanMap] = field(default_factory=dict)
    shortcuts: dict[int, Shortcut] = field(default_factory=dict)

    def keep(self, key: tuple[Model, bool] | None, review: Review | None) -> None:
        """Replaces the review, and drops the results that were computed from the previous one."""
        self.review_key, self.review, self.means, self.shortcuts = key, review, {}, {}


class FolderStore:
    """Only the event loop may call these methods, except for `forget_model`, which any thread may call."""

    def __init__(self, scratch: Path) -> None:
        self._scratch, self._by_name = scratch, dict[str, UploadedFolder]()

    async def receive(self, body: AsyncIterator[bytes], size: int, is_zip: bool) -> str:
        """Stores an upload and returns its name.

        The body is a zip, or else a line of JSON that lists the files, followed by the bytes of each.
        """
        taken = sum(folder.size for folder in self._by_name.values())
        if len(self._by_name) >= limits.FOLDERS or taken + size > limits.FOLDERS_DISK:
            raise InputError("The server has no room for another folder now. Try later, or use the command line.")
        name = secrets.token_urlsafe(18)
        folder = self._by_name[name] = UploadedFolder(self._scratch / f"folder-{name}" / "The zip", size)
        try:
            folder.file.parent.mkdir()
            with folder.file.open("wb") as file:
                async for part in body:
                    file.write(part)
            folder.splits = splits = await asyncio.to_thread(_read_splits, folder.file, is_zip)
        except BaseException:
            self.delete(name)
            raise
        folder.by_name = {example.name: example for example in (*splits.train, *splits.val, *splits.test)}
        self.use(name)
        return name

    def use(self, name: str) -> UploadedFolder:
        """Returns a folder, and postpones its deletion."""
        if not (folder := self._by_name.get(name)):
            raise UploadExpired
        if folder.expiry:
            folder.expiry.cancel()
        folder.expiry = asyncio.get_running_loop().call_later(limits.FOLDER_SECONDS, self.delete, name)
        return folder

    def delete(self, name: str) -> None:
        if folder := self._by_name.pop(name, None):
            folder.keep(None, None)
            folder.splits, folder.by_name = Splits(), {}  # This lets go of a zip, which closes it.
            shutil.rmtree(folder.file.parent, ignore_errors=True)

    def forget_model(self, model: Model) -> None:
        """Drops the reviews that were made with this model."""
        for folder in list(self._by_name.values()):
            if folder.review_key and folder.review_key[0] is model:
                folder.keep(None, None)


def _read_splits(file: Path, is_zip: bool) -> Splits:
    pictures, passed_over = find_pictures(file, limits.FOLDER_FILES) if is_zip else find_among(_listed_files(file))
    if len(pictures) > limits.FOLDER_PICTURES:
        raise InputError(
            f"The server reviews up to {limits.FOLDER_PICTURES:,} pictures. For more, use the command line."
        )
    return sort_into_splits(pictures, passed_over, "The zip" if is_zip else "The folder", to_train=False)


def _listed_files(file: Path) -> list[tuple[list[str], Read]]:
    with file.open("rb") as opened:
        line = opened.readline(_LONGEST_LISTING)
    if len(line) == _LONGEST_LISTING or line.count(b'["') > limits.FOLDER_FILES:
        raise InputError(
            f"The server takes a folder of up to {limits.FOLDER_FILES:,} files, whose paths take up to "
            f"{_LONGEST_LISTING // limits.MB} MB. For more, use the command line."
        )
    listing = parse(_Listing, line, most_values=1 + 3 * limits.FOLDER_FILES).root
    *starts, end = accumulate((size for _, size in listing), initial=len(line))
    if end != file.stat().st_size:
        raise InputError("The folder did not arrive whole. A file may have changed on the way: drop it again.")
    files = zip(listing, starts, strict=True)
    return [(path.split("/"), partial(_read_part, file, start, size)) for (path, size), start in files]


def _read_part(file: Path, start: int, size: int, count: int | None = None) -> bytes:
    if size > limits.PICTURE_FILE:
        raise InputError(f"It is larger than {limits.PICTURE_FILE // limits.MB} MB.")
    try:
        with file.open("rb") as opened:
            opened.seek(start)
            return opened.read(min(size, count or size))
    except FileNotFoundError:
        raise UploadExpired from None
