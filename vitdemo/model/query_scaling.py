"""Scales the queries of a ViT that runs on smaller patches, and so on more tokens, than it was trained on.

A softmax over more tokens gives flatter weights. Longer queries make them sharp again (Jin et al., 2023).
"""

import math
from typing import Any

import torch
from torch import Tensor, nn

from vitdemo.model.adapters import sharing_weights
from vitdemo.model.traced_vit import TracedViT


class ScaledQueries(nn.Module):
    """Wraps the linear layer that makes the queries, keys and values, and multiplies the queries by `factor`."""

    def __init__(self, qkv: nn.Module, factor: float) -> None:
        super().__init__()
        self.qkv, self.factor = qkv, factor

    def forward(self, x: Tensor) -> Tensor:
        queries, keys, values = self.qkv(x).chunk(3, dim=-1)
        return torch.cat([queries * self.factor, keys, values], dim=-1)


def sharpened(network: TracedViT, patch_size: int) -> TracedViT:
    """Returns a network with scaled queries that shares all weights. For S/16 at patch size 8 the factor is 1.12."""
    config = network.config
    patches = math.prod(length // patch_size for length in config.input_size)
    factor = math.sqrt(math.log(patches) / math.log(max(config.patches, 4)))
    duplicate = sharing_weights(network)
    blocks: Any = duplicate.blocks
    for block in blocks:
        block.attn.qkv = ScaledQueries(block.attn.qkv, factor)
    return duplicate
