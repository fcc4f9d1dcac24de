"""Runs a network and keeps the outputs of some of its blocks."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from vitdemo.model.stages.finding import Block
from vitdemo.model.stages.watching import Call, Watchable, run_watched


class BlockOutput(NamedTuple):
    tensor: Tensor  # in the network's own layout
    as_map: Callable[[Tensor], Tensor]  # It turns this tensor, or its gradient, into [B, channels, rows, cols].


class BlockPass(NamedTuple):
    """The result of one forward pass. While gradients are on, it can be differentiated with respect to each block."""

    logits: Tensor  # [B, classes]
    embedding: Tensor  # [B, D]
    blocks: list[BlockOutput]


def run_blocks(network: Watchable, pixels: Tensor, blocks: Sequence[Block]) -> BlockPass:
    """Runs pixels [B, channels, h, w], and keeps what these blocks return."""
    kept: dict[Block, Tensor] = {}

    def keep(call: Call, module: nn.Module, outputs: list[Tensor]) -> None:
        kept.update({block: _tracked(outputs[block.output]) for block in blocks if block.call == call})

    logits, embedding = run_watched(network, pixels, keep, {block.call.path for block in blocks})
    size = pixels.shape[2], pixels.shape[3]
    found = [BlockOutput(kept.pop(block), partial(block.layout.as_map, picture=size)) for block in blocks]
    return BlockPass(logits, embedding, found)


def _tracked(tensor: Tensor) -> Tensor:
    """Makes autograd record from this tensor on, so that the layers before the first wanted block cost it nothing.

    It adds a zero that needs a gradient. `requires_grad_` would forbid the network to change the tensor in place.
    """
    if torch.is_grad_enabled() and not tensor.requires_grad:
        tensor += tensor.new_zeros((), requires_grad=True)
    return tensor
