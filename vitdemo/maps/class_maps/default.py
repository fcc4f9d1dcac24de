"""Computes vitdemo's default class map: gradient × token in a linearised pass. docs/methods.md explains it."""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd import grad

from vitdemo.maps.block_shares import block_shares
from vitdemo.maps.class_map_method import ClassMapMethod
from vitdemo.maps.class_pass import ClassPass
from vitdemo.maps.linearised_pass import LinearisedPass
from vitdemo.maps.sinks import sinks


def default_map(class_pass: ClassPass) -> Tensor:
    return _smoothed(shares_of_the_score(class_pass).sum(dim=0))


def shares_of_the_score(class_pass: ClassPass) -> Tensor:
    """Returns each patch token's share of the score, [layers, rows, cols]. A negative share is evidence against.

    Only the last two thirds of the layers count, because earlier tokens still describe edges and colours. With
    attention pooling, the last half of the layers count, and so do the tokens that are pooled. An attention sink's
    share is about the whole picture and not its patch, so it is replaced by the median.
    """
    with LinearisedPass(class_pass.model.task.gives_values):
        trace = class_pass.trace(keep="attention")
    score = class_pass.score_with_lead(trace)
    depth = len(trace.layers)
    first = min(depth // 3, trace.attending_layers()[-1])  # After the last attention, no patch reaches the class token.
    states = trace.states[first:-1] if trace.pooling is None else trace.states[(depth + 1) // 2 :]
    gradients = grad(score, states)
    shares = torch.stack([torch.linalg.vecdot(x.detach(), g)[0] for x, g in zip(states, gradients, strict=True)])
    typical = shares[:, trace.prefix :].quantile(0.5, dim=1, keepdim=True)
    return trace.on_grid(torch.where(sinks(trace), typical, shares))


def _smoothed(heat: Tensor, neighbour: float = 0.25) -> Tensor:
    """Blurs a map with a 3 × 3 kernel, in which a cell counts 1 and the cell beside it counts `neighbour`."""
    line = heat.new_tensor([neighbour, 1, neighbour]) / (1 + 2 * neighbour)
    return F.conv2d(F.pad(heat[None], (1, 1, 1, 1), mode="replicate"), line.outer(line)[None, None])[0]


_OF_TOKENS = ClassMapMethod(
    label="Default",
    description="This is vitdemo’s own method. It splits the class’s score into one share for each patch.",
    caption="Orange or lit patches are evidence for “{label}”, and blue patches are evidence against it.",
    compute=default_map,
    shares=shares_of_the_score,
)
_OF_BLOCKS = replace(
    _OF_TOKENS, compute=lambda class_pass: block_shares(class_pass).sum(dim=0), shares=block_shares, needs=()
)
METHOD = replace(_OF_TOKENS, fallback=_OF_BLOCKS)
