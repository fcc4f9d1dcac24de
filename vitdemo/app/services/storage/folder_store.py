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
from vitdemo.app.services.storage.kept_reviews import KeptReview, KeptReviews, ReviewKey
from vitdemo.data.folders import read_files, sort_into_splits
from vitdemo.data.labelled_pictures import Splits
from vitdemo.data.table_options import TableOptions
from vitdemo.errors import InputError
from vitdemo.pictures.folder_search import PassedOver, Picture, Read, find_among, find_pictures


class _Listing(RootModel[list[tuple[str, int]]]):
    root: Annotated[list[tuple[str, NonNegativeInt]], FailFast()]  # each file's path and size


_LONGEST_LISTING = 4 * limits.MB


@dataclass
class UploadedFolder:
    """An upload, and the pictures in it."""

    file: Path
    size: int
    title: str
    by_name: dict[str, Picture] = field(default_factory=dict)
    passed_over: list[PassedOver] = field(default_factory=list)
    expiry: asyncio.TimerHandle | None = None

    def splits(self, options: TableOptions) -> Splits:
        """Reads the labels. That waits for a review, since a table's reading depends on the model and the visitor."""
        return read_files(list(self.by_name.values()), self.passed_over, self.title, False, options)


class FolderStore:
    """Only the event loop may call these methods, except for `keep`, which any thread may call."""

    def __init__(self, scratch: Path) -> None:
        self._scratch, self._by_name = scratch, dict[str, UploadedFolder]()
        self.reviews = KeptReviews()

    async def receive(self, body: AsyncIterator[bytes], size: int, is_zip: bool) -> str:
        """Stores an upload and returns its name.

        The body is a zip, or else a line of JSON that lists the files, followed by the bytes of each.
        """
        taken = sum(folder.size for folder in self._by_name.values())
        if len(self._by_name) >= limits.FOLDERS or taken + size > limits.FOLDERS_DISK:
            raise InputError("The server has no room for another folder now. Try later, or use the command line.")
        name = secrets.token_urlsafe(18)
        title = "The zip" if is_zip else "The folder"
        folder = self._by_name[name] = UploadedFolder(self._scratch / f"folder-{name}" / "The zip", size, title)
        try:
            folder.file.parent.mkdir()
            with folder.file.open("wb") as file:
                async for part in body:
                    file.write(part)
            pictures, folder.passed_over = await asyncio.to_thread(_find_pictures, folder.file, is_zip)
            if not any(file.read_table for file in folder.passed_over):  # Such a folder can be refused at once.
                await asyncio.to_thread(sort_into_splits, pictures, folder.passed_over, title, to_train=False)
        except BaseException:
            self.delete(name)
            raise
        folder.by_name = {"/".join(picture.parts): picture for picture in pictures}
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
            self.reviews.forget_results_of(name)
            folder.passed_over, folder.by_name = [], {}  # This lets go of a zip, which closes it.
            shutil.rmtree(folder.file.parent, ignore_errors=True)

    def keep(self, key: ReviewKey, kept: KeptReview) -> None:
        """Keeps a review, unless one of its folders was deleted while it was made."""
        self.reviews.put(key, kept)
        for name in filter(None, (key.folder, key.training)):
            if name not in self._by_name:
                self.reviews.forget_results_of(name)


def _find_pictures(file: Path, is_zip: bool) -> tuple[list[Picture], list[PassedOver]]:
    pictures, passed_over = find_pictures(file, limits.FOLDER_FILES) if is_zip else find_among(listed_files(file))
    if len(pictures) > limits.FOLDER_PICTURES:
        raise InputError(
            f"The server reviews up to {limits.FOLDER_PICTURES:,} pictures. For more, use the command line."
        )
    return pictures, passed_over


def listed_files(file: Path) -> list[tuple[list[str], Read]]:
    """Returns the files of a folder that was sent as a line of JSON that lists them, followed by their bytes."""
    with file.open("rb") as opened:
        line = opened.readline(_LONGEST_LISTING)
    if len(line) == _LONGEST_LISTING or line.count(b'["') > limits.FOLDER_FILES:
        raise InputError(
            f"The server accepts a folder of up to {limits.FOLDER_FILES:,} files, whose paths take up to "
            f"{_LONGEST_LISTING // limits.MB} MB. For more, use the command line."
        )
    listing = parse(_Listing, line, most_values=1 + 3 * limits.FOLDER_FILES).root
    *starts, end = accumulate((size for _, size in listing), initial=len(line))
    if end != file.stat().st_size:
        raise InputError("The folder did not arrive whole, perhaps because a file changed. Drop it again.")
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
