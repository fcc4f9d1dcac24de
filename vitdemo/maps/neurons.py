"""Finds the neurons of an MLP that fire most on one patch, and the patch on which each neuron fires most.

Attention sinks are left out of every comparison. Some neurons fire hugely on them, whatever the patch shows.
"""

import torch
from torch import Tensor

from vitdemo.model.config import ViTConfig


def firing(activations: Tensor, config: ViTConfig) -> Tensor:
    """Returns how strongly neurons fire. Without a function like GELU at the end, either sign counts as firing."""
    return activations if config.mlp == "plain" and config.activation != "none" else activations.abs()


def top_neurons(strengths: Tensor, is_sink: Tensor, patch: int, count: int) -> list[int]:
    """Returns the neurons of [patches, neurons] that most exceed their own mean on one patch, the strongest first.

    A neuron that fires on everything says nothing about the patch, and so it is left out.
    """
    excess = strengths[patch] - strengths[~is_sink].mean(dim=0)  # [neurons]
    chosen = excess.argsort(descending=True, stable=True)[:count]
    return chosen[strengths[patch, chosen].argsort(descending=True, stable=True)].tolist()


def strongest_patches(strengths: Tensor, is_sink: Tensor) -> tuple[Tensor, Tensor]:
    """Returns each neuron's greatest strength in [patches, neurons], and the patch where it has it."""
    peaks, patches = strengths.masked_fill(is_sink[:, None], -torch.inf).max(dim=0)
    return peaks, patches
