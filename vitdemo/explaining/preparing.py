"""Turns a picture, as the caller gave it, into the pixels that a model gets."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from vitdemo.errors import InputError
from vitdemo.explaining.long_lists import ListStore
from vitdemo.explaining.picture_pass import PicturePass
from vitdemo.model.config import MAX_PATCHES
from vitdemo.model.families.family import Output
from vitdemo.model.loaded import Model
from vitdemo.pictures import MAX_PIXELS, WORKING_PIXELS, PictureSource, open_picture
from vitdemo.pictures.arrays import Array, channels_first
from vitdemo.pictures.edits import Edits
from vitdemo.pictures.framing import Frame, Grid, to_picture


class Prepared(NamedTuple):
    """A picture that is ready to run."""

    model: Model  # A normalised tensor on another grid needs a variant of the model; see `Model.for_tensors`.
    picture: Image.Image  # This is the part of the picture that the grid covers.
    pixels: Tensor  # They are normalised, [channels, height, width].
    grid: Grid
    patch_size: int

    def run(self, edits: Edits, output: Output | None = None, store: ListStore | None = None) -> PicturePass:
        """Runs the model on the edited pixels, unless its `output` is given.

        With a `store`, the picture moves from memory to the store's file.
        """
        picture = store.add_picture(self.picture) if store else self.picture
        return PicturePass(
            self.model, picture, self.pixels, self.grid, self.patch_size, edits, output, list_store=store
        )


def prepare(model: Model, image: PictureSource, patch_size: int, frame: Frame, normalised: bool = False) -> Prepared:
    if normalised:
        return _from_normalised(model, image, patch_size)
    picture = open_picture(image, MAX_PIXELS if frame == "crop" else WORKING_PIXELS)
    return Prepared(model, *model.prepare(picture, patch_size, frame), patch_size)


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
    """Prepares a tensor that the caller has framed and normalised. It is resized only if the model cannot take it."""
    given, channels = channels_first(array) if isinstance(array, Array) else None, len(model.preprocessing.mean)
    if given is None or not given.is_floating_point() or len(given) != channels:
        raise InputError(
            f"With normalised=True, a picture must be a tensor of floats with the shape [{channels}, height, width]."
        )
    if patch_size == model.patch_size:
        given = _without_margin(model, given)
    picture = to_picture((255 * model.preprocessing.undo(given)).round().clamp(0, 255).byte())
    _, resized, grid = model.prepare(picture, patch_size, "whole")
    (rows, rows_over), (cols, cols_over) = (divmod(length, patch_size) for length in given.shape[1:])
    is_whole_patches = not (rows_over or cols_over) and rows * cols <= MAX_PATCHES
    if patch_size == model.patch_size and is_whole_patches and model.family.takes_grid((rows, cols)):
        pixels, grid = given.to(model.device, copy=True, memory_format=torch.contiguous_format), (rows, cols)
    else:
        pixels = F.interpolate(given[None], resized.shape[1:], mode="bicubic", antialias=True)[0].to(model.device)
    to_run = model.for_tensors(grid) if patch_size == model.patch_size else model
    return Prepared(to_run, picture, pixels, grid, patch_size)
