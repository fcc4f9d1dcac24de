"""Files as people save them."""

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from benchmarks.refusals import empty_png, jpeg, png_chunk
from tests.helpers.picture_files import PHOTO, difference, saved, swapped_profile
from vitdemo import InputError
from vitdemo.pictures import open_picture, reading, size_limits


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "WEBP", "HEIF", "AVIF", "GIF", "TIFF", "BMP"])
def test_formats(file_format):
    assert difference(open_picture(saved(PHOTO, file_format)), PHOTO) < 7


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF"])
def test_exif_rotation_happens_once(orientation, file_format):
    exif = Image.Exif()
    exif[0x112] = orientation
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(saved(PHOTO, exif=exif))))
    picture = open_picture(saved(PHOTO, file_format, exif=exif.tobytes()))
    assert difference(picture, upright) < 7
    assert difference(open_picture(picture), picture) == 0


def test_broken_exif_is_ignored():
    assert difference(open_picture(saved(PHOTO, "JPEG", exif=b"Exif\0\0II*\0\xff\xff\xff\x7fjunk")), PHOTO) < 7


def test_modes():
    grey = PHOTO.convert("L")
    deep = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    for file, expected in [
        (saved(grey), grey),
        (saved(deep), grey),
        (saved(deep, "TIFF"), grey),
        (saved(PHOTO.convert("CMYK"), "JPEG", quality=95), PHOTO),
    ]:
        assert difference(open_picture(file), expected) < 3


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_transparency_is_white(mode):
    clear = Image.new("RGBA", (8, 8), (0, 0, 0, 0))
    assert open_picture(saved(clear.quantize() if mode == "P" else clear.convert(mode))).getpixel((4, 4)) == (
        255,
        255,
        255,
    )


def test_a_colour_profile_is_applied():
    red, _, blue = open_picture(saved(Image.new("RGB", (4, 4), "red"), icc_profile=swapped_profile())).getpixel((0, 0))
    assert red < 10 and blue > 245


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (b"", "empty"),
        (b"%PDF-1.7", "PDF"),
        (b'<?xml version="1.0"?><svg/>', "SVG"),
        (saved(PHOTO, "JPEG")[:2000], "cut short"),
        (empty_png(17_000, 17_000), "250 megapixels"),
        (empty_png(60_000, 60_000), "250 megapixels"),
        ("no/such/file.jpg", "No such file"),
    ],
    ids=range(7),
)
def test_refusals_name_the_cause(file, cause):
    with pytest.raises(InputError, match=cause):
        open_picture(file)


def test_a_file_of_countless_parts_is_refused_before_all_are_read(monkeypatch):
    monkeypatch.setattr(reading, "BoundedFile", lambda file: size_limits.BoundedFile(file, most_reads=1000))
    assert open_picture(jpeg(8, 8, comments=100)).size == (8, 8)
    gif, png = saved(PHOTO, "GIF", comment=b"x" * 255 * 1000), saved(PHOTO)
    chunks = png_chunk(b"abCd") * 1000
    for file in (jpeg(8, 8, comments=1000), gif, empty_png(8, 8, chunks), png[:-12] + chunks + png[-12:]):
        with pytest.raises(InputError, match="more parts"):
            open_picture(file)


@pytest.mark.filterwarnings("error")
def test_a_200_megapixel_photo_is_read(monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1_000_000)
    picture = open_picture(saved(Image.new("L", (16_320, 12_240), 90), "JPEG"))
    assert picture.width < 1400 and picture.getpixel((9, 9)) == (90, 90, 90)
    assert Image.MAX_IMAGE_PIXELS == 1_000_000  # the host's own limit is back


@given(
    st.sampled_from(["JPEG", "PNG", "GIF", "TIFF", "BMP", "WEBP"]),
    st.integers(0, 400),
    st.binary(min_size=1, max_size=4),
)
def test_damage_gives_a_picture_or_an_input_error(file_format, place, junk):
    file = saved(PHOTO, file_format)
    try:
        assert open_picture(file[:place] + junk + file[place + len(junk) :]).mode == "RGB"
    except InputError as error:
        assert str(error).endswith(".")
