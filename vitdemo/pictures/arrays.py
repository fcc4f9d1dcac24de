"""Converts NumPy arrays and tensors to PIL pictures."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from vitdemo.errors import InputError
from vitdemo.pictures.size_limits import check_size

Array = np.ndarray | Tensor
CHANNELS = (1, 3, 4)
OVERSHOOT = 0.02  # Resizing can leave floats this far outside 0 to 1.


class FloatsOutOfRange(InputError):
    """The pixels look normalised. This stops a whole evaluation, since the other pictures will be normalised too."""


def channels_first(array: Array) -> Tensor:
    """Returns [channels, height, width] on the CPU.

    If the shape is ambiguous, a tensor is taken to have its channels first and an array last.
    """
    is_tensor = isinstance(array, Tensor)
    if isinstance(array, np.ndarray):
        if array.dtype.kind not in "buif" or array.dtype.itemsize > 8:
            raise InputError(f"An array of {array.dtype} is not a picture.")
        array = torch.from_numpy(np.array(array, array.dtype.newbyteorder("=")))
    pixels = array.detach().cpu()
    if pixels.ndim == 2:
        pixels = pixels[None]
    elif pixels.ndim == 3 and pixels.shape[2] in CHANNELS and not (is_tensor and pixels.shape[0] in CHANNELS):
        pixels = pixels.permute(2, 0, 1)
    if pixels.ndim != 3 or pixels.shape[0] not in CHANNELS or pixels.is_complex():
        raise InputError(
            f"An array of the shape {list(array.shape)} is not a picture. A picture has a height, a width, "
            "and 1, 3 or 4 channels, which come first or last."
        )
    check_size(pixels.shape[2], pixels.shape[1])
    if pixels.is_floating_point() and not pixels.isfinite().all():
        raise InputError("The array holds values that are not numbers.")
    return pixels.float() if pixels.is_floating_point() else pixels


def from_array(array: Array) -> Image.Image:
    """Reads integers from 0 to 255, or floats from 0 to 1. A single 16-bit channel is read as its file would be."""
    pixels = channels_first(array)
    if pixels.dtype == torch.uint16 and len(pixels) == 1:
        return Image.fromarray(pixels[0].numpy())
    if pixels.dtype != torch.uint8:
        pixels = _as_bytes(pixels)
    return Image.fromarray(pixels.permute(1, 2, 0).squeeze(2).numpy())


def _as_bytes(pixels: Tensor) -> Tensor:
    is_float, values = pixels.is_floating_point(), pixels.float()
    low, high = float(values.min()), float(values.max())
    if is_float and not -OVERSHOOT <= low <= high <= 1 + OVERSHOOT:
        raise FloatsOutOfRange(
            f"Floats must be from 0 to 1, and these go from {low:.3g} to {high:.3g}. If they are already normalised "
            "for the model, as a DataLoader gives them, pass normalised=True. If they go up to 255, divide by 255."
        )
    if not is_float and not 0 <= low <= high <= 255:
        raise InputError(f"Whole numbers must be from 0 to 255, and these go from {low:.0f} to {high:.0f}.")
    scale = 255 if is_float or pixels.dtype == torch.bool else 1
    return (values * scale).round().clamp(0, 255).byte()
