"""Pictures from instruments and HDR cameras, and sound files in forms that are not read."""

import io
import struct
import zlib

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import vitdemo
from benchmarks.refusals import empty_png, empty_tiff
from tests.helpers import model
from tests.helpers.picture_files import PHOTO, difference, saved
from vitdemo import InputError
from vitdemo.figures.export import FORMATS, render
from vitdemo.pictures import open_picture

GREY = PHOTO.convert("L")
LEVELS, COLOURS = np.asarray(GREY) / 255, np.asarray(PHOTO) / 255


def tiff(array, **options):
    tifffile.imwrite(file := io.BytesIO(), array, **options)
    return file.getvalue()


def looks_like_the_photo(picture):
    shown = np.asarray(picture.convert("L"), float)
    return np.corrcoef(shown.ravel(), LEVELS.ravel())[0, 1] > 0.98 and shown.std() > 0.45 * 255 * LEVELS.std()


TWELVE_BITS = (COLOURS * 4095).astype("u2")


def with_thumbnail_first():
    with tifffile.TiffWriter(file := io.BytesIO()) as writer:
        writer.write(np.asarray(PHOTO)[::8, ::8], subfiletype=1)
        writer.write(np.asarray(PHOTO))
    return file.getvalue()


RARE_FORMS = {
    "PPM": lambda: b"P6 192 96 65535\n" + TWELVE_BITS.astype(">u2").tobytes(),
    "JPEG 2000": lambda: bytes(imagecodecs.jpeg2k_encode(TWELVE_BITS, codecformat="jp2")),
    "from Image.open": lambda: Image.open(io.BytesIO(imagecodecs.png_encode(TWELVE_BITS))),
    "a fourth band": lambda: tiff(np.dstack([TWELVE_BITS, TWELVE_BITS[..., 0]])),
    "a rare compression": lambda: tiff(np.asarray(PHOTO), compression="lerc"),
    "a thumbnail first": with_thumbnail_first,
}


@pytest.mark.parametrize("form", RARE_FORMS)
def test_rare_forms(form):
    assert looks_like_the_photo(open_picture(RARE_FORMS[form]()))


@given(st.floats(-1e6, 1e6), st.floats(-9, 20), st.sampled_from(["<f8", ">f8"]))
def test_floats_of_any_range_are_visible(offset, exponent, dtype):
    assert looks_like_the_photo(open_picture(tiff(((LEVELS + offset) * 10**exponent).astype(dtype))))


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [("u2", 0, 1023), ("u2", 0, 4095), ("u2", 30_000, 31_000), ("i2", -1000, 1000), ("i1", -128, 127)]
    + [(dtype, 0, 60_000) for dtype in ("u4", "i4", "u8", "f2", ">f4")],
)
@pytest.mark.parametrize("compression", [None, "lzw"])
def test_integers_and_floats_of_any_type(dtype, low, high, compression):
    array = (low + LEVELS * (high - low)).astype(dtype)
    assert looks_like_the_photo(open_picture(tiff(array, compression=compression)))


@pytest.mark.parametrize("marker", [np.nan, np.inf, -9999, -3.4e38, 65535])
@pytest.mark.parametrize("rows", [0, 20])
def test_hot_pixels_and_missing_data_do_not_take_the_range(marker, rows):
    array = np.vstack([LEVELS * 40, np.full((rows, 192), marker)]).astype("f4")
    array[0, 0] = marker
    for source in (tiff(array), Image.fromarray(array)):
        assert looks_like_the_photo(open_picture(source).crop((0, 0, 192, 96)))


@pytest.mark.parametrize("values", [LEVELS, COLOURS], ids=["grey", "colour"])
def test_twelve_bits_in_a_png(values):
    assert looks_like_the_photo(open_picture(bytes(imagecodecs.png_encode((values * 4095).astype("u2")))))


