"""The small parts of a block."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import wrap_torch_function

from vitdemo.model.config import ViTConfig
from vitdemo.model.vit import MLP


class TokenBatchNorm(nn.BatchNorm1d):
    """Normalises each of the D features over all tokens of all pictures in the batch."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.flatten(0, -2)).view_as(x)


class DropPath(nn.Module):
    """While training, drops a whole residual branch for some pictures (Huang et al., 2016)."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, branch: Tensor) -> Tensor:
        if not (self.training and self.rate):
            return branch
        kept = torch.rand(len(branch), 1, 1, device=branch.device) >= self.rate  # one coin per picture
        return branch * kept / (1 - self.rate)


class LayerScale(nn.Module):
    """A learned gain per feature on a residual branch."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gamma = nn.Parameter(torch.ones(width))

    def forward(self, x: Tensor) -> Tensor:
        return x * self.gamma


class QuickGELU(nn.Module):
    """The approximation of GELU that OpenAI's CLIP was trained with."""

    def forward(self, x: Tensor) -> Tensor:
        return x * torch.sigmoid(1.702 * x)


@wrap_torch_function(lambda gate, value: (gate, value))  # so that the linearised pass can have a rule for it
def swiglu(gate: Tensor, value: Tensor) -> Tensor:
    return F.silu(gate) * value


class Gate(nn.Module):
    """Half of the numbers say how much of the other half passes (Shazeer, 2020)."""

    def forward(self, x: Tensor) -> Tensor:
        return swiglu(*x.chunk(2, dim=-1))


class GatedMLP(nn.Module):
    """In place of the MLP, in EVA-02 and the larger DINO models. EVA-02 may have a norm inside it."""

    def __init__(self, config: ViTConfig) -> None:
        super().__init__()
        self.fc1 = nn.Linear(config.width, 2 * config.mlp_width)
        self.act = Gate()
        self.norm = (
            nn.LayerNorm(config.mlp_width, config.norm_eps) if config.mlp == "gated_with_norm" else nn.Identity()
        )
        self.fc2 = nn.Linear(config.mlp_width, config.width)

    def forward(self, x: Tensor) -> Tensor:
        return self.fc2(self.norm(self.act(self.fc1(x)).float()))


def learned_tokens(count: int, width: int) -> nn.Parameter:
    """[1, count, D]: tokens, or rows of the position table, that start as small random numbers."""
    return nn.Parameter(torch.empty(1, count, width).uniform_(-0.03, 0.03))


def make_norm(config: ViTConfig) -> nn.Module:
    if config.norm == "batch":
        return TokenBatchNorm(config.width)
    return nn.LayerNorm(config.width, eps=config.norm_eps)


def make_mlp(config: ViTConfig) -> MLP:
    """Returns the MLP of vit.py, with the activation function that the config names."""
    mlp = MLP(config)
    mlp.act = {
        "gelu": nn.GELU(),
        "gelu_tanh": nn.GELU("tanh"),
        "quick_gelu": QuickGELU(),
        "none": nn.Identity(),
    }[config.activation]
    return mlp
