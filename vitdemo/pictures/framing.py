"""Resizes, crops and normalises a picture for a model, and chooses the grid of patches that covers it."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from vitdemo.errors import InputError, check_choice, check_range

Frame = Literal["whole", "crop"]
Grid = tuple[int, int]  # (rows, cols)
Size = tuple[int, int]  # (height, width)
CROP_MODES = ("center", "center_floor", "squash")


@dataclass(frozen=True)
class Preprocessing:
    """How a model expects its pictures to be resized and normalised.

    A field that is None keeps the model's own value.
    """

    mean: tuple[float, ...]  # for red, green and blue, or for a model's one channel
    std: tuple[float, ...]
    crop_fraction: float | None = None  # the share of the resized picture that the evaluation crop keeps
    # The mode is "center", "center_floor" (which rounds as Transformers does) or "squash" (which stretches to fit).
    crop_mode: str | None = None
    interpolation: str | None = None
    resized_by: str | None = None  # "pillow", or "torch", which rounds some pixels the other way
    margin: Size | None = None  # the crop's last rows and columns, which fill no whole patch and are cut off

    def __post_init__(self) -> None:
        try:
            mean, std = (np.atleast_1d(np.asarray(each, float)) for each in (self.mean, self.std))
            mean, std = np.broadcast_arrays(mean, std)
            is_usable = mean.shape in ((1,), (3,)) and ((mean >= 0) & (mean <= 1) & (std >= 1e-4) & (std <= 10)).all()
        except (TypeError, ValueError):
            is_usable = False
        if not is_usable:
            raise InputError(
                "Preprocessing needs three means and three standard deviations, or one of each. They are for pixels "
                "from 0 to 1, so divide those for bytes by 255."
            )
        object.__setattr__(self, "mean", tuple(mean.tolist()))
        object.__setattr__(self, "std", tuple(std.tolist()))
        if self.crop_fraction is not None and not 0.25 <= self.crop_fraction <= 4:
            raise InputError("The crop fraction must be from 0.25 to 4.")
        for length in self.margin or ():
            check_range("margin", length, 256)
        check_choice("crop mode", self.crop_mode or "center", CROP_MODES)
        check_choice("way to resize", self.resized_by or "pillow", ("pillow", "torch"))
        kinds = tuple(kind.name.lower() for kind in Image.Resampling)
        check_choice("interpolation", self.interpolation or "bicubic", kinds)

    def over(self, own: "Preprocessing") -> "Preprocessing":
        """Returns a model's `own` preprocessing, overridden by every field that is set here."""
        channels = len(own.mean)
        if channels == 1 and len({*zip(self.mean, self.std, strict=True)}) > 1:
            raise InputError("This model takes one channel, so it needs one mean and one standard deviation.")
        given = {name: value for name, value in vars(self).items() if value is not None}
        given["mean"], given["std"] = (self.mean * 3)[:channels], (self.std * 3)[:channels]
        return replace(own, **given)

    def enlarged(self, zoom: float) -> "Preprocessing":
        """Returns the preprocessing that keeps the same part of a picture for an input `zoom` times as large."""
        if not self.margin:
            return self
        return replace(self, margin=(round(zoom * self.margin[0]), round(zoom * self.margin[1])))

    @property
    def squeezes_all(self) -> bool:
        """Whether the evaluation crop is the whole picture, whatever its shape."""
        return self.crop_mode == "squash" and self.crop_fraction == 1

    @property
    def blank(self) -> tuple[int, ...]:
        """The colour that reaches the model as zero."""
        return tuple(round(255 * channel) for channel in (self.mean * 3)[:3])

    def in_its_colours(self, picture: Image.Image) -> Image.Image:
        """Converts the picture to grey if the model takes one channel. The result is still RGB."""
        return picture if len(self.mean) == 3 else picture.convert("L").convert("RGB")

    def resize(self, picture: Image.Image, width: int, height: int) -> Image.Image:
        kind = self.interpolation or "bicubic"
        if self.resized_by == "torch" and kind in ("bilinear", "bicubic"):
            return to_picture(F.interpolate(to_tensor(picture)[None], (height, width), mode=kind, antialias=True)[0])
        if self.resized_by == "torch" and kind == "nearest":
            return to_picture(F.interpolate(to_tensor(picture)[None], (height, width), mode="nearest-exact")[0])
        return picture.resize((width, height), Image.Resampling[kind.upper()])

    def normalise(self, pixels: Tensor) -> Tensor:
        """Converts bytes, [..., 3, height, width], to the floats that the model was trained on."""
        mean, std = (torch.tensor(v, device=pixels.device).view(-1, 1, 1) for v in (self.mean, self.std))
        pixels = pixels[..., : len(mean), :, :]
        return pixels.to(torch.float32, memory_format=torch.contiguous_format).div_(255).sub_(mean).div_(std)

    def undo(self, pixels: Tensor) -> Tensor:
        """Converts normalised [channels, height, width] back to colours from 0 to 1, as [3, height, width]."""
        mean, std = (torch.tensor(v).view(-1, 1, 1) for v in (self.mean, self.std))
        return (pixels.cpu() * std + mean).expand(3, -1, -1)

    def model_crop(self, picture: Image.Image, size: Size) -> Image.Image:
        """Returns the evaluation crop, pixel for pixel as the model's own library makes it."""
        picture = self.in_its_colours(picture)
        width, height, left, top = self._crop(picture, size)
        if width * height > 100 * math.prod(size):  # A thin strip would take gigabytes if it were enlarged first.
            return self.resize(self.shown_crop(picture, size), size[1], size[0])
        scaled = picture if picture.size == (width, height) else self.resize(picture, width, height)
        return scaled if (height, width) == size else scaled.crop((left, top, left + size[1], top + size[0]))

    def shown_crop(self, picture: Image.Image, size: Size) -> Image.Image:
        """Returns the same part of the picture as `model_crop`, at a higher resolution for display."""
        width, height, left, top = self._crop(picture, size)
        x, y = picture.width / width, picture.height / height
        right, bottom = min(picture.width, (left + size[1]) * x), min(picture.height, (top + size[0]) * y)
        zoom = max(1, min(1024 / max(size), x, y))
        box = (max(0, left * x), max(0, top * y), right, bottom)
        return picture.resize((round(zoom * size[1]), round(zoom * size[0])), box=box, reducing_gap=2)

    def _crop(self, picture: Image.Image, size: Size) -> tuple[int, int, int, int]:
        """Returns the width and height that the picture is resized to, and the crop's left and top in that picture."""
        below, beside = self.margin or (0, 0)
        size = size[0] + below, size[1] + beside
        height, width = (math.floor(length / (self.crop_fraction or 1) + 1e-9) for length in size)
        if self.crop_mode != "squash" and height == width:
            width, height = (int(width * side / min(picture.size)) for side in picture.size)
        elif self.crop_mode != "squash":
            zoom = max(width / picture.width, height / picture.height)
            width, height = (round(zoom * side) for side in picture.size)
        whole = math.floor if self.crop_mode == "center_floor" else round
        return width, height, whole((width - size[1]) / 2), whole((height - size[0]) / 2)


