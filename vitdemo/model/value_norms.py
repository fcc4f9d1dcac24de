"""The size of what each token sends through each head, by which the default rollout weighs attention."""

from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from vitdemo.model.weight_cache import WeightCache

_GAINS: WeakKeyDictionary[nn.Linear, WeightCache[Tensor]] = WeakKeyDictionary()


def value_norms(projection: nn.Linear, values: Tensor) -> Tensor:
    """From the values [B, H, T, D/H] and attention's output projection to [B, H, T]."""
    heads, values = values.shape[1], values.detach()
    if values.is_cpu and not projection.weight.requires_grad:
        return (values @ value_gains(projection, heads, values.dtype)).norm(dim=-1).float()
    per_head = projection.weight.detach().T.unflatten(0, (heads, -1))  # [H, D/H, D]
    return (values.float() @ per_head).norm(dim=-1)


def value_gains(projection: nn.Linear, heads: int, dtype: torch.dtype) -> Tensor:
    """For each head's slice W of the projection, a small square R with |vR| = |Wv|, which is H times less work."""

    def compute() -> Tensor:
        slices = projection.weight.unflatten(1, (heads, -1)).transpose(0, 1)  # [H, D, D/H]
        with torch.autocast("cpu", enabled=False):
            return torch.linalg.qr(slices, mode="r").R.mT.contiguous().to(dtype)

    return _GAINS.setdefault(projection, WeightCache(2)).get([projection.weight], dtype, compute)


def has_hooks(attention: nn.Module) -> bool:
    """Whether a hook might change what the heads send after their values were made."""
    projection = attention.get_submodule("proj")
    return bool(attention._forward_hooks or projection._forward_pre_hooks or projection._forward_hooks)


def head_gains(projection: nn.Linear, mixed_values: Tensor, update: Tensor) -> Tensor:
    """Finds how strongly each head really reached the tokens, [B, H]: 1 as usual, and 0 if a hook silenced it.

    The heads' results `mixed_values` [B, H, T, D/H] are projected, and attention's `update` [B, T, D] is fitted
    as their weighted sum by least squares. So the hooks are not run a second time. What is the same for all tokens,
    such as a bias or a mean put in a head's place, carries nothing of any patch and is left out.
    """
    per_head = projection.weight.detach().T.unflatten(0, (mixed_values.shape[1], -1))  # [H, D/H, D]
    parts = mixed_values.detach().float() @ per_head  # [B, H, T, D]
    parts, total = (
        (each - each.mean(dim=-2, keepdim=True)).flatten(-2).cpu().double() for each in (parts, update.detach().float())
    )
    gains = torch.linalg.lstsq(parts.mT, total[..., None], driver="gelsd").solution[..., 0]
    return gains.abs().round(decimals=2).float().to(update.device)  # rounded, so that a silent head has exactly 0
