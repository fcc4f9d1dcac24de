"""`NeuronPeaks` is what the step on neurons remembers of a picture, so that one pass serves all layers and neurons."""

import io
import math
from dataclasses import dataclass

import torch
from PIL import Image
from torch import Tensor

from vitdemo.explaining.explanation import Explanation
from vitdemo.figures.overlay import draw_map, fitted_picture
from vitdemo.figures.payload import jpeg
from vitdemo.maps.neurons import firing, strongest_patches
from vitdemo.pictures.credits import Credit, credit_of
from vitdemo.pictures.framing import Grid, square_around

PICTURE_SIDE, CROP_SIDE = 560, 150  # pixels
CONTEXT = 1 / 7  # A crop shows about this share of the picture's side on each side of its patch.


@dataclass(frozen=True)
class NeuronPeaks:
    """The patch of one picture on which each neuron fires most, and a small copy of the picture."""

    example: str | None  # This is the example's name, or None for a visitor's photo.
    strengths: Tensor  # [layers, neurons]
    patches: Tensor  # [layers, neurons]
    grid: Grid
    picture: bytes  # This JPEG has a whole number of pixels for each patch.
    credit: Credit | None

    @staticmethod
    def of(explanation: Explanation, example: str | None) -> "NeuronPeaks":
        is_sink, layers = explanation.sinks().flatten(), range(explanation.model.vit.config.depth)
        peaks = [strongest_patches(strengths_in(explanation, layer), is_sink) for layer in layers]
        strengths, patches = map(torch.stack, zip(*peaks, strict=True))
        picture = jpeg(fitted_picture(explanation, PICTURE_SIDE))
        return NeuronPeaks(example, strengths, patches.short(), explanation.grid, picture, credit_of(explanation.image))

    def bytes_held(self) -> int:
        return self.strengths.nbytes + self.patches.nbytes + len(self.picture)

    def crop(self, layer: int, neuron: int) -> Image.Image:
        """Returns the surroundings of a neuron's strongest patch, with that patch outlined."""
        (rows, cols), picture = self.grid, Image.open(io.BytesIO(self.picture))
        side = min(1 + 2 * max(1, round(CONTEXT * math.sqrt(rows * cols))), rows, cols)  # in patches
        patch = int(self.patches[layer, neuron])
        (row, col), (top, left) = divmod(patch, cols), square_around(patch, side, self.grid)
        width, height = picture.width // cols, picture.height // rows
        box = (left * width, top * height, (left + side) * width, (top + side) * height)
        crop = picture.resize((CROP_SIDE // side * side,) * 2, Image.Resampling.BICUBIC, box)
        outlined = (row - top) * side + col - left
        return draw_map(crop, (side, side), None, opacity=0, grid_lines=False, outlined=outlined, mark_width=2)


def strengths_in(explanation: Explanation, layer: int) -> Tensor:
    """Returns how strongly each neuron of a layer fires on each patch, [patches, neurons], even if it is off."""
    config = explanation.model.vit.config
    return firing(explanation.anatomy.mlp_steps(layer).activations[config.prefix :], config)
