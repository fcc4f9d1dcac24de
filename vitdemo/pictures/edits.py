"""Defines `Edits`, the what-if experiments: changing a picture, and switching parts of the model off."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from vitdemo.errors import InputError, check_range
from vitdemo.intervention import PART_KINDS, Intervention
from vitdemo.pictures.framing import Grid
from vitdemo.shuffling import shuffled


class EditGrid(NamedTuple):
    """The grid and patch size in which edits count their patches and pixels."""

    grid: Grid
    patch_size: int


@dataclass(frozen=True)
class Edits:
    """Changes to make before a picture is explained.

    The picture is shifted first, then patches are erased, and then all patches are shuffled. An erased patch therefore
    moves in the shuffle. Layers, heads and neurons count from 0.
    """

    shift: tuple[int, int] = (0, 0)  # (right, down) in the model's pixels. The picture wraps around at its edges
    shuffle: int | None = None  # the seed by which the patches are shuffled
    erased: tuple[int, ...] = ()  # the patches to erase, numbered in reading order from 0
    positions: bool = True  # whether the model gets its position embeddings
    heads: tuple[tuple[int, int], ...] = ()  # (layer, head) of each attention head to switch off
    layers: tuple[int, ...] = ()  # the layers to skip
    neurons: tuple[tuple[int, int], ...] = ()  # (layer, neuron) of each neuron of an MLP to switch off

    def __post_init__(self) -> None:
        if self.shuffle is not None:
            check_range("seed to shuffle by", self.shuffle, 2**32)
        for pixels in self.shift:
            check_range("shift of", pixels, 2 * 10**6 + 1, first=-(10**6))
        try:  # The parts are sorted, so that the same ones make an equal value in any order.
            for name, parts in self.switches.items():
                object.__setattr__(self, name, tuple(sorted({*map(PART_KINDS[name].checked, parts)})))
        except (TypeError, ValueError) as error:
            raise InputError(
                "Give heads and neurons as pairs of a layer and an index, and layers as whole numbers, "
                "as in heads=[(10, 2)], layers=[9], neurons=[(6, 700)]."
            ) from error

    @property
    def intervention(self) -> Intervention:
        """The edits that act inside the network, and not on the pixels."""
        return Intervention(self.positions, **self.switches)

    @property
    def switches(self) -> dict[str, Any]:
        """The parts that are switched off, by the name of their field. They make sense for one model only."""
        return {name: getattr(self, name) for name in PART_KINDS}

    @property
    def has_switches(self) -> bool:
        return any(self.switches.values())

    def only_switches(self) -> "Edits":
        return Edits(**self.switches)

    def without_switches(self) -> "Edits":
        return replace(self, **Edits().switches)

    @property
    def changes_pixels(self) -> bool:
        return any(self.shift) or self.shuffle is not None or bool(self.erased)

    def apply(self, pixels: Tensor, on: EditGrid, blank: Tensor | float = 0.0) -> Tensor:
        """Edits a picture [channels, height, width] of any size, over which the grid `on` is stretched.

        Pixels are moved or blanked and never resampled, so an edit changes nothing but what it names.
        """
        if any(self.shift):
            zoom_down, zoom_across = (pixels.shape[axis + 1] / (on.grid[axis] * on.patch_size) for axis in (0, 1))
            pixels = pixels.roll((round(self.shift[1] * zoom_down), round(self.shift[0] * zoom_across)), dims=(1, 2))
        if self.shuffle is not None:
            pixels = _rearranged(pixels, on.grid, self.order(on.grid))
        return erase(pixels, self.holes(on.grid), blank) if self.erased else pixels

    def order(self, grid: Grid) -> Tensor:
        """Returns the number of the patch that stands at each place after the shuffle, [patches]."""
        count = grid[0] * grid[1]
        return torch.arange(count) if self.shuffle is None else shuffled(count, self.shuffle)

    def holes(self, grid: Grid) -> Tensor:
        """Returns a mask [rows, cols] that is true wherever an erased patch stands after the shuffle."""
        for patch in self.erased:
            check_range("patch", patch, grid[0] * grid[1])
        return patch_mask(self.erased, grid).flatten()[self.order(grid)].view(grid)


def patch_mask(patches: Sequence[int], grid: Grid) -> Tensor:
    """Returns a mask [rows, cols] that is true at these patches, which are numbered in reading order."""
    mask = torch.zeros(grid[0] * grid[1], dtype=torch.bool)
    mask[list(patches)] = True
    return mask.view(grid)


def marked_patches(mask: Tensor) -> list[int]:
    """Returns the numbers of the patches at which a mask [rows, cols] is true. It is the inverse of `patch_mask`."""
    return mask.flatten().nonzero()[:, 0].tolist()


def erase(pixels: Tensor, holes: Tensor, blank: Tensor | float = 0.0) -> Tensor:
    """Blanks the patches of [channels, height, width] at which `holes` [rows, cols] is true."""
    row_of, col_of = (_cells(pixels.shape[axis + 1], holes.shape[axis])[0] for axis in (0, 1))
    return torch.where(holes[row_of][:, col_of].to(pixels.device), blank, pixels)


def _rearranged(pixels: Tensor, grid: Grid, order: Tensor) -> Tensor:
    """Puts the patch `order[i]` at place i. A patch that is a pixel smaller than its new place repeats its edge."""
    (row_of, tops), (col_of, lefts) = (_cells(pixels.shape[axis + 1], grid[axis]) for axis in (0, 1))
    source = order.view(grid)[row_of][:, col_of]  # [height, width]: the patch that each pixel comes from
    source_row, source_col = source // grid[1], source % grid[1]
    down = torch.arange(len(row_of)) - tops[row_of]  # how far each pixel lies inside its patch
    across = torch.arange(len(col_of)) - lefts[col_of]
    y = torch.minimum(tops[source_row] + down[:, None], tops[source_row + 1] - 1)
    x = torch.minimum(lefts[source_col] + across, lefts[source_col + 1] - 1)
    return pixels[:, y, x]


def _cells(length: int, count: int) -> tuple[Tensor, Tensor]:
    """Divides `length` pixels evenly into `count` cells. Returns the cell of each pixel, and the cells' edges."""
    edges = (2 * length * torch.arange(count + 1) + count) // (2 * count)
    return torch.arange(count).repeat_interleave(edges.diff()), edges
