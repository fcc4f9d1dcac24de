"""Computes fine maps, which have four times the grid's resolution, from several passes. docs/methods.md explains them.

A plain map only says which patches matter. When the picture is shifted by a fraction of a patch, the patches' edges
fall elsewhere. Shifting each such map back and averaging them shows what matters within a patch.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from vitdemo.maps.class_map_method import ClassMapMethod
from vitdemo.maps.class_pass import ClassPass
from vitdemo.pictures.edits import erase, patch_mask
from vitdemo.pictures.framing import Grid

FINENESS = 4  # a fine map has this many cells along a patch's side
# The shifts are (down, right) in quarters of a patch. Each group of four covers every offset along both axes.
SHIFTS = (
    (0, 0), (-2, -2), (-1, 1), (1, -1),
    (0, -2), (-2, 0), (-1, -1), (1, 1),
    (0, 1), (-2, -1), (1, -2), (-1, 0),
    (1, 0), (-1, -2), (0, -1), (-2, 1),
)  # fmt: skip
# Each further pass of a class map keeps only the patches in one range of ranks. (0, 0.25) is the top quarter.
RANKS_KEPT = ((0, 0.25), (0.1, 1), (0.25, 1), (0, 0.12), (0.15, 1), (0.4, 1), (0, 0.06), (0, 0.4), (0.07, 1), (0, 0.1))


class FineStep(NamedTuple):
    """A fine map after `passes` of its `all_passes` passes."""

    maps: Tensor  # [..., 4 * rows, 4 * cols]
    passes: int
    all_passes: int


def fine_steps(
    first: Tensor, map_of: Callable[[Tensor], Tensor], pixels: Tensor, shifts: Sequence[tuple[int, int]] = SHIFTS
) -> Iterator[FineStep]:
    """Yields the fine map after each pass. `first` [..., rows, cols] is what `map_of` gives without a shift."""
    rows, cols = first.shape[-2:]
    total, count = _enlarged(first), first.new_ones(FINENESS * rows, FINENESS * cols)
    yield FineStep(total, 1, len(shifts))
    for passes, (down, right) in enumerate(shifts[1:], start=2):
        maps = _enlarged(map_of(_shifted(pixels, down / (FINENESS * rows), right / (FINENESS * cols))))
        total = total + _moved_back(maps, down, right)
        count = count + _moved_back(torch.ones_like(count), down, right)
        yield FineStep(total / count, passes, len(shifts))


def fine_class_steps(class_pass: ClassPass, method: ClassMapMethod) -> Iterator[FineStep]:
    """Yields a fine class map after each pass. A method with `shares` also gets passes with some patches erased."""
    pixels = class_pass.pixels

    def run(compute: Callable[[ClassPass], Tensor], changed: Tensor) -> Tensor:
        return replace(class_pass, pixels=changed).map_by(compute)

    if not method.shares:
        yield from fine_steps(run(method.compute, pixels), partial(run, method.compute), pixels, SHIFTS[:12])
        return
    shares_of, all_passes = partial(run, method.shares), FINENESS + len(RANKS_KEPT)
    first = shares_of(pixels)
    steps = fine_steps(_agreed_sum(first), lambda moved: _agreed_sum(shares_of(moved)), pixels, SHIFTS[:FINENESS])
    for shifted in steps:
        yield shifted._replace(all_passes=all_passes)
    for passes, shares in enumerate(_shares_of_parts(first, shares_of, pixels), start=FINENESS + 1):
        yield FineStep(_with_patch_means(shifted.maps, _agreed_sum(shares)), passes, all_passes)


def on_patch_grid(maps: Tensor, grid: Grid) -> Tensor:
    """Averages a fine map over each patch, to [..., rows, cols]. A plain map is returned unchanged."""
    return maps.unflatten(-1, (grid[1], -1)).unflatten(-3, (grid[0], -1)).mean(dim=(-3, -1))


def _shares_of_parts(first: Tensor, shares_of: Callable[[Tensor], Tensor], pixels: Tensor) -> Iterator[Tensor]:
    """Yields the running mean [layers, rows, cols] of `first` and of passes with parts of the picture erased.

    Strong evidence hides weaker evidence, which shows once the strong is erased. The strongest patches are ranked best
    when all others are erased. The ranks come from the shares alone, and never from a probability.
    """
    total, grid = first, (first.shape[1], first.shape[2])
    for count, (start, end) in enumerate(RANKS_KEPT, start=2):
        ranked = total.sum(dim=0).flatten().argsort(descending=True, stable=True).tolist()
        holes = patch_mask(ranked[: round(start * len(ranked))] + ranked[math.ceil(end * len(ranked)) :], grid)
        shares = shares_of(erase(pixels, holes))
        total = total + shares.masked_fill(holes.to(shares.device), 0)
        yield total / count


def _agreed_sum(shares: Tensor) -> Tensor:
    """Sums the shares over the layers, times their agreement: 1 if all layers agree on a patch, near 0 for noise."""
    agreement = shares.mean(dim=0).square() / shares.square().mean(dim=0).clamp_min(1e-30)
    return shares.sum(dim=0) * agreement


def _with_patch_means(fine: Tensor, means: Tensor) -> Tensor:
    """Adjusts `fine` until each patch has the given mean. Smooth corrections come first, so that few edges show."""
    rows, cols = means.shape
    for _ in range(8):
        missing = means - on_patch_grid(fine, (rows, cols))
        fine = fine + F.interpolate(missing[None, None], scale_factor=FINENESS, mode="bilinear")[0, 0]
    return fine + _enlarged(means - on_patch_grid(fine, (rows, cols)))


def _enlarged(maps: Tensor) -> Tensor:
    return maps.repeat_interleave(FINENESS, dim=-2).repeat_interleave(FINENESS, dim=-1)


def _shifted(pixels: Tensor, down: float, right: float) -> Tensor:
    """Shifts pixels [3, h, w] by these fractions of their height and width, and mirrors the edge to fill the gap."""
    motion = pixels.new_tensor([[[1, 0, -2 * right], [0, 1, -2 * down]]])
    sources = F.affine_grid(motion, [1, *pixels.shape], align_corners=False)
    return F.grid_sample(pixels[None], sources, padding_mode="reflection", align_corners=False)[0]


def _moved_back(maps: Tensor, down: int, right: int) -> Tensor:
    """Undoes a shift of a fine map, and fills the gap with zeros. Padding by a negative amount crops."""
    return F.pad(maps, (-right, right, -down, down))
