"""Identifies a file's format from its first bytes, so that an error message can name it."""

import re
from typing import NamedTuple

HEADER_BYTES = 2048

# We read these formats. Each has Pillow's name, and the bytes that its files begin with. The first match counts.
_READ = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    "WEBP": rb"RIFF....WEBP",
    "AVIF": rb"....ftyp(....){0,8}avi[fs]",
    "HEIF": rb"....ftyp(hei[cxms]|hev[cxms]|m[is]f1)",
    "GIF": rb"GIF8[79]a",
    "TIFF": rb"(II[*+]\x00|MM\x00[*+])(?!....CR\x02)",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\x00\x00\x00",
    "PPM": rb"P[1-6f]\s+[#\d]",
    "JPEG2000": rb"\x00\x00\x00\x0cjP  |\xff\x4f\xff\x51",
}
_OTHER_PICTURES = {
    "a JPEG XL picture": rb"\xff\x0a|\x00\x00\x00\x0cJXL ",
    "a JPEG XR picture": rb"II\xbc\x01",
    "a camera’s raw file": rb"II\*\x00....CR\x02|....ftypcrx |FUJIFILMCCD|IIR[OS]|IIU\x00",
    "a DICOM scan": rb".{128}DICM",
    "an OpenEXR picture": rb"\x76\x2f\x31\x01",
    "a Radiance HDR picture": rb"#\?(RADIANCE|RGBE)",
    "a PAM or colour PFM picture": rb"P[7F]\n",
    "a FITS picture": rb"SIMPLE  =",
    "a Photoshop document": rb"8BPS",
    "a GIMP document": rb"gimp xcf",
    "an icon file": rb"\x00\x00[\x01\x02]\x00[\x01-\x20]\x00|icns",
    "a QOI picture": rb"qoif",
    "a DDS texture": rb"DDS \x7c",
    "a PCX picture": rb"\x0a[\x00-\x05]\x01[\x01\x02\x04\x08]",
    "a TGA picture": rb".[\x00\x01][\x01-\x03\x09-\x0b]\x00\x00.{11}[\x08\x10\x18\x20]",
    "an SVG drawing": rb"(\xef\xbb\xbf)?\s*(<\?xml.*?|<!--.*?|<!DOCTYPE svg.*?)?<svg",
}
_NO_PICTURES = {
    "a PDF document": rb"%PDF",
    "a PostScript document": rb"%!PS",
    "a video": rb"....ftyp|\x1a\x45\xdf\xa3|RIFF....AVI ",
    "a zip file or an office document": rb"PK\x03\x04",
    "a NumPy array": rb"\x93NUMPY",
    "a web page": rb"\s*<(!DOCTYPE html|!doctype html|html)",
    "a Git LFS pointer to a file that was never fetched": rb"version https://git-lfs",
}

# A file with one of these endings is meant as a picture, and is reported if it cannot be read.
SUFFIXES = {
    ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".heic", ".heif", ".hif", ".gif", ".tif", ".tiff",
    ".bmp", ".ppm", ".pgm", ".pbm", ".pnm", ".jp2", ".j2k",
}  # fmt: skip
ADVICE = "Use a JPEG, PNG, WebP, HEIC, AVIF, GIF, TIFF or BMP picture."


class FileKind(NamedTuple):
    format: str | None  # Pillow's name for it, if we read it
    refusal: str  # if we do not, a sentence that says what it is
    is_picture: bool


def identify(start: bytes) -> FileKind:
    """Identifies a file from its first `HEADER_BYTES`."""
    if name := _first_match(_READ, start):
        return FileKind(name, "", True)
    if name := _first_match(_OTHER_PICTURES, start):
        return FileKind(None, f"This is {name}, which vitdemo does not read.", True)
    if name := _first_match(_NO_PICTURES, start):
        return FileKind(None, f"This is {name}, not a picture.", False)
    return FileKind(
        None, "This is not a picture in a format that vitdemo knows." if start else "The file is empty.", False
    )


def _first_match(signatures: dict[str, bytes], start: bytes) -> str | None:
    return next((name for name, signature in signatures.items() if re.match(signature, start, re.DOTALL)), None)
