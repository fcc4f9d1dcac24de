"""A forward pass whose non-linear factors count as constants for the gradient, so that it is linear in the tokens.

Plain gradients through a softmax, a norm's variance or an activation count some paths twice and cancel others.
Detaching those factors (Ali et al., 2022; Mehri et al., 2025) changes no output, and makes gradient × token equal that
token's share of the score.

A new kind of non-linear layer needs a rule here. A test builds every option of `ViTConfig`, and fails if the shares do
not add up to the score.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from vitdemo.model.variant_layers import swiglu

GATE_WIDTH = 0.2  # A soft ReLU opens over about this share of the standard deviation of its input.


def _constant(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Returns the rule for a function whose result is only ever a factor: a weight, a gate or the scale of a norm."""
    return lambda x, *args, **kwargs: function(x.detach(), *args, **kwargs)


def _attention(function: Callable[..., Any]) -> Callable[..., Any]:
    """Returns the rule for a fused attention. Its weights are constant if its queries and keys are."""
    return lambda query, key, *args, **kwargs: function(query.detach(), key.detach(), *args, **kwargs)


def _activation(function: Callable[..., Tensor], slope_at_zero: float) -> Callable[..., Tensor]:
    """Returns the rule for an activation that is zero at zero: it is x times the constant f(x) / x."""

    def rule(x: Tensor, inplace: bool = False, **options: Any) -> Tensor:
        constant = x.detach()
        return x * (function(constant, **options) / constant).nan_to_num_(slope_at_zero)

    return rule


def _layer_norm(x: Tensor, shape: Any, weight: Tensor | None, bias: Tensor | None, eps: float) -> Tensor:
    axes = tuple(range(-len(shape), 0))
    centred = x - x.mean(dim=axes, keepdim=True)
    variance = torch.linalg.vector_norm(centred.detach(), dim=axes, keepdim=True).square() / math.prod(shape)
    scale = (variance + eps).rsqrt() if weight is None else weight * (variance + eps).rsqrt()
    return centred * scale if bias is None else torch.addcmul(bias, centred, scale)


def _silu(x: Tensor, inplace: bool = False) -> Tensor:
    return x * x.detach().sigmoid()


def _swiglu(gate: Tensor, value: Tensor) -> Tensor:
    """Both factors of this product depend on the token, so each gets half of the gradient."""
    opening = _silu(gate)
    return (opening * value.detach() + opening.detach() * value) / 2


def _normalize(x: Tensor, p: float = 2, dim: int = 1, eps: float = 1e-12, out: None = None) -> Tensor:
    return x / x.detach().norm(p, dim=dim, keepdim=True).clamp_min(eps)


_FACTORS = (Tensor.softmax, torch.softmax, F.softmax, Tensor.sigmoid, torch.sigmoid, F.hardsigmoid)
_RULES: dict[Any, Callable[..., Any]] = {
    **{function: _constant(function) for function in _FACTORS},
    F.scaled_dot_product_attention: _attention(F.scaled_dot_product_attention),
    F.multi_head_attention_forward: _attention(F.multi_head_attention_forward),
    F.layer_norm: _layer_norm,
    F.gelu: _activation(F.gelu, 0.5),
    F.silu: _silu,
    torch.tanh: _activation(torch.tanh, 1),
    swiglu: _swiglu,
    F.normalize: _normalize,
}


class LinearisedPass(TorchFunctionMode):
    """A context in which the rules replace PyTorch's functions. It affects only its own thread, and not the model.

    A regressor's value may itself come from a sigmoid, or from a softmax over bins. With `gives_values`, those keep
    their gradients when they act on one vector for each picture.
    """

    def __init__(self, gives_values: bool = False) -> None:
        super().__init__()
        self._gives_values = gives_values

    rules = _RULES

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        if func in self.rules and "input" in kwargs:  # The rules take the input by its position.
            args = (kwargs.pop("input"),)
        if self._gives_values and func in _FACTORS and args[0].ndim <= 2:
            return func(*args, **kwargs)
        return self.rules.get(func, func)(*args, **kwargs)


def _soft_relu(x: Tensor, inplace: bool = False) -> Tensor:
    """Returns ReLU's own output, with the gradient of a smooth gate such as GELU has."""
    if not x.requires_grad or x.ndim < 3:  # The classifier's own layers keep their exact gradient.
        return F.relu(x, inplace)
    constant = x.detach()
    gate = (constant / (GATE_WIDTH * constant.std()).clamp_min(1e-30)).sigmoid_()
    output = constant.relu().addcmul_(x - constant, gate)
    return x.copy_(output) if inplace else output


class SoftGatedPass(LinearisedPass):
    """A linearised pass in which ReLU opens gradually. A hard gate makes the gradient of a deep CNN noisy."""

    rules = _RULES | dict.fromkeys((F.relu, torch.relu, Tensor.relu), _soft_relu)
