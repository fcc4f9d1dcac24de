"""Counts the arithmetic in one forward pass. A multiplication with its addition counts as two FLOPs.

Only matrix products and convolutions are counted.
"""

from collections.abc import Callable
from functools import cache

import torch
from torch import nn

from vitdemo.model.config import ViTConfig
from vitdemo.model.hybrid_stems import make_stem
from vitdemo.pictures.framing import Grid


def vit_gigaflops(config: ViTConfig, grid: Grid, patch_size: int, skipped_layers: int = 0) -> float:
    """Returns the cost of one pass of a ViT over this grid, in billions of FLOPs."""
    patches = grid[0] * grid[1]
    patch_size = max(patch_size, config.patch_size)  # Smaller patches are enlarged to the trained size.
    stem_per_pixel, channels = _stem_cost(config)
    tokens, width = patches + config.prefix, config.width
    embedding = patches * channels * (patch_size // config.stem_stride) ** 2 * width
    mlp_matrices = 2 if config.mlp == "plain" else 3
    block = tokens * width * (4 * width + mlp_matrices * config.mlp_width + 2 * tokens)
    blocks = (config.depth - skipped_layers) * block
    head = width * config.classes * (tokens if config.pool == "flatten" else 1)
    return (stem_per_pixel * patches * patch_size**2 + 2 * (embedding + blocks + head)) / 1e9


def flops_per_pixel(make_network: Callable[[], nn.Module], channels: int = 3) -> float:
    """Measures a network whose cost grows with the picture's area. It runs on the meta device, with no numbers."""
    from torch.utils.flop_counter import FlopCounterMode  # It is slow to import, and pure ViTs do without it.

    with torch.device("meta"):
        network = make_network().eval()
        with FlopCounterMode(display=False) as counter:
            network(torch.empty(1, channels, 224, 224))
    return counter.get_total_flops() / 224**2


@cache
def _stem_cost(config: ViTConfig) -> tuple[float, int]:
    """Returns the FLOPs per pixel of the CNN in front of a hybrid, and the number of channels that come out."""
    if config.stem == "none":
        return 0, config.channels
    with torch.device("meta"):
        stem, channels = make_stem(config)
    return flops_per_pixel(lambda: stem, config.channels), channels
