"""The Muon optimiser (Jordan et al., 2024), which makes each matrix's momentum update nearly orthogonal.

Torch has one too, but it always computes in bf16, which is fifteen times slower on CPUs that emulate it.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.9
NEWTON_SCHULZ_STEPS, NEWTON_SCHULZ = 5, (3.4445, -4.7750, 2.0315)


class Muon(torch.optim.Optimizer):
    """Optimises matrices. A convolution's kernel counts as a matrix with a row for each output channel."""

    def __init__(self, weights: Iterable[Tensor], weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__(weights, {"lr": 1e-3, "weight_decay": weight_decay})
        self.dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        [group] = self.param_groups
        by_shape = defaultdict(list)  # Matrices of the same shape are orthogonalised in one batch.
        for weight in group["params"]:
            if weight.grad is not None:
                gradient = weight.grad.movedim(1, -1).flatten(1)
                if not self.state[weight]:
                    self.state[weight]["momentum_buffer"] = torch.zeros_like(gradient)
                momentum = self.state[weight]["momentum_buffer"].lerp_(gradient, 1 - MOMENTUM)
                by_shape[gradient.shape].append((weight, gradient.lerp(momentum, MOMENTUM)))  # Nesterov momentum
        for shape, pairs in by_shape.items():
            weights, updates = zip(*pairs, strict=True)
            rate = group["lr"] * 0.2 * math.sqrt(max(shape))  # This matches the size of AdamW's steps.
            for weight, update in zip(weights, _orthogonal(torch.stack(updates).to(self.dtype)), strict=True):
                rows = weight.mul_(1 - group["lr"] * group["weight_decay"]).movedim(1, -1)
                rows.sub_(update.reshape(rows.shape), alpha=rate)


def _orthogonal(matrices: Tensor) -> Tensor:
    """Brings the singular values of [count, m, n] matrices near 1, by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT).mT
    x = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp_min(1e-7)
    a, b, c = NEWTON_SCHULZ
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
