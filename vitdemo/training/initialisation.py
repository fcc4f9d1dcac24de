"""Starting weights that save a small ViT its first minute: it looks nearby before it has learned to."""

import torch
from torch import nn

from vitdemo.model.positions import sincos_positions
from vitdemo.model.traced_vit import TracedViT


@torch.no_grad()
def initialise_mimetically(network: TracedViT) -> None:
    """Sin-cos positions, and a mimetic start for attention, after Trockman and Kolter (2023).

    With keys equal to queries, a token attends to those that are like it, and that includes being near.
    """
    config = network.config
    if config.position == "learned":
        network.pos_embed[0, config.prefix :] = sincos_positions((config.side, config.side), config.width)
    if config.stem == "none":
        network.patch_embed.proj.weight.mul_(2)  # so that what a patch shows weighs as much as where it is
    for block in network.blocks:
        query, key, value = block.get_parameter("attn.qkv.weight").chunk(3)
        key.copy_(nn.init.orthogonal_(query))
        block.get_parameter("attn.proj.weight").copy_(-nn.init.orthogonal_(value, gain=0.6).T)
