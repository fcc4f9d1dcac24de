"""How ViTs are built, run and measured. They give everything that vitdemo can show."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from vitdemo.errors import InputError
from vitdemo.intervention import Intervention
from vitdemo.model.acceleration import accelerate, full_precision
from vitdemo.model.capabilities import Capabilities
from vitdemo.model.config import ViTConfig
from vitdemo.model.cost import vit_gigaflops
from vitdemo.model.families.family import Family, Layout, Output
from vitdemo.model.stages import BlockOutput, BlockPass
from vitdemo.model.trace import Keep, Trace
from vitdemo.model.traced_vit import TracedViT
from vitdemo.pictures.framing import Grid


class ViTFamily(Family[ViTConfig]):
    key = "vit"
    step_name = "layer"
    gives = Capabilities(attention=True, tokens=True, switches=True, patch_size=True, fine_tuning=True)

    def make(self) -> nn.Module:
        return TracedViT(self.config)

    def run(self, network: nn.Module, pixels: Tensor, grid: Grid, intervention: Intervention, keep: Keep) -> Output:
        return Output.of_trace(_trace(network, pixels, grid, intervention, keep))

    def last_blocks(self, network: nn.Module, pixels: Tensor, grid: Grid, intervention: Intervention) -> BlockPass:
        """Keeps the tokens that the last attention reads, since no later patch token reaches the class token."""
        trace = _trace(network, pixels.requires_grad_(), grid, intervention, keep="everything")
        tokens = trace.layers[trace.attending_layers()[-1]].activations.inputs  # [1, T, D]
        return BlockPass(trace.logits, trace.embedding, [BlockOutput(tokens, lambda batch: trace.on_grid(batch.mT))])

    def features(
        self, network: Any, pixels: Tensor, grid: Grid, intervention: Intervention, trace: Trace | None
    ) -> list[Tensor]:
        """Passes each layer's patch tokens through the network's final norm."""
        # A pass may have skipped the last layer's patch tokens, which the classifier does not read.
        if trace is None or trace.states[-1].shape != trace.states[0].shape:
            trace = _trace(network, pixels, grid, intervention, keep="tokens")
        return list(network.norm(torch.cat(trace.states[1:]))[:, trace.prefix :])

    def gigaflops(self, grid: Grid, patch_size: int, intervention: Intervention) -> float:
        """Leaves out skipped layers. A head or a neuron that is off is still computed, and then multiplied by zero."""
        return vit_gigaflops(self.config, grid, patch_size, skipped_layers=len(intervention.layers))

    def tokens(self, grid: Grid) -> int:
        return grid[0] * grid[1] + self.config.prefix

    @property
    def layout(self) -> Layout:
        return Layout(self.config.depth, self.config.heads, self.config.mlp_width, is_hybrid=self.config.stem != "none")

    @property
    def takes_any_grid(self) -> bool:
        return self.config.pool != "flatten"

    def with_two_logits(self, network: Any) -> nn.Module:
        weights = {
            key: torch.cat([-tensor, tensor]) / 2 if key.startswith(("head.", "head_dist.")) else tensor
            for key, tensor in network.state_dict().items()
        }
        return ViTFamily(replace(self.config, classes=2)).build(weights).eval()

    def with_sigmoid(self, network: Any, has_two_logits: bool) -> nn.Module:
        """Makes the head's last layer a hidden one. The sigmoid follows it, and then a layer that changes nothing."""
        if self.config.distilled:
            raise InputError("vitdemo cannot open a regressor that has both a distillation token and a final sigmoid.")
        weights, steps = network.state_dict(), self.config.head_layers
        count = 1 if has_two_logits else self.config.classes
        for key, unchanging in (("weight", torch.eye(count)), ("bias", torch.zeros(count))):
            last, weights[f"head.{key}"] = weights[f"head.{key}"], unchanging
            weights[f"head_layers.{len(steps)}.{key}"] = 2 * last[1:] if has_two_logits else last
        config = replace(self.config, classes=count, head_layers=(*steps, count, "sigmoid"))
        return ViTFamily(config).build(weights).eval()

    def accelerate(self, network: Any, dtype: torch.dtype) -> None:
        accelerate(network, dtype)


def precision_for(intervention: Intervention) -> AbstractContextManager[None]:
    """Returns the context in which the blocks of a pass with this intervention must run."""
    return full_precision() if intervention.needs_full_precision else nullcontext()


def _trace(network: nn.Module, pixels: Tensor, grid: Grid, intervention: Intervention, keep: Keep) -> Trace:
    with precision_for(intervention):
        return network(pixels, grid, intervention, keep)
