"""Measures what a class's log-odds lose without each attention head, and without each layer.

An effect is the log-odds with a part on, minus the log-odds with it off, while all other switches stay as they are. For
a part that is already off, it is therefore what the class would gain if the part were switched on again.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import grad

from vitdemo.maps.class_pass import ClassPass
from vitdemo.model.families.vit_family import precision_for
from vitdemo.model.gates import Gates
from vitdemo.model.trace import Trace, tokens_read

TOKENS_AT_ONCE = 1600  # A larger batch no longer fits in the processor's cache, and is no faster.


class Ablation:
    """Measures the effects on one class. A negative effect means that the class does better without the part.

    An exact effect needs a pass of its own. That pass starts from the tokens which enter the part's layer in `trace`,
    because nothing changes before them.
    """

    @torch.inference_mode(False)  # The estimate's gradient cannot pass through angles made in inference mode.
    def __init__(self, class_pass: ClassPass, trace: Trace) -> None:
        self._class_pass, self._trace, self._network = class_pass, trace, class_pass.model.vit
        self._angles = self._network.angles(class_pass.grid, class_pass.intervention)
        self.layers = range(len(trace.layers))

    @torch.inference_mode(False)
    @torch.enable_grad()
    def estimate(self) -> Tensor:
        """Estimates the effects of all heads, [layers, heads], as the gradient of the log-odds by each head's gate.

        A whole layer has no estimate, because its gradient has the wrong sign almost as often as the right one.
        """
        # A trace is made in inference mode, so a gradient can pass only through new tokens and gates.
        x, all_gates = self._trace.states[0].clone(), self._network.gates(self._class_pass.intervention)
        heads_on = torch.stack([self._head_gate(gates) for gates in all_gates]).requires_grad_()
        if all(gates.skipped for gates in all_gates):
            return torch.zeros(heads_on.shape)
        for layer, gates in enumerate(all_gates):
            x = self._block(layer, x, gates._replace(heads=heads_on[layer]))
        return grad(self._class_pass.log_odds(self._network.classify(x))[0], heads_on)[0].cpu()

    @torch.inference_mode()
    def of_heads(self, layer: int) -> Tensor:
        """Returns the exact effects of one layer's heads, [heads]. They run in batches, which share its attention."""
        gates = self._trace.layers[layer].gates
        on = self._head_gate(gates)
        if gates.skipped:
            return torch.zeros(len(on))
        flipped = (on - torch.eye(len(on), device=on.device)).abs()  # Row h has head h switched the other way.
        batches = flipped.split(max(1, TOKENS_AT_ONCE // self._trace.states[layer].shape[1]))
        falls = torch.cat([self._fall(layer, gates._replace(heads=batch)) for batch in batches])
        return torch.where(on > 0, falls, -falls).cpu()

    @torch.inference_mode()
    def of_layer(self, layer: int) -> Tensor:
        """Returns the exact effect of a whole layer, [1]."""
        gates = self._trace.layers[layer].gates
        fall = self._fall(layer, gates._replace(skipped=not gates.skipped)).cpu()
        return -fall if gates.skipped else fall

    def _fall(self, layer: int, changed: Gates) -> Tensor:
        """Returns how far the log-odds [B] fall if one layer runs with other gates."""
        x = self._block(layer, self._trace.states[layer], changed)
        for later in self.layers[layer + 1 :]:
            x = self._block(later, x, self._trace.layers[later].gates)
        return self._class_pass.log_odds(self._trace.logits) - self._class_pass.log_odds(self._network.classify(x))

    def _block(self, layer: int, x: Tensor, gates: Gates) -> Tensor:
        if gates.skipped:
            return x
        block: Any = self._network.blocks[layer]
        outputs = tokens_read(self._network.config, block) if layer == self.layers[-1] else None
        with precision_for(self._class_pass.intervention):
            return block(x, outputs=outputs, angles=self._angles, gates=gates, keeps_weights=False)[0]

    def _head_gate(self, gates: Gates) -> Tensor:
        return self._class_pass.pixels.new_ones(self._network.config.heads) if gates.heads is None else gates.heads
