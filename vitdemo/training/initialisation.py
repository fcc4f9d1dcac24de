"""Initial weights with which a small ViT attends to nearby patches from the start. They save a minute of training."""

import torch
from torch import nn

from vitdemo.model.positions import sincos_positions
from vitdemo.model.traced_vit import TracedViT


@torch.no_grad()
def initialise_mimetically(network: TracedViT) -> None:
    """Sets sine-cosine positions, and the mimetic initialisation of attention by Trockman and Kolter (2023).

    The keys equal the queries, so a token attends to similar tokens. Their positions make nearby tokens similar.
    """
    config = network.config
    if config.position == "learned":
        network.pos_embed[0, config.prefix :] = sincos_positions((config.side, config.side), config.width)
    if config.stem == "none":
        network.patch_embed.proj.weight.mul_(2)  # A patch's content then weighs as much as its position.
    for block in network.blocks:
        query, key, value = block.get_parameter("attn.qkv.weight").chunk(3)
        key.copy_(nn.init.orthogonal_(query))
        block.get_parameter("attn.proj.weight").copy_(-nn.init.orthogonal_(value, gain=0.6).T)
