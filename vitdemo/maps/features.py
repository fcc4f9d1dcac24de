"""Turns tokens into colours, and measures how alike two tokens are. docs/methods.md explains both."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

FIRST_ROUNDS, LATER_ROUNDS = 4, 2  # rounds of power iteration for the last layer, and for each other layer
CONTRAST = 1.8


def similarities(of: Tensor, to: Tensor) -> Tensor:
    """Returns the cosine similarity [n, m] between each row of `of` [n, D] and each row of `to` [m, D]."""
    return F.normalize(of, dim=-1) @ F.normalize(to, dim=-1).mT


def token_colours(layers: Sequence[Tensor], is_sink: Tensor, before: Tensor | None = None) -> Tensor:
    """Returns colours [layers, N, 3] from 0 to 1 for each layer's tokens [N, D]. Similar tokens look alike.

    Red, green and blue span the three directions in which the tokens vary most. Exact principal components would swap
    their order and signs from one picture to the next. Power iteration from a fixed start is used instead, because its
    result changes little when the tokens change little.

    Each layer starts from the colours of the layer after it. The last layer starts from `before`, its colours in a
    video's previous frame, if they are given. Attention sinks get colours, but do not affect the directions.
    """
    weights = (~is_sink).float()[:, None] / (~is_sink).sum().clamp_min(1)
    directions = torch.randn(layers[-1].shape[-1], 3, generator=torch.Generator().manual_seed(0))
    colours: list[Tensor] = []
    for layer in reversed(layers):
        tokens = F.normalize(layer, dim=-1)
        tokens = tokens - (weights * tokens).sum(dim=0)
        if colours:
            scores = colours[-1]
        else:
            start = tokens @ directions if before is None else before - (weights * before).sum(dim=0)
            scores = _whitened(start, weights)
        for _ in range(LATER_ROUNDS if colours else FIRST_ROUNDS):
            scores = _whitened(tokens @ (tokens.T @ (weights * scores)), weights)
        colours.append(scores)
    return (CONTRAST * torch.stack(colours[::-1])).sigmoid()


def _whitened(scores: Tensor, weights: Tensor) -> Tensor:
    """Makes the columns of [N, 3] uncorrelated and of standard deviation 1, with the least rotation (ZCA whitening)."""
    variances, axes = torch.linalg.eigh((scores.T @ (weights * scores)).double())
    deviations = variances.clamp_min(1e-6 * variances.max() + 1e-30).sqrt()
    return scores @ ((axes / deviations) @ axes.T).float()
