"""Rotary position embeddings (Su et al., 2021), as used by EVA-02 and DINOv3.

Nothing is added to the tokens. In every layer, each pair of numbers in a query or a key is rotated by an angle that
grows with its patch's row or column. The product of a query and a key then depends on how far apart their patches are.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from vitdemo.model.config import ViTConfig
from vitdemo.model.positions import LibraryResizing
from vitdemo.pictures.framing import Grid


def rotary_angles(config: ViTConfig, grid: Grid, library: LibraryResizing | None = None) -> Tensor:
    """Returns the angles [T, d/2]. Half of them follow the row and half the column. Prefix tokens get zeros."""
    waves = config.width // config.heads // 4
    frequencies = config.rotary_base ** -(torch.arange(waves) / waves)
    if config.rotary == "by_picture":  # two full turns from edge to edge, however many patches there are
        along = [4 * math.pi * ((torch.arange(count) + 0.5) / count - 0.5) for count in grid]
    else:
        spacings = [trained / count for trained, count in zip(config.grid, grid, strict=True)]
        if library is None:  # a larger grid is squeezed into the trained range, and a smaller one is not stretched
            spacings = [min(1, spacing) for spacing in spacings]
        elif library.rotary == "extend":
            spacings = [1, 1]
        steps = (config.rotary_scale * spacing for spacing in spacings)
        along = [step * torch.arange(count).float() for step, count in zip(steps, grid, strict=True)]
    angles = torch.cartesian_prod(*along)[:, :, None] * frequencies  # [N, 2, waves]
    return F.pad(angles.flatten(1), (0, 0, config.prefix, 0))


def rotate(vectors: Tensor, angles: Tensor) -> Tensor:
    """Rotates queries or keys [B, H, T, d]. Number i of a vector's first half is paired with number i of its second."""
    x, y = vectors.chunk(2, dim=-1)
    cos, sin = angles.cos(), angles.sin()
    return torch.cat([x * cos - y * sin, y * cos + x * sin], dim=-1).to(vectors.dtype)
