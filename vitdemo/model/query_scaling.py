"""Sharper attention for patches smaller than in training.

Among more tokens, the same scores give flatter weights. Longer queries undo that (Jin et al., 2023).
"""

import math
from typing import Any

import torch
from torch import Tensor, nn

from vitdemo.model.adapters import sharing_weights
from vitdemo.model.traced_vit import TracedViT


class LongerQueries(nn.Module):
    def __init__(self, qkv: nn.Module, factor: float) -> None:
        super().__init__()
        self.qkv, self.factor = qkv, factor

    def forward(self, x: Tensor) -> Tensor:
        queries, keys, values = self.qkv(x).chunk(3, dim=-1)
        return torch.cat([queries * self.factor, keys, values], dim=-1)


def sharpened(network: TracedViT, patch_size: int) -> TracedViT:
    """A network that shares all weights with this one. For S/16 at size 8 its queries are 1.12 times as long."""
    config = network.config
    patches = math.prod(length // patch_size for length in config.input_size)
    factor = math.sqrt(math.log(patches) / math.log(max(config.patches, 4)))
    duplicate = sharing_weights(network)
    blocks: Any = duplicate.blocks
    for block in blocks:
        block.attn.qkv = LongerQueries(block.attn.qkv, factor)
    return duplicate
