"""Opens untrusted zip files within size limits, and decodes the names of their members."""

import io
import struct
import weakref
import zipfile
import zlib
from pathlib import Path

from vitdemo.errors import InputError

ENTRY_BYTES = 320  # A zip's directory, its list of files, may take this many bytes for each file that is allowed.
_ENTRY_MARK = b"PK\x01\x02"  # Each entry of the directory begins with this.
_UNICODE_PATH = 0x7075  # Info-ZIP's extra field, which has the name again in UTF-8
_HAS_PASSWORD, _IS_UTF8 = 0x1, 0x800
_WESTERN_LETTERS = set("áàäåæçéèêëíìîïñóòôöúùûüÄÅÆÇÉÑÖÜß")


class _TooManyFiles(Exception):
    pass


class _ListingTooLong(Exception):
    pass


class _CountingReader(io.FileIO):
    """Counts a zip's files while they are read, since `zipfile` would parse its whole directory before any check."""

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
    """Opens a zip whose files unpack to at most `most_bytes`.

    The file is closed when the archive is garbage-collected.
    """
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
    """Refuses every compression but none and deflate. Others can unpack to any size, whatever the zip states."""
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError("The file is compressed by an unusual method. Make an ordinary zip.")


def read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, count: int | None = None) -> bytes:
    """Returns one file of the zip, or its first `count` bytes."""
    check_method(member)
    try:
        with archive.open(member) as file:
            return file.read(count or member.file_size + 1)
    except Exception as error:  # zlib and zipfile each raise their own kinds of error.
        raise InputError("This file’s part of the zip is damaged.") from error


def path_parts(member: zipfile.ZipInfo) -> list[str]:
    """Returns the parts of a member's path. A part in an unknown code page keeps its bytes, as lone surrogates."""
    name = member.orig_filename
    if not (member.flag_bits & _IS_UTF8 or name.isascii()):
        raw = name.encode("cp437")  # This undoes zipfile's decoding.
        try:
            name = _unicode_path(member.extra, raw) or raw.decode()  # macOS writes UTF-8 without the flag.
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
    """Decodes a name as CP437, the zip standard's code page, if that gives a Western word.

    Windows does not record which code page it used.
    """
    word = raw.decode("cp437")
    accented = [letter for letter in word if not letter.isascii()]
    is_mostly_plain = 2 * len(accented) < sum(map(str.isalpha, word))
    if set(accented) <= _WESTERN_LETTERS and is_mostly_plain:
        return word
    return raw.decode("ascii", errors="surrogateescape")