DEEP = (COLOURS * 65535).astype("u2")
ALPHA = np.full((96, 192, 1), 65535, "u2")
FULL_RANGE = {
    "white is zero": (tiff(65535 - (LEVELS * 65535).astype("u2"), photometric="miniswhite"), GREY),
    "planar": (tiff(DEEP.transpose(2, 0, 1), photometric="rgb", planarconfig="separate"), PHOTO),
    "tiled BigTIFF": (tiff(DEEP, tile=(32, 32), bigtiff=True, compression="zlib", predictor=True), PHOTO),
    "float colour": (tiff(COLOURS.astype(">f4"), compression="zlib", photometric="rgb"), PHOTO),
    "a stack": (tiff(np.stack([LEVELS, 1 - LEVELS]).astype("f4")), GREY),
    "turned": (tiff(np.rot90(DEEP), extratags=[(274, "H", 1, 6)]), PHOTO),
    "clear": (tiff(np.dstack([DEEP, 0 * ALPHA]), extrasamples=["unassalpha"]), Image.new("L", (192, 96), 255)),
    "PNG with alpha": (bytes(imagecodecs.png_encode(np.dstack([DEEP, ALPHA]))), PHOTO),
    "a dark 8-bit picture, widened": (
        saved(Image.fromarray(np.asarray(GREY, "u2") // 4 * 257)),
        GREY.point(lambda v: v // 4),
    ),
    "PPM": (saved(PHOTO, "PPM"), PHOTO),
    "deep PGM": (saved(Image.fromarray((LEVELS * 65535).astype("u2")), "PPM"), GREY),
    "JPEG 2000": (saved(PHOTO, "JPEG2000"), PHOTO),
}


@pytest.mark.parametrize("form", FULL_RANGE)
def test_a_picture_that_uses_its_range_is_shown_as_it_is(form):
    file, expected = FULL_RANGE[form]
    assert difference(open_picture(file), expected) < 1.5


def hdr(transfer):
    """The photo with white at 203 cd/m², in BT.2020 primaries, as 16-bit PQ (16) or HLG (18)."""
    light = np.where(COLOURS <= 0.04045, COLOURS / 12.92, ((COLOURS + 0.055) / 1.055) ** 2.4)
    light = 203 * light @ np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]]).T
    if transfer == 16:
        y = (light / 10_000) ** (2610 / 16384)
        signal = ((3424 + 77_216 * y) / (4096 + 76_544 * y)) ** (2523 / 32)
    else:
        scene = light / 1000 * (light / 1000 @ (0.2627, 0.678, 0.0593) + 1e-9)[..., None] ** (-1 / 6)
        high = 0.17883277 * np.log((12 * scene - 0.28466892).clip(1e-9)) + 0.55991073
        signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), high)
    return (signal * 65535).astype("<u2")


@pytest.mark.parametrize("transfer", [16, 18])
@pytest.mark.parametrize("container", ["HEIC", "AVIF", "PNG"])
def test_hdr_looks_like_the_ordinary_photo(transfer, container):
    if container == "HEIC":
        colour = {"color_primaries": 9, "transfer_characteristics": transfer, "matrix_coefficients": 9}
        heif = pillow_heif.from_bytes("RGB;16", PHOTO.size, hdr(transfer).tobytes())
        heif.save(buffer := io.BytesIO(), quality=95, chroma=444, full_range_flag=1, **colour)
        file = buffer.getvalue()
    elif container == "AVIF":
        file = saved(Image.fromarray((hdr(transfer) >> 8).astype("u1")), "AVIF", quality=95, subsampling="4:4:4")
        at = file.index(b"colrnclx") + 8
        file = file[:at] + struct.pack(">HH", 9, transfer) + file[at + 4 :]
    else:
        file, chunk = bytes(imagecodecs.png_encode(hdr(transfer))), b"cICP" + bytes([9, transfer, 0, 1])
        file = file[:33] + struct.pack(">I", 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) + file[33:]
    assert difference(open_picture(file), PHOTO) < 6


UNREAD = {
    "JPEG XL": bytes(imagecodecs.jpegxl_encode(np.asarray(PHOTO))),
    "JPEG file is": bytes(imagecodecs.jpeg8_encode((LEVELS * 4095).astype("u2"), bitspersample=12)),
    "complex64": tiff(LEVELS.astype("c8")),
    "raw file": tiff((LEVELS * 4095).astype("u2"), extratags=[(50706, "B", 4, (1, 4, 0, 0))]),
    "DICOM": bytes(128) + b"DICM",
    "video": b"\0\0\0\x18ftypmp42\0\0\0\0mp42isom",
    **{name: saved(PHOTO, name) for name in ("TGA", "QOI", "PCX", "DDS")},
    "icon": saved(PHOTO, "ICO"),
}


@pytest.mark.parametrize("name", UNREAD)
def test_a_sound_file_that_is_not_read_is_named_and_not_called_damaged(name):
    with pytest.raises(InputError, match=name) as refusal:
        open_picture(UNREAD[name])
    assert "damaged" not in str(refusal.value)


@pytest.mark.parametrize("file_format", ["HEIF", "AVIF", "WEBP", "TIFF", "JPEG2000"])
def test_a_file_that_is_cut_off_says_so_plainly(file_format):
    file = saved(PHOTO, file_format)
    with pytest.raises(InputError, match=f"^This {file_format} file is (damaged or )?cut short[^(]*$"):
        open_picture(file[: len(file) // 2])


@pytest.mark.parametrize("size", [(100_000, 4), (4, 100_000)])
def test_a_strip_exports_in_every_format(size):
    explanation = vitdemo.explain(model(), saved(Image.new("RGB", size, "teal")), 56)
    assert all(len(render(explanation, file_format)) > 1000 for file_format in FORMATS)


def test_what_is_too_long_or_too_deep_is_refused_from_its_header():
    with pytest.raises(InputError, match="1,000,000 pixels long"):
        open_picture(empty_png(60_000_000, 4))
    with pytest.raises(InputError, match="1 GB when decoded"):
        open_picture(empty_tiff(15_000, "f8"))
