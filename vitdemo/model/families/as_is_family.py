"""How networks that run as they are get built, run and measured. They give all that needs no attention matrix."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from vitdemo.errors import InputError
from vitdemo.intervention import Intervention
from vitdemo.model import bf16_layers
from vitdemo.model.as_is import AsIsConfig, AsIsNetwork
from vitdemo.model.families.family import Family, Layout, Output
from vitdemo.model.module_copies import independent_copy
from vitdemo.model.stages import BlockPass, resized, run_blocks
from vitdemo.model.trace import Keep, Trace
from vitdemo.pictures.framing import Grid, Size, whole_grid

MOST_OBLONG = 3  # A longer picture is squeezed to this aspect ratio, since deep stages would leave it no rows.


class AsIsFamily(Family[AsIsConfig]):
    key = "as_is"
    step_name = "stage"

    def make(self) -> nn.Module:
        if not self.config.blueprint:
            raise InputError("Only its owner’s code can build this network.")
        return AsIsNetwork(self.config, self.config.blueprint.make())

    def build(self, weights: dict[str, Tensor]) -> nn.Module:
        """Builds the network in real memory, because it may compute buffers that are not among its weights."""
        network = self.make()
        network.load_state_dict(weights)
        return network.eval()

    def run(self, network: Any, pixels: Tensor, grid: Grid, intervention: Intervention, keep: Keep) -> Output:
        return Output(*network.run(pixels))

    def last_blocks(self, network: Any, pixels: Tensor, grid: Grid, intervention: Intervention) -> BlockPass:
        """Keeps the last block. If it has a class token, its patches may never be read, so some before it are kept."""
        stages = network.stages
        layout = stages.blocks[-1].layout
        return run_blocks(network, pixels, stages, stages.blocks[-4 if layout.prefix or layout.suffix else -1 :])

    def features(
        self, network: Any, pixels: Tensor, grid: Grid, intervention: Intervention, trace: Trace | None
    ) -> list[Tensor]:
        """Resizes each stage's feature map to the grid."""
        stages, count = network.stages, self.config.stages
        ends = (stages.ends[:1] * count + stages.ends)[-count:]  # A saved config may count other stages than are found.
        blocks = run_blocks(network, pixels, stages, ends).blocks
        return [resized(as_map(tensor)[0].float(), grid).flatten(1).T for tensor, as_map in blocks]

    @property
    def layout(self) -> Layout:
        return Layout(depth=self.config.stages)

    def gigaflops(self, grid: Grid, patch_size: int, intervention: Intervention) -> float:
        return self.config.gigaflops * math.prod(self.pixel_size(grid, patch_size)) / math.prod(self.config.input_size)

    @property
    def takes_any_grid(self) -> bool:
        return self.config.size_step is not None

    def takes_grid(self, grid: Grid) -> bool:
        height, width = self.config.input_size
        own = height // self.config.patch_size, width // self.config.patch_size
        is_large_enough = min(grid) >= min(self.whole_grid(MOST_OBLONG, 1, own[0]))
        return grid == own or (self.takes_any_grid and is_large_enough and not any(n % self._step for n in grid))

    def whole_grid(self, width: int, height: int, side: int) -> Grid:
        width, height = min(width, MOST_OBLONG * height), min(height, MOST_OBLONG * width)
        rows, cols = whole_grid(width, height, side // self._step)
        return rows * self._step, cols * self._step

    @property
    def _step(self) -> int:
        """The number of cells by which a side of the grid can grow."""
        return (self.config.size_step or self.config.patch_size) // self.config.patch_size

    def pixel_size(self, grid: Grid, patch_size: int) -> Size:
        """Gives back any pixels that fill no whole cell, such as the last 3 of 227. The cells stretch over them."""
        height, width = self.config.input_size
        return grid[0] * patch_size + height % patch_size, grid[1] * patch_size + width % patch_size

    def with_two_logits(self, network: Any) -> nn.Module:
        return AsIsNetwork(replace(self.config, classes=2, has_one_logit=True), network.inner).eval()

    def with_sigmoid(self, network: Any, has_two_logits: bool) -> nn.Module:
        classes = 1 if has_two_logits else self.config.classes
        config = replace(self.config, classes=classes, has_one_logit=False, ending=None)
        return AsIsNetwork(config, network.inner).eval()

    def plain_copy(self, network: Any) -> nn.Module:
        copy = independent_copy(network)
        bf16_layers.switch_to_fp32(copy)
        return copy

    def accelerate(self, network: Any, dtype: torch.dtype) -> None:
        if dtype == torch.bfloat16:
            bf16_layers.switch_to_bf16(network)

    def has_bf16(self, network: Any) -> bool:
        return bool(bf16_layers.plain_linear_layers(network))

    def is_accurate_in_bf16(self, network: Any, photos: Callable[[], Tensor], multi_label: bool) -> bool:
        return bf16_layers.keeps_its_answers(network, photos(), multi_label)

    def why_not_rebuilt(self, network: Any) -> str | None:
        """Builds the network from its blueprint and its weights, and compares the two on random pixels."""
        if not (blueprint := self.config.blueprint):
            return "it is not just one network of timm, torchvision or Transformers"
        plain = self.plain_copy(network)
        try:
            rebuilt = self.build(plain.state_dict())
        except (RuntimeError, TypeError, ValueError, AssertionError):
            return f"its layers are not those of {blueprint.architecture}"
        seed = torch.Generator().manual_seed(0)
        pixels = torch.randn(1, self.config.channels, *self.config.input_size, generator=seed)
        with torch.no_grad():
            expected, got = plain(pixels), rebuilt(pixels)
        is_same = expected.shape == got.shape and (expected - got).abs().max() <= 1e-4 * expected.abs().max()
        return None if is_same else f"it gives other numbers than {blueprint.architecture} does with the same weights"
