"""Finds out what a network takes and gives, by running it on random pixels."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from vitdemo.loading.converting.foreign_model import scores_in
from vitdemo.loading.converting.unsupported import UnsupportedPart
from vitdemo.model.as_is import AsIsConfig, AsIsNetwork
from vitdemo.model.blueprint import Blueprint
from vitdemo.model.families.as_is_family import MOST_OBLONG, AsIsFamily
from vitdemo.model.module_copies import copy_sharing_weights
from vitdemo.model.outputs import LastEnding
from vitdemo.model.stages import Stages, find_stages
from vitdemo.pictures.framing import Size

USUAL_STRIDE = 32  # Most networks halve the picture five times, and may drop its edge unless its sides are multiples.
MOST_GIGAFLOPS = 350  # for one pass. Finding the stages of a network above this has taken over 14 GB.
FEWEST_ROWS = 4  # A last stage with fewer would lose much of an oblong picture, so the picture is squeezed instead.
_LAYERS = nn.Linear | nn.Conv1d | nn.Conv2d


def input_channels(network: nn.Module) -> int:
    """Returns 1 for a network whose first convolution takes grey pictures, and otherwise 3."""
    first = next((part for part in network.modules() if isinstance(part, nn.Conv2d)), None)
    return 1 if first is not None and first.in_channels == 1 else 3


def noise(channels: int, size: Size, count: int = 1) -> Tensor:
    return torch.randn(count, channels, *size, generator=torch.Generator().manual_seed(0))


def output_of(network: nn.Module, pixels: Tensor, watch: Callable[[Any], object] | None = None) -> Any:
    """Returns what a copy of the network gives for these pixels. `watch` can add hooks to the copy."""
    copy = copy_sharing_weights(network)
    if watch:
        watch(copy)
    try:
        with torch.no_grad():
            return copy(pixels.clone())
    except Exception as error:  # This is the user's own code, which can fail in any way.
        shape = " × ".join(map(str, pixels.shape[2:]))
        cause = f"{type(error).__name__}: {str(error)[:300]}"
        raise UnsupportedPart(f"it does not give scores for a picture of {shape} pixels ({cause})") from error


def scores_of(network: nn.Module, pixels: Tensor, watch: Callable[[Any], object] | None = None) -> Tensor:
    """Returns the scores in `output_of`, as [B, outputs]."""
    output = output_of(network, pixels, watch)
    scores = scores_in(output)
    if scores is None or not scores.is_floating_point():
        shown = f"a tensor of the shape {list(output.shape)}" if isinstance(output, Tensor) else "no tensor of floats"
        raise UnsupportedPart(f"it returns {shown}, and not one row of scores for each picture")
    if len(pixels) > 1 and (scores.ndim == 0 or len(scores) != len(pixels)):
        raise UnsupportedPart(f"for {len(pixels)} pictures it returns scores of the shape {list(scores.shape)}")
    return scores.reshape(len(pixels), -1)


def measured(
    inner: nn.Module,
    channels: int,
    size: Size,
    has_head: bool = True,
    blueprint: Blueprint | None = None,
    cell_size: int | None = None,
) -> AsIsNetwork:
    """Returns the network wrapped with the config that was measured for it."""
    from torch.utils.flop_counter import FlopCounterMode  # It is slow to import.

    pixels, layers = noise(channels, size, count=2), list[tuple[str, nn.Module]]()

    def list_layers(copy: nn.Module) -> None:
        for path, part in copy.named_modules():
            if isinstance(part, _LAYERS):
                part.register_forward_hook(lambda part, *_, path=path: layers.append((path, part)))

    with FlopCounterMode(display=False) as counter:
        alone = scores_of(inner, pixels[:1])
    gigaflops = round(counter.get_total_flops() / 1e9, 4)
    if gigaflops > MOST_GIGAFLOPS:
        raise UnsupportedPart(
            f"one pass costs {gigaflops:,.0f} GFLOPs, and vitdemo runs such a network only up to {MOST_GIGAFLOPS}, "
            "because its gradients would fill the memory. If it takes smaller pictures, load it with image_size="
        )
    with LastEnding() as last:
        scores = scores_of(inner, pixels, list_layers)
    if not scores.isfinite().all():
        raise UnsupportedPart("it returns values that are not numbers (NaN or infinity)")
    if alone.shape != scores[:1].shape or (alone - scores[:1]).abs().max() > 1e-3 * scores.abs().max() + 1e-6:
        raise UnsupportedPart(
            "its scores for a picture change from one pass to the next, or with the other pictures in the batch. "
            "That happens if dropout or BatchNorm stays in training mode"
        )
    config = AsIsConfig(
        blueprint=blueprint,
        input_size=size,
        channels=channels,
        patch_size=cell_size or _cell_size(size),
        classes=scores.shape[1] if has_head else 0,
        gigaflops=gigaflops,
        head=_head_among(layers, scores.shape[1]) if has_head else None,
        ending=last.name if has_head and last.gives(scores) else None,
    )
    network = AsIsNetwork(config, inner).eval()
    stages = _stages_of(network, (channels, *size))
    has_room = min(stages.ends[-1].grid) >= FEWEST_ROWS
    size_step = _size_step(inner, config, scores.shape[1]) if has_room else None
    network.config = replace(config, stages=stages.count, size_step=size_step)
    return network


def _stages_of(network: AsIsNetwork, shape: tuple[int, int, int]) -> Stages:
    try:
        return find_stages(network, shape)
    except RuntimeError as error:
        raise UnsupportedPart(f"a class map needs gradients, and it fails with them on ({str(error)[:300]})") from error


def _cell_size(size: Size) -> int:
    side = min(size)
    return min((4, 8, 16, 32, 64), key=lambda cell: abs(math.log(side / cell / 14)))


def _head_among(layers: list[tuple[str, Any]], outputs: int) -> str | None:
    """Returns the path of the last layer that has one output for each score, or else of the very last layer."""
    fitting = [path for path, layer in layers if len(layer.weight) == outputs]
    return fitting[-1] if fitting else layers[-1][0] if layers else None


def _size_step(inner: nn.Module, config: AsIsConfig, outputs: int) -> int | None:
    """Returns the step in which the sides of a picture can change, or None if the network takes only its own size.

    The network must run on every grid that a whole picture could get.
    """
    side = config.input_size[0]
    step = math.lcm(config.patch_size, USUAL_STRIDE)
    step = step if side % step == 0 and side >= 4 * step else config.patch_size
    family = AsIsFamily(replace(config, size_step=step))
    shapes = [(4, 3), (2, 3), (MOST_OBLONG, 1), (1, MOST_OBLONG)]
    for grid in dict.fromkeys(family.whole_grid(*shape, side // config.patch_size) for shape in shapes):
        try:
            scores = scores_of(inner, noise(config.channels, family.pixel_size(grid, config.patch_size)))
        except UnsupportedPart:
            return None
        if scores.shape[1] != outputs:
            return None
    return step
