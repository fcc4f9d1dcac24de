"""Zip files from anywhere: opened within limits, with the names that their makers meant."""

import io
import struct
import weakref
import zipfile
import zlib
from pathlib import Path

from vitdemo.errors import InputError

ENTRY_BYTES = 320  # the most that the list of files at a zip's end may take for each file that is allowed
_ENTRY_MARK = b"PK\x01\x02"  # begins each entry of that list
_UNICODE_PATH = 0x7075  # Info-ZIP's extra field, which has the name again in UTF-8
_HAS_PASSWORD, _IS_UTF8 = 0x1, 0x800
_WESTERN_LETTERS = set("áàäåæçéèêëíìîïñóòôöúùûüÄÅÆÇÉÑÖÜß")


class _TooManyFiles(Exception):
    pass


class _ListingTooLong(Exception):
    pass


class _CountingReader(io.FileIO):
    """`zipfile` parses the whole list of files before it can be asked how long that is. This counts it on the way."""

    most_files: int | None = None

    def read(self, size: int | None = -1, /) -> bytes:
        if self.most_files is None:
            return super().read(size)
        most_bytes = ENTRY_BYTES * self.most_files
        data = super().read(size if size is None or size <= most_bytes else most_bytes + 1)
        if data.count(_ENTRY_MARK) > self.most_files:
            raise _TooManyFiles
        if (size or 0) > most_bytes:
            raise _ListingTooLong
        return data


def open_zip(path: Path, most_files: int, most_bytes: int) -> zipfile.ZipFile:
    """`most_bytes` bounds what all its files unpack to. The file is closed when the archive is let go."""
    size = f"{most_bytes >> 30} GB" if most_bytes >= 2**30 else f"{most_bytes >> 20} MB"
    too_much = f"The zip may hold {most_files:,} files and {size} unpacked. This one has more."
    try:
        file = _CountingReader(path)
        file.most_files = most_files
        archive = zipfile.ZipFile(file)
    except _TooManyFiles:
        raise InputError(too_much) from None
    except _ListingTooLong:
        most = f"{ENTRY_BYTES * most_files / 2**20:.2g} MB"
        raise InputError(
            f"The zip’s list of files may take {most}. This one has more files, or longer names."
        ) from None
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError) as error:
        raise InputError(f"{path.name} is neither a folder nor a zip file that can be read.") from error
    file.most_files = None
    weakref.finalize(archive, file.close)
    if sum(member.file_size for member in archive.infolist()) > most_bytes:
        raise InputError(too_much)
    if any(member.flag_bits & _HAS_PASSWORD for member in archive.infolist()):
        raise InputError(f"{path.name} has a password. Save it without one.")
    return archive


def check_method(member: zipfile.ZipInfo) -> None:
    """Other methods than these two unpack without a bound, whatever size the zip states."""
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError("It is packed by an unusual method. Make an ordinary zip.")


def read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, count: int | None = None) -> bytes:
    """All of one file of the zip, or its first `count` bytes."""
    check_method(member)
    try:
        with archive.open(member) as file:
            return file.read(count or member.file_size + 1)
    except Exception as error:  # zlib and zipfile each fail in their own way
        raise InputError("Its part of the zip is damaged.") from error


def path_parts(member: zipfile.ZipInfo) -> list[str]:
    """The folders and the name of a member. A part in an unknown code page keeps its bytes, as lone surrogates."""
    name = member.orig_filename
    if not (member.flag_bits & _IS_UTF8 or name.isascii()):
        raw = name.encode("cp437")  # which is what zipfile took it for
        try:
            name = _unicode_path(member.extra, raw) or raw.decode()  # macOS writes UTF-8 and does not say so
        except UnicodeError:
            # In Japanese and Chinese code pages, half of a letter can look like a backslash.
            return [_from_code_page(part) for part in raw.split(b"/" if b"/" in raw else b"\\")]
    return name.replace("\\", "/").split("/")


def _unicode_path(extra: bytes, raw: bytes) -> str | None:
    while len(extra) >= 4:
        kind, size = struct.unpack("<HH", extra[:4])
        field, extra = extra[4 : 4 + size], extra[4 + size :]
        if kind == _UNICODE_PATH and field[1:5] == struct.pack("<I", zlib.crc32(raw)):
            return field[5:].decode()
    return None


def _from_code_page(raw: bytes) -> str:
    """Windows does not say which code page it used. The zip standard's is believed if it gives a Western word."""
    word = raw.decode("cp437")
    accented = [letter for letter in word if not letter.isascii()]
    is_mostly_plain = 2 * len(accented) < sum(map(str.isalpha, word))
    if set(accented) <= _WESTERN_LETTERS and is_mostly_plain:
        return word
    return raw.decode("ascii", errors="surrogateescape")
