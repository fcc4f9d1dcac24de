"""A forward pass whose non-linear factors count as constants for the gradient, so that it is linear in the tokens.

Plain gradients through a softmax, a norm's variance or an activation count some paths twice and cancel others.
Detaching those factors (Ali et al., 2022; Mehri et al., 2025) changes no output, and makes gradient × token equal that
token's share of the score.

A new kind of non-linear layer needs a rule here. A test builds every option of `ViTConfig`, and fails if the shares do
not add up to the score.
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
    variance = torch.linalg.vector_norm(centred.detach(), dim=-1, keepdim=True).square() / x.shape[-1]
    return torch.addcmul(bias, centred, weight * (variance + eps).rsqrt())


def _gelu(x: Tensor, approximate: str = "none") -> Tensor:
    constant = x.detach()
    return x * (F.gelu(constant, approximate=approximate) / constant).nan_to_num_(0.5)


def _sigmoid(x: Tensor) -> Tensor:
    return x.detach().sigmoid()


def _silu(x: Tensor, inplace: bool = False) -> Tensor:
    return x * x.detach().sigmoid()


def _tanh(x: Tensor) -> Tensor:
    constant = x.detach()
    return x * (constant.tanh() / constant).nan_to_num_(1)


def _swiglu(gate: Tensor, value: Tensor) -> Tensor:
    """Both factors of this product depend on the token, so each gets half of the gradient."""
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
    """A context in which the rules replace PyTorch's functions. It affects only its own thread, and not the model."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return _RULES.get(func, func)(*args, **kwargs or {})
