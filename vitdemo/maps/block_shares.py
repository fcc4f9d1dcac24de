"""Computes the default class map of a network that runs as it is. docs/methods.md explains it."""

from contextlib import nullcontext
from typing import cast

import torch
from torch import Tensor
from torch.autograd import grad

from vitdemo.maps.class_pass import ClassPass
from vitdemo.maps.linearised_pass import SoftGatedPass
from vitdemo.model.as_is import AsIsNetwork
from vitdemo.model.stages import resized, run_blocks

DAMPING = 0.5  # Each block passes on this share of what it adds to the gradient.


def block_shares(class_pass: ClassPass) -> Tensor:
    """Returns each cell's share of the score, [blocks, rows, cols]. A negative share is evidence against.

    A share is gradient × activation at a block's output in a linearised pass. Only the last two thirds of the blocks
    count, because earlier ones still describe edges and colours. If the linearised pass cuts a block off from the
    score, as it does where a sigmoid is an activation and not a gate, the plain gradients are used.
    """
    network, (rows, cols) = cast(AsIsNetwork, class_pass.model.network), class_pass.grid
    stages = network.stages
    for rules in (SoftGatedPass(class_pass.model.task.gives_values), nullcontext()):
        with rules:
            answer = run_blocks(network, class_pass.pixels[None], stages, stages.blocks[len(stages.blocks) // 3 :])
        gradients = _damped_gradients(class_pass.score_with_lead(answer), [block.tensor for block in answer.blocks])
        if gradients:
            break
    shares = []
    for (tensor, as_map), gradient in zip(answer.blocks, gradients, strict=True):
        own = (as_map(tensor.detach()).float() * as_map(gradient)).sum(dim=1)  # [1, rows, cols], on the block's grid
        shares.append(resized(own, class_pass.grid) * (own.numel() / (rows * cols)))  # Resizing keeps the total.
    return torch.cat(shares)


def _damped_gradients(score: Tensor, outputs: list[Tensor]) -> tuple[Tensor, ...]:
    """Returns the gradient at each block's output, with less weight on the paths through many residual branches.

    Every branch adds noise to the gradient, while a skip connection passes it on as it is. So the part of a gradient
    that is parallel to the next block's is kept, and the rest is damped. That needs no knowledge of a block's inside.
    The result is empty if the score does not depend on every block.
    """
    if not score.requires_grad:
        return ()
    later = score.new_empty(0)

    def damp(gradient: Tensor) -> Tensor:
        nonlocal later
        own = gradient.float()
        if own.shape == later.shape:
            parallel = later * ((own * later).sum() / later.square().sum()).nan_to_num(0, 0, 0)
            own = parallel.lerp(own, DAMPING)
        later = own
        return own.to(gradient.dtype)

    for output in outputs:
        output.register_hook(damp)
    gradients = grad(score, outputs, allow_unused=True)
    return () if any(each is None for each in gradients) else gradients
