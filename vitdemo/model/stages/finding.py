"""`find_stages`, which runs a network on two probe pictures and tells its blocks and its stages."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from vitdemo.errors import InputError
from vitdemo.model.stages.bypasses import count_bypasses
from vitdemo.model.stages.layouts import Size, TensorLayout, find_layout, probe_pictures
from vitdemo.model.stages.watching import Call, Watchable, run_watched

MOST_STAGES = 4  # Resolutions before the last four belong to the stem.


class Block(NamedTuple):
    """Says where a block's output is found, and how it is read."""

    call: Call
    output: int  # its place among the tensors that the call returns
    layout: TensorLayout
    grid: Size  # its rows and columns for the probe pictures


@dataclass(frozen=True)
class Stages:
    """The structure of a network. It holds names and sizes, and no part of the network itself."""

    blocks: tuple[Block, ...]  # in the order in which they run
    ends: tuple[Block, ...]  # the last block of each stage

    @property
    def count(self) -> int:
        return len(self.ends)


class _Seen(NamedTuple):
    """A tensor that a module returned during the probe."""

    call: Call
    output: int
    tensor: Tensor
    step: Any  # its node in autograd's graph
    matrices: int  # how many layers with a weight matrix had run by then
    is_composite: bool  # The module holds such layers, and is not one itself.


_FOUND: WeakKeyDictionary[Watchable, Stages] = WeakKeyDictionary()


def find_stages(network: Watchable, shape: tuple[int, int, int], device: torch.device | str = "cpu") -> Stages:
    """Returns the structure of a network whose input is [channels, h, w]. The network runs only the first time."""
    if network not in _FOUND:
        with torch.inference_mode(False), torch.enable_grad():
            _FOUND[network] = _probe(network, probe_pictures(*shape).to(device))
    return _FOUND[network]


def _probe(network: Watchable, pictures: Tensor) -> Stages:
    seen: list[_Seen] = []
    matrices = 0

    def note(call: Call, module: nn.Module, outputs: list[Tensor]) -> None:
        nonlocal matrices
        has_matrix = any(weight.ndim > 1 for weight in module.parameters(recurse=False))
        matrices += has_matrix
        is_composite = not has_matrix and any(weight.ndim > 1 for weight in module.parameters())
        for place, tensor in enumerate(outputs if matrices else []):
            seen.append(_Seen(call, place, tensor.detach(), tensor.grad_fn, matrices, is_composite))

    pixels = pictures.requires_grad_().clone()  # The network may change its input in place.
    source = pixels.grad_fn
    logits, embedding = run_watched(network, pixels, note)
    result = (logits if logits.numel() else embedding).grad_fn
    if source is None or result is None:
        raise InputError("The network's output has no gradient with respect to the picture, so it cannot be mapped.")
    blocks = _main_blocks(seen, count_bypasses(source, result), (pixels.shape[2], pixels.shape[3]))
    seen.clear()
    if not blocks:
        raise InputError(
            "None of the network's modules returns features for each place in the picture, so it cannot be mapped."
        )
    return Stages(tuple(blocks), _stage_ends(blocks))


def _main_blocks(seen: list[_Seen], bypasses: dict[Any, int], size: Size) -> list[Block]:
    """Returns the blocks that the fewest paths lead around. In most networks, no path does.

    A network with parallel branches, such as CrossViT, has no such blocks after its stem. Its branches' blocks count.
    """
    blocks: list[Block] = []
    for allowed in sorted(set(bypasses.values())):
        maps = _feature_maps([each for each in seen if bypasses.get(each.step, allowed + 1) <= allowed], size)
        blocks = _without_repeats(maps)
        if maps and 2 * maps[-1][0].matrices > seen[-1].matrices:
            break
    return blocks


def _feature_maps(seen: list[_Seen], size: Size) -> list[tuple[_Seen, Block]]:
    """Returns those of the tensors that hold a feature map, each with the way to read it."""
    by_shape: defaultdict[torch.Size, dict[Any, Tensor]] = defaultdict(dict)
    for each in seen:
        by_shape[each.tensor.shape][each.step] = each.tensor
    layouts = {shape: find_layout(list(tensors.values()), size) for shape, tensors in by_shape.items()}
    maps = []
    for each in seen:
        if layout := layouts[each.tensor.shape]:
            rows, cols = layout.as_map(each.tensor, size).shape[2:]
            maps.append((each, Block(each.call, each.output, layout, (rows, cols))))
    return maps


def _without_repeats(maps: list[tuple[_Seen, Block]]) -> list[Block]:
    """Keeps one of each run of maps that only norms and activations set apart, such as convolution, norm and ReLU.

    That is the last of the run, or the output of a whole block if the run has one. The network's final norm is kept.
    """
    runs = [list(run) for _, run in groupby(maps, key=lambda pair: (pair[0].matrices, pair[1].grid))]
    blocks = []
    for run in runs:
        whole = [seen for seen, _ in run if seen.is_composite and run is not runs[-1]]
        step = (whole[-1] if whole else run[-1][0]).step
        blocks.append(next(block for seen, block in run if seen.step is step))  # Outer modules only pass it on.
    return blocks


def _stage_ends(blocks: list[Block]) -> tuple[Block, ...]:
    """Returns the last block at each resolution. If most blocks share the last one, each of them is a stage."""
    stages = [list(run) for _, run in groupby(blocks, key=lambda block: block.grid)]
    if len(stages[-1]) > max(1, 2 * len(blocks) / 3):
        return tuple(stages[-1][1:])  # The first is the patch embedding.
    return tuple(stage[-1] for stage in stages[-MOST_STAGES:])
