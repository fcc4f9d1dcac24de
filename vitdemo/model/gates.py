"""Turns an `Intervention` into gates: the factors, 1 or 0, by which a block multiplies its heads and neurons."""

from typing import NamedTuple

import torch
from torch import Tensor

from vitdemo.errors import check_range
from vitdemo.intervention import Intervention
from vitdemo.model.config import ViTConfig


class Gates(NamedTuple):
    """What is switched off in one block. A gate of None leaves everything on, and costs no time."""

    heads: Tensor | None = None  # [H]. With [B, H], one picture runs with B different sets of heads
    neurons: Tensor | None = None  # one factor for each neuron of the MLP's hidden layer
    skipped: bool = False


ALL_ON = Gates()


def gates_of(intervention: Intervention, config: ViTConfig, depth: int, device: torch.device) -> list[Gates]:
    """Returns the gates of each layer, or raises an `InputError` if the network lacks a part that is named."""

    def factors(name: str, pairs: tuple[tuple[int, int], ...], count: int) -> dict[int, Tensor]:
        by_layer: dict[int, Tensor] = {}
        for layer, index in pairs:
            check_range("layer", layer, depth)
            check_range(name, index, count)
            by_layer.setdefault(layer, torch.ones(count))[index] = 0
        return {layer: gate.to(device) for layer, gate in by_layer.items()}

    for layer in intervention.layers:
        check_range("layer", layer, depth)
    heads = factors("head", intervention.heads, config.heads)
    neurons = factors("neuron", intervention.neurons, config.mlp_width)
    return [Gates(heads.get(layer), neurons.get(layer), layer in intervention.layers) for layer in range(depth)]


def gated(values: Tensor, gate: Tensor | None) -> Tensor:
    """Multiplies values by a gate, and keeps their precision."""
    return values if gate is None else values * gate.to(values.dtype)
