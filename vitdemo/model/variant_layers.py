"""Small layers that other ViTs add to those of vit.py, such as DropPath, LayerScale and gated MLPs."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import wrap_torch_function

from vitdemo.model.config import ViTConfig
from vitdemo.model.gates import gated
from vitdemo.model.vit import MLP


class TokenBatchNorm(nn.BatchNorm1d):
    """Normalises each of the D features over all tokens of all pictures in the batch."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.flatten(0, -2)).view_as(x)


class DropPath(nn.Module):
    """Drops a whole residual branch for some pictures during training: stochastic depth (Huang et al., 2016)."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, branch: Tensor) -> Tensor:
        if not (self.training and self.rate):
            return branch
        kept = torch.rand(len(branch), 1, 1, device=branch.device) >= self.rate  # one draw for each picture
        return branch * kept / (1 - self.rate)


class LayerScale(nn.Module):
    """Multiplies each feature of a residual branch by a learned factor (Touvron et al., 2021)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gamma = nn.Parameter(torch.ones(width))

    def forward(self, x: Tensor) -> Tensor:
        return x * self.gamma


class QuickGELU(nn.Module):
    """The approximation of GELU that OpenAI's CLIP was trained with."""

    def forward(self, x: Tensor) -> Tensor:
        return x * torch.sigmoid(1.702 * x)


@wrap_torch_function(lambda gate, value: (gate, value))  # this lets linearised_pass.py replace it
def swiglu(gate: Tensor, value: Tensor) -> Tensor:
    return F.silu(gate) * value


class SwiGLU(nn.Module):
    """An activation in which one half of the features gates the other half (Shazeer, 2020)."""

    def forward(self, x: Tensor) -> Tensor:
        return swiglu(*x.chunk(2, dim=-1))


class SwitchableMLP(MLP):
    """The MLP of vit.py, in which single neurons can be switched off."""

    def activations(self, x: Tensor) -> Tensor:
        return self.act(self.fc1(x))  # [B, T, D] -> [B, T, 4·D]

    def forward(self, x: Tensor, gate: Tensor | None = None) -> Tensor:
        return self.fc2(gated(self.activations(x), gate))


class GatedMLP(nn.Module):
    """The MLP of EVA-02 and of the larger DINO models, with SwiGLU for GELU. EVA-02 may add a norm inside it."""

    def __init__(self, config: ViTConfig) -> None:
        super().__init__()
        self.fc1 = nn.Linear(config.width, 2 * config.mlp_width)
        self.act = SwiGLU()
        has_norm = config.mlp == "gated_with_norm"
        self.norm = nn.LayerNorm(config.mlp_width, config.norm_eps) if has_norm else nn.Identity()
        self.fc2 = nn.Linear(config.mlp_width, config.width)

    def forward(self, x: Tensor, gate: Tensor | None = None) -> Tensor:
        return self.fc2(self.norm(gated(self.act(self.fc1(x)), gate).float()))


class UnitLength(nn.Module):
    """Scales a vector to length 1. CLIP and SigLIP compare a picture and a phrase by their directions alone."""

    def forward(self, x: Tensor) -> Tensor:
        return F.normalize(x, dim=-1)


_ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "gelu": nn.GELU,
    "gelu_tanh": partial(nn.GELU, "tanh"),
    "quick_gelu": QuickGELU,
    "relu": nn.ReLU,
    "silu": nn.SiLU,
    "tanh": nn.Tanh,
    "sigmoid": nn.Sigmoid,
    "unit": UnitLength,
    "none": nn.Identity,
}


def learned_tokens(count: int, width: int) -> nn.Parameter:
    """Returns learned tokens, or rows of a position table, [1, count, D]. They start as small random numbers."""
    return nn.Parameter(torch.empty(1, count, width).uniform_(-0.03, 0.03))


def make_norm(config: ViTConfig) -> nn.Module:
    if config.norm == "batch":
        return TokenBatchNorm(config.width)
    return nn.LayerNorm(config.width, eps=config.norm_eps)


def make_mlp(config: ViTConfig) -> MLP:
    """Returns the MLP of vit.py, with the activation function that the config names."""
    mlp = SwitchableMLP(config)
    mlp.act = _ACTIVATIONS[config.activation]()
    return mlp


def make_head_layers(config: ViTConfig) -> nn.Sequential:
    """Returns the classifier's hidden layers. Most models have none."""
    layers, width = nn.Sequential(), config.pooled_width
    for layer in config.head_layers:
        if isinstance(layer, int):
            layers.append(nn.Linear(width, layer))
            width = layer
        else:
            layers.append(nn.LayerNorm(width) if layer == "layer_norm" else _ACTIVATIONS[layer]())
    return layers
