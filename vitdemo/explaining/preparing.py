"""From a picture as it was given to the pixels that a model gets."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from vitdemo.errors import InputError
from vitdemo.model.config import MAX_PATCHES
from vitdemo.model.loaded import Model
from vitdemo.pictures import MAX_PIXELS, WORKING_PIXELS, PictureSource, open_picture
from vitdemo.pictures.arrays import Array, channels_first
from vitdemo.pictures.framing import Frame, Grid, to_picture


class Prepared(NamedTuple):
    picture: Image.Image  # the part of it that the grid covers
    pixels: Tensor  # [channels, height, width], normalised
    grid: Grid


def prepare(model: Model, image: PictureSource, patch_size: int, frame: Frame, normalised: bool = False) -> Prepared:
    if normalised:
        return _from_normalised(model, image, patch_size)
    return Prepared(
        *model.prepare(open_picture(image, MAX_PIXELS if frame == "crop" else WORKING_PIXELS), patch_size, frame)
    )


def _without_margin(model: Model, pixels: Tensor) -> Tensor:
    """Cuts off the rows and columns that fill no whole patch, where the model's own library ignores them."""
    height, width = pixels.shape[1:]
    margin = height % model.patch_size, width % model.patch_size
    whole = height - margin[0], width - margin[1]
    is_own_input = (whole, margin) == (model.config.input_size, model.preprocessing.margin)
    resizing = model.provenance.library_resizing
    drops_any_margin = resizing and resizing.drops_margin and all(whole)
    return pixels[:, : whole[0], : whole[1]] if is_own_input or drops_any_margin else pixels


def _from_normalised(model: Model, array: PictureSource, patch_size: int) -> Prepared:
    """The numbers go in as they are, if they make whole patches. They have been framed already."""
    given, channels = channels_first(array) if isinstance(array, Array) else None, len(model.preprocessing.mean)
    if given is None or not given.is_floating_point() or len(given) != channels:
        raise InputError(f"With normalised=True, a picture is a tensor of floats, [{channels}, height, width].")
    if patch_size == model.patch_size:
        given = _without_margin(model, given)
    picture = to_picture((255 * model.preprocessing.undo(given)).round().clamp(0, 255).byte())
    _, resized, grid = model.prepare(picture, patch_size, "whole")
    (rows, rows_over), (cols, cols_over) = (divmod(length, patch_size) for length in given.shape[1:])
    takes_any_grid = not model.is_vit or model.vit.config.pool != "flatten"
    is_whole_patches = not (rows_over or cols_over) and rows * cols <= MAX_PATCHES
    if patch_size == model.patch_size and is_whole_patches and takes_any_grid:
        return Prepared(picture, given.to(model.device, copy=True, memory_format=torch.contiguous_format), (rows, cols))
    pixels = F.interpolate(given[None], resized.shape[1:], mode="bicubic", antialias=True)[0]
    return Prepared(picture, pixels.to(model.device), grid)
