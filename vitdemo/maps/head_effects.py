"""Measures what a class's log-odds lose without each attention head, and without each layer.

An effect is the log-odds with a part on, minus the log-odds with it off, while all other switches stay as they are. For
a part that is already off, it is therefore what the class would gain if the part were switched on again.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd import grad

from vitdemo.maps.class_pass import ClassPass
from vitdemo.model.config import ViTConfig
from vitdemo.model.families.vit_family import precision_for
from vitdemo.model.gates import Gates, gates_of
from vitdemo.model.trace import Trace, tokens_read

TOKENS_AT_ONCE = 1600  # A larger batch no longer fits in the processor's cache, and is no faster.


class Effects(NamedTuple):
    """The effects of all heads and layers. A negative effect means that the class does better without the part."""

    heads: Tensor  # [layers, heads]
    layers: Tensor  # [layers]
    exact: Tensor  # [layers]: whether a layer's effects, its heads' and its own, are exact and no longer estimates

    @staticmethod
    def unknown(config: ViTConfig) -> "Effects":
        depth = config.depth
        return Effects(torch.zeros(depth, config.heads), torch.zeros(depth), torch.zeros(depth, dtype=torch.bool))


class _Passes:
    """Runs the blocks of a ViT from any layer on, without recording a trace."""

    def __init__(self, class_pass: ClassPass) -> None:
        self.class_pass, self.network = class_pass, class_pass.model.vit
        self.config, device = self.network.config, class_pass.pixels.device
        self.angles = self.network.angles(class_pass.grid, class_pass.intervention)
        self.gates = gates_of(class_pass.intervention, self.config, device)
        all_on = torch.ones(self.config.heads, device=device)
        self.heads_on = torch.stack([all_on if each.heads is None else each.heads for each in self.gates])

    def block(self, layer: int, x: Tensor, gates: Gates) -> Tensor:
        if gates.skipped:
            return x
        block: Any = self.network.blocks[layer]
        outputs = tokens_read(self.config, block) if layer == self.config.depth - 1 else None
        with precision_for(self.class_pass.intervention):
            return block(x, outputs=outputs, angles=self.angles, gates=gates, keeps_weights=False)[0]

    def log_odds(self, x: Tensor, first_layer: int) -> Tensor:
        """Returns the log-odds [B] that follow from the tokens [B, T, D] which enter `first_layer`."""
        for layer in range(first_layer, self.config.depth):
            x = self.block(layer, x, self.gates[layer])
        return self.class_pass.log_odds(self.network.classify(x))


def estimated_effects(class_pass: ClassPass, trace: Trace) -> Effects:
    """Estimates all effects from one pass, as the gradient of the log-odds with respect to each part's gate."""
    with torch.inference_mode(False), torch.enable_grad():
        passes = _Passes(class_pass)
        x, heads_on = trace.states[0].clone(), passes.heads_on.requires_grad_()
        layers_on = x.new_tensor([float(not each.skipped) for each in passes.gates], requires_grad=True)
        for layer, gates in enumerate(passes.gates):
            after = passes.block(layer, x, Gates(heads_on[layer], gates.neurons))
            x = x[:, : after.shape[1]].lerp(after, layers_on[layer])
        heads, layers = grad(passes.log_odds(x, len(passes.gates))[0], (heads_on, layers_on))
    return Effects(heads.cpu(), layers.cpu(), torch.zeros(len(layers), dtype=torch.bool))


@torch.inference_mode()
def with_exact_layer(known: Effects, class_pass: ClassPass, trace: Trace, layer: int, skips: bool = True) -> Effects:
    """Returns `known` with the exact effects of one layer's heads, and with `skips` also that of the whole layer.

    The passes start from the tokens that enter this layer in `trace`, because nothing changes before that. The heads
    run as one batch, which shares the layer's attention.
    """
    passes, effects = _Passes(class_pass), Effects(*(each.clone() for each in known))
    x, gates, on = trace.states[layer], passes.gates[layer], passes.heads_on[layer]

    def fall_with(changed: Gates) -> Tensor:
        return class_pass.log_odds(trace.logits) - passes.log_odds(passes.block(layer, x, changed), layer + 1)

    if not gates.skipped:
        flipped = (on - torch.eye(len(on), device=on.device)).abs()  # Row h has head h switched the other way.
        batches = flipped.split(max(1, TOKENS_AT_ONCE // x.shape[1]))
        falls = torch.cat([fall_with(gates._replace(heads=batch)) for batch in batches])
        effects.heads[layer] = torch.where(on > 0, falls, -falls)
    if skips:
        [fall] = fall_with(gates._replace(skipped=not gates.skipped))
        effects.layers[layer] = -fall if gates.skipped else fall
    effects.exact[layer] = True
    return effects