def whole_grid(width: int, height: int, side: int) -> Grid:
    """Returns the grid of about `side` x `side` patches whose shape is closest to the picture's."""
    count = side * side
    aspect = min(max(width / height, 1 / count), count)
    ideal_rows, ideal_cols = side / math.sqrt(aspect), side * math.sqrt(aspect)

    def misfit(grid: Grid) -> float:
        rows, cols = grid
        return abs(math.log(cols / rows / aspect)) + abs(math.log(rows * cols / count))

    def around(ideal: float) -> set[int]:
        return {max(1, math.floor(ideal)), math.ceil(ideal - 1e-9)}

    return min(((rows, cols) for rows in around(ideal_rows) for cols in around(ideal_cols)), key=misfit)


def square_around(patch: int, side: int, grid: Grid) -> tuple[int, int]:
    """Returns the top row and left column of a square of `side` patches around a patch, moved to fit the grid."""
    row, col = divmod(patch, grid[1])
    top, left = (min(max(0, place - side // 2), count - side) for place, count in zip((row, col), grid, strict=True))
    return top, left


def to_tensor(picture: Image.Image) -> Tensor:
    """Returns the picture's bytes as [3, height, width]."""
    return torch.from_numpy(np.array(picture)).permute(2, 0, 1)


def to_picture(pixels: Tensor) -> Image.Image:
    return Image.fromarray(pixels.permute(1, 2, 0).cpu().numpy())


def to_patches(pixels: Tensor, grid: Grid) -> Tensor:
    """Cuts [..., channels, height, width] into [..., patches, channels, P, P], in reading order."""
    rows, cols = grid
    cut = pixels.unflatten(-1, (cols, -1)).unflatten(-3, (rows, -1))  # [..., C, rows, P, cols, P]
    return cut.movedim((-4, -2), (-5, -4)).flatten(-5, -4)
