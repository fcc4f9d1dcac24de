"""Position embeddings: the fixed sine and cosine table, and how a table is resized to another grid of patches."""

import math
from dataclasses import dataclass
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vitdemo.model.config import ViTConfig
from vitdemo.pictures.framing import Grid

Interpolation = Literal["antialiased", "bicubic", "corner_aligned"]  # all three are bicubic
RotaryResizing = Literal["extend", "stretch"]  # on another grid, the angles keep either their step or their range


def sincos_positions(grid: Grid, width: int) -> Tensor:
    """Returns a table [rows * cols, width] of sines and cosines of the row and the column, at many frequencies."""
    waves = math.ceil(width / 4)
    frequencies = 100.0 ** -torch.linspace(0, 1, waves)  # text models use 10,000, but a grid is far shorter
    coordinates = torch.cartesian_prod(torch.arange(grid[0]), torch.arange(grid[1]))  # [N, 2]
    angles = coordinates[:, None, :, None] * frequencies[:, None, None]  # [N, waves, 2, 1]
    return torch.cat([angles.sin(), angles.cos()], dim=-1).flatten(1)[:, :width]


@dataclass(frozen=True, eq=False)
class LibraryResizing:
    """Describes how a model's own library runs it on pictures of another size. The defaults are timm's."""

    interpolation: Interpolation = "antialiased"
    rotary: RotaryResizing = "extend"
    drops_margin: bool = False  # whether it ignores the pixels that are left over after the last whole patch
    table: Tensor | None = None  # [rows, cols, D]: the library's position table, if ours is a resized copy of it

    def resize(self, table: Tensor, grid: Grid) -> Tensor:
        """Interpolates [rows, cols, D] to `grid`."""
        planes = table.permute(2, 0, 1)[None].float().cpu()  # MPS lacks this interpolation
        aligns, antialiases = self.interpolation == "corner_aligned", self.interpolation == "antialiased"
        resized = F.interpolate(planes, grid, mode="bicubic", align_corners=aligns, antialias=antialiases)
        return resized[0].permute(1, 2, 0)


class PositionFitter(nn.Module):
    """Turns a position table for the trained grid, [1, rows, D], into a row for each token on any grid, [T, D].

    The table's first rows belong to the prefix tokens, such as the class token. One without a row gets zeros.
    """

    def __init__(self, config: ViTConfig, library: LibraryResizing | None = None) -> None:
        super().__init__()
        self.trained, self.prefix = config.table_grid or config.grid, config.prefix
        self.stretches = config.table_grid is not None
        self.library = library  # if it is given, its rule replaces `fit_positions`

    def forward(self, table: Tensor, grid: Grid) -> Tensor:
        in_front, patches = table[0].tensor_split([-math.prod(self.trained)])
        if self.library:
            theirs = patches.unflatten(0, self.trained) if self.library.table is None else self.library.table
            patches = self.library.resize(theirs, grid).flatten(0, 1).to(table)
        else:
            patches = fit_positions(patches, self.trained, grid, self.stretches)
        return F.pad(torch.cat([in_front, patches]), (0, 0, self.prefix - len(in_front), 0))


def fit_positions(table: Tensor, trained: Grid, grid: Grid, stretches: bool = False) -> Tensor:
    """Turns a table with a row for each patch of the `trained` grid into one for `grid`, [rows * cols, D].

    Along an axis that shrinks, the centre of the table is cut out, so that neighbours stay as far apart as in training.
    Interpolating there would cost 10 to 25 points of accuracy. An axis that grows is interpolated. `stretches` marks a
    table that was interpolated in training too, and such a table is always interpolated.
    """
    if grid == trained:
        return table
    rows, cols = trained if stretches else map(min, grid, trained)
    top, left = (trained[0] - rows) // 2, (trained[1] - cols) // 2
    block = table.unflatten(0, trained)[top : top + rows, left : left + cols]
    if (rows, cols) != grid:
        block = LibraryResizing().resize(block, grid).to(table)
    return block.flatten(0, 1)
