"""A pass in which every non-linear factor is held constant, so that what is left is linear in the tokens.

Plain gradients through a softmax, a norm's variance or an activation's gate count some paths twice
and cancel others. Holding them (Ali et al., 2022; Mehri et al., 2025) changes no output, and makes
gradient x token that token's share of the score. A new kind of part needs a rule here; a test builds
every choice that ViTConfig offers, and fails if the shares do not add up.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from vitdemo.model.variant_layers import swiglu


def _softmax(scores: Tensor, dim: int) -> Tensor:
    return scores.detach().softmax(dim)


def _layer_norm(x: Tensor, shape: Any, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    centred = x - x.mean(dim=-1, keepdim=True)
    spread = torch.linalg.vector_norm(centred.detach(), dim=-1, keepdim=True).square() / x.shape[-1]
    return torch.addcmul(bias, centred, weight * (spread + eps).rsqrt())


def _gelu(x: Tensor, approximate: str = "none") -> Tensor:
    held = x.detach()
    return x * (F.gelu(held, approximate=approximate) / held).nan_to_num_(0.5)


def _sigmoid(x: Tensor) -> Tensor:
    return x.detach().sigmoid()


def _silu(x: Tensor, inplace: bool = False) -> Tensor:
    return x * x.detach().sigmoid()


def _tanh(x: Tensor) -> Tensor:
    held = x.detach()
    return x * (held.tanh() / held).nan_to_num_(1)


def _swiglu(gate: Tensor, value: Tensor) -> Tensor:
    """A product of two factors that both depend on the token: each gets half."""
    opening = _silu(gate)
    return (opening * value.detach() + opening.detach() * value) / 2


def _normalize(x: Tensor, dim: int, **_: Any) -> Tensor:
    return x / x.detach().norm(dim=dim, keepdim=True)


_RULES: dict[Any, Callable[..., Tensor]] = {
    Tensor.softmax: _softmax,
    F.layer_norm: _layer_norm,
    F.gelu: _gelu,
    torch.sigmoid: _sigmoid,
    F.silu: _silu,
    torch.tanh: _tanh,
    swiglu: _swiglu,
    F.normalize: _normalize,
}


class LinearisedPass(TorchFunctionMode):
    """A context that acts on its own thread only, and leaves the model as it is."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return _RULES.get(func, func)(*args, **kwargs or {})
