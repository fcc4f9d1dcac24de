"""Finds the pictures in a folder or a zip, and gives a reason for each file that it skips."""

import os
import unicodedata
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from vitdemo.errors import InputError
from vitdemo.files.archives import open_zip, path_parts, read_member
from vitdemo.pictures.formats import HEADER_BYTES, SUFFIXES, identify
from vitdemo.pictures.reading import PictureSource

ZIP_FILES = 200_000
ZIP_BYTES = 8 * 2**30  # the unpacked size of all files together
ZIP_FILE_BYTES = 200 * 2**20  # the unpacked size of one file
MAX_DEPTH = 16

_SYSTEM_FILES = (
    "__MACOSX", "Thumbs.db", "desktop.ini", "@eaDir", "$RECYCLE.BIN", "__pycache__",
    ".git", ".ipynb_checkpoints", ".thumbnails", ".Trashes", ".fseventsd", ".Spotlight-V100",
)  # fmt: skip
# Data sets come with so many text files that these are skipped by their names alone.
TABLE_SUFFIXES = (".csv", ".tsv")
_TEXT_SUFFIXES = {*TABLE_SUFFIXES, ".txt", ".json", ".xml", ".md", ".yaml"}
_EMPTY = "The folder is empty."
_HIDDEN = "The folder is hidden, since its name begins with a dot."

Parts = tuple[str, ...]
Read = Callable[..., bytes]  # It returns a whole file, or the given number of its first bytes.


class Picture(NamedTuple):
    parts: Parts  # the parts of its path, relative to the folder that was searched
    read: Callable[[], PictureSource]


class PassedOver(NamedTuple):
    parts: Parts
    reason: str
    read_table: Read | None = None  # A CSV file has this, since it may hold the labels.


def find_pictures(path: Path, most_zipped: int = ZIP_FILES) -> tuple[list[Picture], list[PassedOver]]:
    """Returns the pictures at any depth in a folder or a zip, and the skipped files, each sorted by name.

    A zip is read in place. It is refused if it has more than `most_zipped` files.
    """
    return _sort_and_separate(_in_folder(str(path), (), ()) if path.is_dir() else _in_zip(path, most_zipped))


def find_among(files: Iterable[tuple[Sequence[str], Read]]) -> tuple[list[Picture], list[PassedOver]]:
    """Does the same for a list of files, each given by the parts of its path. An empty last part marks a folder."""
    return _sort_and_separate(_in_list(files))


def _sort_and_separate(entries: Iterable[Picture | PassedOver]) -> tuple[list[Picture], list[PassedOver]]:
    found = sorted(entries, key=lambda entry: entry.parts)
    pictures = [entry for entry in found if isinstance(entry, Picture)]
    return pictures, [entry for entry in found if isinstance(entry, PassedOver)]


def _is_system_file(name: str, is_folder: bool) -> bool:
    """Recognises what operating systems and editors leave behind. Other hidden folders may be meant as classes."""
    return name in _SYSTEM_FILES or (name.startswith(".") and not is_folder)


def _normalise_accents(name: str) -> str:
    """Joins each accent with its letter, since macOS stores the two as separate characters."""
    return unicodedata.normalize("NFC", name)


def _check_depth(parts: Parts) -> None:
    if len(parts) > MAX_DEPTH:
        raise InputError(f"{'/'.join(parts[:3])}/… has folders more than {MAX_DEPTH} deep.")


def _classify(parts: Parts, read: Callable[[], PictureSource], read_bytes: Read) -> Picture | PassedOver:
    """Decides whether a file is a picture, by its extension if possible and otherwise by its first bytes."""
    suffix = os.path.splitext(parts[-1])[1].lower()  # noqa: PTH122  (Path is too slow for 50,000 files.)
    if suffix in SUFFIXES:
        return Picture(parts, read)
    if suffix in _TEXT_SUFFIXES:
        return PassedOver(parts, "This is text, not a picture.", read_bytes if suffix in TABLE_SUFFIXES else None)
    try:
        kind = identify(read_bytes(HEADER_BYTES))
    except InputError as error:
        return PassedOver(parts, str(error))
    return Picture(parts, read) if kind.is_picture else PassedOver(parts, kind.refusal)


def _in_folder(folder: str, parts: Parts, above: tuple[str, ...]) -> Iterator[Picture | PassedOver]:
    """Walks a folder. Links are followed, unless they lead back to one of the folders `above`."""
    _check_depth(parts)
    real = os.path.realpath(folder)
    if any(Path(outer).is_relative_to(real) for outer in above):
        yield PassedOver(parts, "The link leads back to a folder that it is in.")
        return
    try:
        entries = [entry for entry in os.scandir(folder) if not _is_system_file(entry.name, os.path.isdir(entry))]  # noqa: PTH112
    except OSError as error:
        yield PassedOver(parts or (folder,), f"The folder cannot be opened: {error.strerror}.")
        return
    if parts and not entries:
        yield PassedOver(parts, _EMPTY)
    for entry in entries:
        inner = (*parts, _normalise_accents(entry.name))
        if entry.name.startswith("."):
            yield PassedOver(inner, _HIDDEN)
        elif os.path.isfile(entry):  # noqa: PTH113
            yield _classify(inner, partial(str, entry.path), partial(start_of_file, entry.path))
        elif os.path.isdir(entry):  # noqa: PTH112
            yield from _in_folder(entry.path, inner, (*above, real))
        else:
            yield PassedOver(inner, "The link leads nowhere." if entry.is_symlink() else "It is not an ordinary file.")


def start_of_file(path: str, count: int) -> bytes:
    try:
        with Path(path).open("rb") as file:
            return file.read(count)
    except OSError as error:
        raise InputError(f"The file cannot be opened: {error.strerror}.") from error


def _in_zip(path: Path, most_files: int) -> Iterator[Picture | PassedOver]:
    archive = open_zip(path, most_files, ZIP_BYTES)
    return _in_list((path_parts(member), partial(_unpack, archive, member)) for member in archive.infolist())


def _in_list(files: Iterable[tuple[Sequence[str], Read]]) -> Iterator[Picture | PassedOver]:
    folders, filled, hidden = set[Parts](), set[Parts](), set[Parts]()
    for (*names, last), read in files:
        parts = tuple(_normalise_accents(name) for name in (*names, last) if name not in ("", ".", ".."))
        if (
            not parts
            or _is_system_file(last, is_folder=False)
            or any(_is_system_file(name, is_folder=True) for name in parts)
        ):
            continue
        _check_depth(parts)
        filled.update(parts[:length] for length in range(len(parts)))
        if dotted := [depth for depth, name in enumerate(parts, 1) if name.startswith(".")]:
            hidden.add(parts[: dotted[0]])
        elif last:
            yield _classify(parts, read, read)
        else:
            folders.add(parts)
    yield from (PassedOver(parts, _EMPTY) for parts in folders - filled)
    yield from (PassedOver(parts, _HIDDEN) for parts in hidden)


def _unpack(archive: zipfile.ZipFile, member: zipfile.ZipInfo, count: int | None = None) -> bytes:
    """Returns the whole member, or its first `count` bytes."""
    if count is None and member.file_size > ZIP_FILE_BYTES:
        raise InputError(f"It is larger than {ZIP_FILE_BYTES >> 20} MB.")
    return read_member(archive, member, count)
