"""Converts pictures with more than 8 bits per sample to 8 bits: microscopy, scans, depth maps and edited photos.

Pillow clips or misreads many of them, so tifffile and imagecodecs decode those.
"""

import math
from itertools import islice
from typing import Any, BinaryIO, NamedTuple, cast

import numpy as np
from PIL import ExifTags, Image

from vitdemo.errors import InputError
from vitdemo.pictures.size_limits import MAX_THUMBNAILS, check_size

CLIPPED = 0.1  # This percentage is clipped at each end of a stretched range, to ignore hot and dead pixels.
_SAMPLED = 1_000_000  # The range is estimated from this many values.
_BAND = 4_000_000  # This many values are converted at a time.


class Samples(NamedTuple):
    colours: np.ndarray  # [height, width, 1, 3 or 4]: grey, RGB or CMYK
    alpha: np.ndarray | None = None  # [height, width]
    bits: int | None = None  # the bits per sample, if that is fewer than the array's type has
    zero_is_white: bool = False
    is_photo: bool = False  # It states its colour space, so its values mean light and are never stretched.


def to_eight_bits(samples: Samples) -> Image.Image:
    """Returns an L, RGB or CMYK picture. Transparent parts become white."""
    colours = samples.colours
    is_fixed = samples.is_photo and colours.dtype.kind == "u"
    black, white = (0, _full_scale(colours, samples.bits)) if is_fixed else display_range(colours, samples.bits)
    # A fourth band that is nowhere near opaque is one more measurement, such as infrared.
    is_measured = (black, white) != (0, _full_scale(colours, samples.bits))
    if is_measured and samples.alpha is not None and samples.alpha.max() < _full_scale(samples.alpha) / 2:
        samples = samples._replace(alpha=None)
    result, rows = np.empty(colours.shape, np.uint8), max(1, _BAND // colours[0].size)
    for top in range(0, len(colours), rows):
        band = slice(top, top + rows)
        with np.errstate(all="ignore"):
            level = np.nan_to_num((colours[band].astype(np.float64) - black) / (white - black)).clip(0, 1)
        if samples.zero_is_white:
            level = 1 - level
        if samples.alpha is not None:
            opacity = np.nan_to_num(samples.alpha[band, :, None] / _full_scale(samples.alpha)).clip(0, 1)
            level = 1 - opacity * (1 - level)
        result[band] = (255 * level).round()
    height, width, channels = colours.shape
    return Image.frombuffer({1: "L", 3: "RGB", 4: "CMYK"}[channels], (width, height), result)


def display_range(values: np.ndarray, bits: int | None = None) -> tuple[float, float]:
    """Returns the values to show as black and as white.

    A picture that uses the range of its type is shown in that range, as a photo viewer would show it. Anything else is
    taken for a measurement, and is stretched from its lowest value to its highest, as in ImageJ.
    """
    step = math.ceil(math.sqrt(values.size / _SAMPLED))
    some = values[::step, ::step].astype(np.float64).ravel()
    some = _without_markers(_without_markers(some[np.isfinite(some)]))  # A file may have two such markers.
    if not len(some):
        return 0, 1
    low, high = np.percentile(some, [CLIPPED, 100 - CLIPPED])
    if low == high:  # The picture has only a few marks on an even background.
        low, high = some.min(), some.max()
    full = _full_scale(values, bits)
    was_eight_bits = full == 65535 and not (some % 257).any()
    is_within = -0.05 * full <= low and high <= 1.05 * full
    if low == high or was_eight_bits or (is_within and high > full / 2 and high - low > full / 8):
        return 0, full
    return float(low), float(high)


def _full_scale(values: np.ndarray, bits: int | None = None) -> float:
    if values.dtype.kind == "f":
        return 1
    return 2**bits - 1 if bits and values.dtype.kind == "u" else np.iinfo(values.dtype).max


def _without_markers(values: np.ndarray) -> np.ndarray:
    """Drops a value far outside all the others, such as -9999. It stands for "no data" or for a saturated sensor."""
    if not len(values):
        return values
    least, most = values.min(), values.max()
    inner = values[(values > least) & (values < most)]
    if len(inner) < len(values) / 100 or not np.ptp(inner):
        return values
    reach = 2 * np.ptp(inner)
    return values[(values >= inner.min() - reach) & (values <= inner.max() + reach)]


def from_pillow(image: Image.Image) -> Image.Image:
    """Converts a picture in one of Pillow's 16-bit, 32-bit or floating-point grey modes."""
    values, clear = np.asarray(image), image.info.get("transparency")
    if image.format == "PPM" and image.mode == "I":  # Pillow has scaled it to 16 bits.
        values = values.astype(np.uint16)
    alpha = None if clear is None else (values != clear).astype(np.float32)
    return to_eight_bits(Samples(values[..., None], alpha))


def colour_samples(file: BinaryIO, image: Image.Image, start: bytes) -> Samples | None:
    """Decodes a 16-bit colour PNG, PPM or JPEG 2000 file, of which Pillow would keep only the upper 8 bits.

    Returns None for any other file.
    """
    if image.mode not in ("RGB", "RGBA", "LA") or not _has_deep_colours(image, start):
        return None
    import imagecodecs

    check_size(*image.size, 8 * image.width * image.height)
    file.seek(0)
    content = file.read()
    if image.format == "PPM":
        offset, count = cast(Any, image).tile[0][2], 3 * image.width * image.height
        values = np.frombuffer(content, ">u2", count, offset).reshape(image.height, image.width, 3)
    else:
        values = imagecodecs.png_decode(content) if image.format == "PNG" else imagecodecs.jpeg2k_decode(content)
    return Samples(values[..., :-1], values[..., -1]) if values.shape[2] in (2, 4) else Samples(values)


def _has_deep_colours(image: Image.Image, start: bytes) -> bool:
    """Each format states its depth at a fixed place. At depths between 8 and 16, Pillow scales the values well."""
    if image.format == "PNG":
        return start[24] == 16
    if image.format == "PPM":
        return start.startswith(b"P6") and start[: cast(Any, image).tile[0][2]].split()[-1] == b"65535"
    if image.format == "JPEG2000" and (codestream := start.find(b"\xff\x4f\xff\x51")) >= 0:
        return start[codestream + 42] == 15
    return False


def in_place_of(image: Image.Image, samples: Samples) -> Image.Image:
    """Returns the samples as a picture that has the colour profile and the orientation of `image`."""
    picture = to_eight_bits(samples)
    picture.info = {key: value for key, value in image.info.items() if key != "transparency"}
    picture.format = image.format
    return picture


def needs_tifffile(file: BinaryIO) -> bool:
    """Returns True if the values have more than 8 bits or a sign, or if the first page is only a thumbnail."""
    import tifffile

    file.seek(0)
    with tifffile.TiffFile(file) as tiff:
        page = tiff.pages.first
        if getattr(page.photometric, "name", "") in ("CFA", "LINEAR_RAW") or "DNGVersion" in page.tags:
            raise InputError("This is a camera’s raw file, which vitdemo does not read. Save it as a JPEG.")
        return bool(np.max(page.bitspersample) > 8 or page.sampleformat != 1 or page.is_reduced)


def from_tiff(file: BinaryIO) -> Image.Image:
    """Decodes the first page that is not a thumbnail. Its colour profile and orientation go into `info`."""
    import tifffile

    file.seek(0)
    with tifffile.TiffFile(file) as tiff:
        pages = (page.aspage() for page in islice(tiff.pages, MAX_THUMBNAILS + 1))
        page = next((page for page in pages if not page.is_reduced), tiff.pages.first)
        form = getattr(page.photometric, "name", str(page.photometric))
        channels = {"MINISBLACK": 1, "MINISWHITE": 1, "RGB": 3, "SEPARATED": 4}.get(form)
        if not channels or page.dtype is None or page.dtype.kind not in "uif":
            raise InputError(f"This is a TIFF of {page.dtype} values as {form}, which vitdemo does not read.")
        if page.compression not in tifffile.TIFF.DECOMPRESSORS:
            raise NotImplementedError(page.compression)
        check_size(page.imagewidth, page.imagelength, max(page.nbytes, math.prod(page.chunks) * page.dtype.itemsize))
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]  # [separate samples, height, width, adjacent samples]
        values = planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1)
        has_alpha = form != "SEPARATED" and values.shape[2] > channels and page.extrasamples[:1] in ((1,), (2,))
        alpha = values[..., channels] if has_alpha else None
        if alpha is not None and page.extrasamples[0] == 1:  # The colours are premultiplied by alpha.
            opacity = (alpha / _full_scale(alpha))[..., None].clip(1e-6)
            values = (values / opacity).clip(max=_full_scale(values)).astype(values.dtype)
        bits, profile = int(np.max(page.bitspersample)), page.tags.valueof("InterColorProfile")
        is_photo = bool(profile) or form == "SEPARATED" or page.dtype == np.uint8
        if "GDAL_NODATA" in page.tags and not is_photo:
            values = np.where(values == page.nodata, np.nan, values)
        picture = to_eight_bits(Samples(values[..., :channels], alpha, bits, form == "MINISWHITE", is_photo))
        picture.info["icc_profile"] = profile
        picture.getexif()[ExifTags.Base.Orientation] = page.tags.valueof("Orientation", 1)
    return picture
