"""Measures the length of the vector that each token sends through each attention head.

The default rollout weights attention by these lengths (Kobayashi et al., 2020).
"""

from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from vitdemo.model.weight_cache import WeightCache

_GAINS: WeakKeyDictionary[nn.Linear, WeightCache[Tensor]] = WeakKeyDictionary()


def value_norms(projection: nn.Linear, values: Tensor) -> Tensor:
    """Returns the lengths [B, H, T] of the values [B, H, T, d] after attention's output projection."""
    heads, values = values.shape[1], values.detach()
    if values.is_cpu and not projection.weight.requires_grad:
        return (values @ value_gains(projection, heads, values.dtype)).norm(dim=-1).float()
    per_head = projection.weight.detach().T.unflatten(0, (heads, -1))  # [H, d, D]
    return (values.float() @ per_head).norm(dim=-1)


def value_gains(projection: nn.Linear, heads: int, dtype: torch.dtype) -> Tensor:
    """Returns a d × d matrix R for each head, such that |vR| = |Wv|, where W is the head's slice of the projection.

    R comes from the QR decomposition of W. Multiplying by it is H times less work.
    """

    def compute() -> Tensor:
        slices = projection.weight.unflatten(1, (heads, -1)).transpose(0, 1)  # [H, D, d]
        with torch.autocast("cpu", enabled=False):
            return torch.linalg.qr(slices, mode="r").R.mT.contiguous().to(dtype)

    return _GAINS.setdefault(projection, WeightCache(2)).get([projection.weight], dtype, compute)


def has_hooks(attention: nn.Module) -> bool:
    """Returns whether a hook could change what the heads send, after their values have been computed."""
    projection = attention.get_submodule("proj")
    return bool(attention._forward_hooks or projection._forward_pre_hooks or projection._forward_hooks)


def head_gains(projection: nn.Linear, mixed_values: Tensor, update: Tensor) -> Tensor:
    """Returns how strongly each head reached the tokens, [B, H]. That is normally 1, and 0 if a hook silenced it.

    Each head's result in `mixed_values` [B, H, T, d] is projected. Least squares then fits attention's real output,
    `update` [B, T, D], as a weighted sum of those results, so the hooks need not run again. A part that is the same for
    all tokens, such as a bias or a mean that replaces a head, says nothing about any patch and is left out.
    """
    per_head = projection.weight.detach().T.unflatten(0, (mixed_values.shape[1], -1))  # [H, d, D]
    parts = mixed_values.detach().float() @ per_head  # [B, H, T, D]
    parts, total = (
        (each - each.mean(dim=-2, keepdim=True)).flatten(-2).cpu().double() for each in (parts, update.detach().float())
    )
    gains = torch.linalg.lstsq(parts.mT, total[..., None], driver="gelsd").solution[..., 0]
    return gains.abs().round(decimals=2).float().to(update.device)  # rounding gives a silenced head exactly 0
