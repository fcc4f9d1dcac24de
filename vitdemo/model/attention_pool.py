"""Attention pooling, which models such as SigLIP use in place of a class token."""

import torch
from torch import Tensor, nn

from vitdemo.model.config import ViTConfig
from vitdemo.model.variant_layers import learned_tokens, make_mlp, make_norm


class AttentionPool(nn.Module):
    """After the last block, one learned query attends to all tokens, and an MLP transforms the result."""

    def __init__(self, config: ViTConfig) -> None:
        super().__init__()
        self.heads, width = config.heads, config.width
        self.latent = learned_tokens(1, width)
        self.q, self.k, self.v, self.proj = (nn.Linear(width, width) for _ in range(4))
        self.norm = make_norm(config)
        self.mlp = make_mlp(config)

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the pooled vector [B, D] of the tokens [B, T, D], and the attention weights [B, H, T]."""
        weights = self.attention_weights(tokens)
        # The weights sum to 1, so averaging the tokens and then projecting them equals averaging their values.
        # This order is less work.
        means = weights @ tokens  # [B, H, D]
        values = torch.einsum("bhd,hed->bhe", means, self.v.weight.unflatten(0, (self.heads, -1)))  # [B, H, D/H]
        x = self.proj(values.flatten(1) + self.v.bias)
        return x + self.mlp(self.norm(x)), weights

    def attention_weights(self, tokens: Tensor) -> Tensor:
        """Returns the weight of each token in each head, [B, H, T].

        The key matrix is applied to the one query, and not to every token, which gives the same scores. The keys' bias
        would add the same number to every score, and the softmax ignores that.
        """
        query = self.q(self.latent).view(self.heads, 1, -1)  # [H, 1, D/H]
        projected = (query @ self.k.weight.unflatten(0, (self.heads, -1)))[:, 0]  # [H, D]
        return (projected * query.shape[-1] ** -0.5 @ tokens.mT).softmax(dim=-1)
