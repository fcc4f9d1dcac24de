"""Runs a network and keeps the outputs of some of its blocks."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vitdemo.model.stages.finding import Block, Stages
from vitdemo.model.stages.layouts import Size
from vitdemo.model.stages.watching import Call, Watchable, run_watched


class BlockOutput(NamedTuple):
    tensor: Tensor  # in the network's own layout
    as_map: Callable[[Tensor], Tensor]  # It turns this tensor, or its gradient, into [B, channels, rows, cols].


class BlockPass(NamedTuple):
    """The result of one forward pass. While gradients are on, it can be differentiated with respect to each block."""

    logits: Tensor  # [B, classes]
    embedding: Tensor  # [B, D]
    blocks: list[BlockOutput]


def run_blocks(network: Watchable, pixels: Tensor, stages: Stages, blocks: Sequence[Block]) -> BlockPass:
    """Runs pixels [B, channels, h, w], and keeps what these of the network's blocks return.

    Gradients start one block earlier, because a module may use its own result before it returns it.
    """
    first = stages.blocks.index(blocks[0])
    watched, kept = [*stages.blocks[max(0, first - 1) : first], *blocks], dict[Block, Tensor]()

    def keep(call: Call, module: nn.Module, outputs: list[Tensor]) -> None:
        kept.update({block: _tracked(outputs[block.output]) for block in watched if block.call == call})

    start = pixels if first else _tracked(pixels.clone())
    logits, embedding = run_watched(network, start, keep, {block.call.path for block in watched})
    size = pixels.shape[2], pixels.shape[3]
    found = [BlockOutput(kept[block], partial(block.layout.as_map, picture=size)) for block in blocks]
    kept.clear()  # The hooks may wait for the garbage collector.
    return BlockPass(logits, embedding, found)


def resized(maps: Tensor, grid: Size) -> Tensor:
    """Returns maps [channels, rows, cols] on another grid. Finer maps are averaged, and coarser ones interpolated."""
    is_finer = maps.shape[1] >= grid[0] and maps.shape[2] >= grid[1]
    return F.interpolate(maps[None], grid, mode="area" if is_finer else "bilinear")[0]


def _tracked(tensor: Tensor) -> Tensor:
    """Makes autograd record from this tensor on, so that the layers before the first wanted block cost it nothing.

    It adds a zero that needs a gradient. `requires_grad_` would forbid the network to change the tensor in place.
    """
    if torch.is_grad_enabled() and not tensor.requires_grad:
        tensor += tensor.new_zeros((), requires_grad=True)
    return tensor
