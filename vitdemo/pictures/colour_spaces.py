"""Converts pictures to sRGB, from an ICC profile or from the code points that mark HDR and wide-gamut pictures."""

import io
import re
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageCms, ImageFilter

LINEAR, PQ, HLG = 8, 16, 18  # transfer functions
PAPER_WHITE = 203  # cd/m² in an HDR picture (ITU-R BT.2408)
KNEE = 0.8  # Light above this share of paper white is compressed into the remaining range.
_TABLE_SIDE = 52  # With this size, the lookup table's steps fall on whole 8-bit levels.

# These matrices convert linear light from other primaries to linear sRGB.
_TO_SRGB = {
    9: ((1.6605, -0.5876, -0.0728), (-0.1246, 1.1329, -0.0083), (-0.0182, -0.1006, 1.1187)),  # BT.2020
    12: ((1.2249, -0.2249, 0), (-0.0421, 1.0421, 0), (-0.0196, -0.0786, 1.0983)),  # Display P3
}


class CodePoints(NamedTuple):
    """The numbers by which ITU-T H.273 names a picture's colour primaries and transfer function."""

    primaries: int
    transfer: int


def code_points(image: Image.Image, start: bytes) -> CodePoints | None:
    """Returns the picture's code points.

    Pillow gives them only for HEIF, so for AVIF and PNG the file's `start` is searched.
    """
    if stated := image.info.get("nclx_profile"):
        return CodePoints(stated["color_primaries"], stated["transfer_characteristics"])
    found = None
    if image.format == "AVIF" and not image.info.get("icc_profile"):
        found = re.search(rb"colrnclx\x00(.)\x00(.)", start, re.DOTALL)
    elif image.format == "PNG":
        found = re.search(rb"\x00\x00\x00\x04cICP(.)(.)", start.partition(b"IDAT")[0], re.DOTALL)
    return CodePoints(ord(found[1]), ord(found[2])) if found else None


def to_srgb(image: Image.Image, profile: bytes | None, points: CodePoints | None) -> Image.Image:
    is_hdr = points is not None and points.transfer in (PQ, HLG)
    if profile and not is_hdr:
        with suppress(ImageCms.PyCMSError):  # Viewers ignore a broken or mismatched profile too.
            srgb = ImageCms.createProfile("sRGB")
            return ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
    image = image if image.mode == "RGB" else image.convert("RGB")
    if points and (points.primaries in _TO_SRGB or points.transfer in (LINEAR, PQ, HLG)):
        return image.filter(_lookup_table(points))
    return image


@lru_cache(4)
def _lookup_table(points: CodePoints) -> ImageFilter.Color3DLUT:
    steps = np.linspace(0, 1, _TABLE_SIDE)
    signal = np.stack(np.meshgrid(steps, steps, steps, indexing="ij")[::-1], axis=-1)  # Red changes fastest.
    light = _light(signal, points.transfer) @ np.array(_TO_SRGB.get(points.primaries, np.eye(3))).T
    if points.transfer in (PQ, HLG):
        peak = light.max(axis=-1, keepdims=True).clip(KNEE)
        light *= (KNEE + (1 - KNEE) * np.tanh((peak - KNEE) / (1 - KNEE))) / peak
    light = light.clip(0, 1)
    srgb = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return ImageFilter.Color3DLUT(_TABLE_SIDE, srgb.astype(np.float32))


def _light(signal: np.ndarray, transfer: int) -> np.ndarray:
    """Decodes a signal to linear light, in which 1 is white. The HDR curves are those of ITU-R BT.2100."""
    if transfer == PQ:
        root = signal ** (1 / 78.84375)
        return 10_000 / PAPER_WHITE * ((root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)) ** (16384 / 2610)
    if transfer == HLG:  # as on a display of 1,000 cd/m²
        scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
        return 1000 / PAPER_WHITE * scene * (scene @ (0.2627, 0.678, 0.0593))[..., None] ** 0.2
    if transfer == LINEAR:
        return signal
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
