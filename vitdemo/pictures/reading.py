"""`open_picture` decodes a picture within our size limits, shrinks it, converts it to sRGB and turns it upright."""

import io
import math
import os
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any, BinaryIO, cast

import pillow_heif
from PIL import ExifTags, Image, ImageFile, ImageOps

from vitdemo.errors import InputError
from vitdemo.pictures import high_bit_depth
from vitdemo.pictures.arrays import Array, from_array
from vitdemo.pictures.colour_spaces import code_points, to_srgb
from vitdemo.pictures.credits import CREDIT_KEY, credit_for_file, credit_of
from vitdemo.pictures.formats import ADVICE, HEADER_BYTES, identify
from vitdemo.pictures.size_limits import BoundedFile, check_size, our_pixel_limit

PictureSource = str | os.PathLike[str] | bytes | BinaryIO | Image.Image | Array

WORKING_PIXELS = 450_000  # This is enough for any model's input and for a projector.
WORKING_SIDE = 16_000  # Browsers and JPEG take no longer side.

_METADATA_BYTES = 2**18  # The colour space is looked for in this much of a file's start.


def open_picture(source: PictureSource, enough: int = WORKING_PIXELS) -> Image.Image:
    """Reads a path, a file, bytes, a PIL image or an array as an upright RGB picture.

    Transparent parts become white. A large picture is shrunk by a whole factor, to no fewer than `enough` pixels.
    """
    if isinstance(source, Array):
        source = from_array(source)
    elif hasattr(source, "read"):
        source = _bytes_of(source)
    if not isinstance(source, str | os.PathLike | bytes | Image.Image):
        raise InputError(
            "A picture is a path, an open file or its bytes, a PIL image, an array or a tensor. "
            f"This one is of the type {type(source).__name__}."
        )
    if isinstance(source, ImageFile.ImageFile) and (content := _undecoded_file(source)):
        source = content
    if isinstance(source, Image.Image):
        check_size(*source.size)
        try:
            source.load()
        except Exception as error:  # Each decoder raises its own kinds of error.
            raise _refusal(error, source.format or "picture") from error
        return _as_displayed(source, enough, b"")
    try:
        with io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as file:
            start = file.read(_METADATA_BYTES)
            return _as_displayed(_decode(file, start, enough), enough, start)
    except OSError as error:
        raise InputError(f"The file cannot be opened: {error.strerror}.") from error


def _bytes_of(file: Any) -> bytes:
    """Returns the whole file, whatever its current position, and leaves it open."""
    if isinstance(file, io.TextIOBase) or getattr(file, "closed", False):
        raise InputError("A picture’s file must be open, and in binary mode, as from open(path, 'rb').")
    if getattr(file, "seekable", bool)():
        file.seek(0)
    return file.read()


def _undecoded_file(image: ImageFile.ImageFile) -> bytes | None:
    """Returns the file's bytes if the picture is fresh from `Image.open`, since Pillow would clip 16-bit values."""
    if image.format not in ("PNG", "TIFF", "PPM", "JPEG2000", "AVIF") or not image.tile or image.tell():
        return None
    if image.fp is None or image.fp.closed:
        return None
    image.fp.seek(0)
    return image.fp.read()


