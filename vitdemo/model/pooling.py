"""Between the last tokens and the classes: attention pooling, and the hidden layers of a head."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vitdemo.model.config import ViTConfig
from vitdemo.model.variant_layers import learned_tokens, make_mlp, make_norm


class AttentionPool(nn.Module):
    """SigLIP has no class token. After the last layer, one learned query gathers from all tokens."""

    def __init__(self, config: ViTConfig) -> None:
        super().__init__()
        self.heads, width = config.heads, config.width
        self.latent = learned_tokens(1, width)
        self.q, self.k, self.v, self.proj = (nn.Linear(width, width) for _ in range(4))
        self.norm = make_norm(config)
        self.mlp = make_mlp(config)

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """From [B, T, D] to what it gathers, [B, D], and its weights, [B, H, T]."""
        weights = self.attend(tokens)
        # The weights sum to 1, so the mean of the values is the value of the tokens' mean, which is less work.
        means = weights @ tokens  # [B, H, D]
        values = torch.einsum("bhd,hed->bhe", means, self.v.weight.unflatten(0, (self.heads, -1)))  # [B, H, D/H]
        x = self.proj(values.flatten(1) + self.v.bias)
        return x + self.mlp(self.norm(x)), weights

    def attend(self, tokens: Tensor) -> Tensor:
        """The keys' bias would add the same to every score, which the softmax ignores."""
        query = self.q(self.latent).view(self.heads, 1, -1)  # [H, 1, D/H]
        sought = (query @ self.k.weight.unflatten(0, (self.heads, -1)))[:, 0]  # [H, D]: the query, in a token's terms
        return (sought * query.shape[-1] ** -0.5 @ tokens.mT).softmax(dim=-1)


class UnitLength(nn.Module):
    """CLIP and SigLIP compare a picture and a phrase by their directions alone."""

    def forward(self, x: Tensor) -> Tensor:
        return F.normalize(x, dim=-1)


def make_head_layers(config: ViTConfig) -> nn.Sequential:
    """All of a head but its last layer. For most models that is nothing."""
    layers, width = nn.Sequential(), config.pooled_width
    for layer in config.head_layers:
        if isinstance(layer, int):
            layers.append(nn.Linear(width, layer))
            width = layer
        elif layer == "layer_norm":
            layers.append(nn.LayerNorm(width))
        else:
            steps = {"relu": nn.ReLU(), "gelu": nn.GELU(), "gelu_tanh": nn.GELU("tanh"), "silu": nn.SiLU()}
            layers.append({**steps, "tanh": nn.Tanh(), "unit": UnitLength()}[layer])
    return layers