def _decode(file: BinaryIO, start: bytes, enough: int) -> Image.Image:
    kind = identify(start[:HEADER_BYTES])
    if not kind.format:
        raise InputError(f"{kind.refusal} {ADVICE}")
    try:
        if kind.format == "TIFF":
            return _decode_tiff(file)
        image = _open(file, kind.format)
        if samples := high_bit_depth.colour_samples(file, image, start):
            return high_bit_depth.in_place_of(image, samples._replace(is_photo=_states_its_colour_space(image, start)))
        if kind.format == "JPEG":  # A JPEG decodes several times faster at a half, a quarter or an eighth of its size.
            factor = _shrink_factor(image, enough)
            image.draft(None, (max(1, image.width // factor), max(1, image.height // factor)))
        image.load()
        return image
    except InputError:
        raise
    except Exception as error:  # Each decoder raises its own kinds of error.
        raise _refusal(error, kind.format) from error


def _open(file: BinaryIO, file_format: str) -> Image.Image:
    """Reads the header as `Image.open` does, but with our limits. Pillow's global settings stay as they were."""
    file.seek(0)
    Image.init()
    opener = pillow_heif.HeifImageFile if file_format == "HEIF" else Image.OPEN[file_format][0]
    # Pillow reads the pixels of a packed BMP two bytes at a time, and that format has no metadata to speak of.
    bounded = file if file_format == "BMP" else cast(BinaryIO, BoundedFile(file))
    with our_pixel_limit() if file_format == "JPEG" else nullcontext():
        image = opener(bounded, "")
    check_size(*image.size)
    return image


def _decode_tiff(file: BinaryIO) -> Image.Image:
    """Pillow reads palettes, fax pages and YCbCr. tifffile reads high bit depths, many bands and rare compressions."""
    if not high_bit_depth.needs_tifffile(file):
        with suppress(OSError, SyntaxError, ValueError, KeyError, Image.DecompressionBombError):
            image = _open(file, "TIFF")
            image.load()
            return image
    return high_bit_depth.from_tiff(file)


def _states_its_colour_space(image: Image.Image, start: bytes) -> bool:
    return bool(image.info.get("icc_profile") or code_points(image, start))


def _refusal(error: Exception, name: str) -> InputError:
    """Turns a decoder's error into a plain message, since the decoder's own would mean nothing to a visitor."""
    if isinstance(error, Image.DecompressionBombError):
        return InputError(f"This {name} picture has too many pixels. Save a smaller copy.")
    advice = "Save it again as an ordinary JPEG or PNG."
    if isinstance(error, NotImplementedError):
        return InputError(f"This {name} file is of a rare kind that vitdemo does not read. {advice}")
    if isinstance(error, SyntaxError | RuntimeError) or name == "BMP":  # These decoders do not tell the two apart.
        return InputError(f"This {name} file is cut short, or of a rare kind that vitdemo does not read. {advice}")
    return InputError(f"This {name} file is damaged or cut short.")


def _as_displayed(image: Image.Image, enough: int, start: bytes) -> Image.Image:
    is_deep = image.mode.startswith(("I", "F"))
    small = _shrink(high_bit_depth.from_pillow(image) if is_deep else image, enough)
    credit = credit_of(image) or credit_for_file(start)
    picture = to_srgb(small, image.info.get("icc_profile"), code_points(image, start))
    # The EXIF data is dropped, or reading this picture again would rotate it a second time.
    picture.info = {CREDIT_KEY: credit} if credit else {}
    picture.getexif()[ExifTags.Base.Orientation] = _orientation(image)
    ImageOps.exif_transpose(picture, in_place=True)
    return picture


def _shrink_factor(image: Image.Image, enough: int) -> int:
    return max(1, math.isqrt(image.width * image.height // enough), math.ceil(max(image.size) / WORKING_SIDE))


def _orientation(image: Image.Image) -> int:
    with suppress(Exception):  # Like any viewer, we show a picture with broken EXIF data as it is stored.
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    return 1


def _shrink(image: Image.Image, enough: int) -> Image.Image:
    """Shrinks and converts the picture in horizontal bands, so that a huge one is never in memory twice."""
    factor = _shrink_factor(image, enough)
    if factor == 1 or (image.mode == "RGB" and not image.has_transparency_data):
        return _opaque(image).reduce(factor)
    tops = range(0, image.height, 64 * factor)
    bands = (image.crop((0, top, image.width, min(top + tops.step, image.height))) for top in tops)
    small = [_opaque(band).reduce(factor) for band in bands]
    whole = Image.new(small[0].mode, (small[0].width, sum(band.height for band in small)))
    for number, band in enumerate(small):
        whole.paste(band, (0, 64 * number))
    return whole


def _opaque(image: Image.Image) -> Image.Image:
    """Puts the picture on white, and converts it to L, RGB or CMYK, the modes that a colour profile can describe."""
    is_grey = image.mode in ("1", "L", "LA", "La")
    if image.has_transparency_data:
        front = image.convert("LA" if is_grey else "RGBA")
        paper = Image.new("L" if is_grey else "RGB", image.size, "white")
        paper.paste(front, mask=front)
        return paper
    return image if image.mode in ("RGB", "CMYK") else image.convert("L" if is_grey else "RGB")
