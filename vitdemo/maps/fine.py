"""Maps at four times the grid's resolution, from more passes. docs/methods.md has the rules.

A map says only which patch matters. Move the picture by part of a patch, and the patches' edges fall elsewhere.
The mean of such maps, each moved back, says where within a patch.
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
from vitdemo.pictures.edits import Edits, erase
from vitdemo.pictures.framing import Grid

FINENESS = 4
# (down, right) in quarters of a patch. Each four in turn have every offset along both axes.
SHIFTS = (
    (0, 0), (-2, -2), (-1, 1), (1, -1),
    (0, -2), (-2, 0), (-1, -1), (1, 1),
    (0, 1), (-2, -1), (1, -2), (-1, 0),
    (1, 0), (-1, -2), (0, -1), (-2, 1),
)  # fmt: skip
# The patches that each further pass of a class map sees, by their rank so far: (0, 0.25) is the top quarter.
RANKS_SEEN = ((0, 0.25), (0.1, 1), (0.25, 1), (0, 0.12), (0.15, 1), (0.4, 1), (0, 0.06), (0, 0.4), (0.07, 1), (0, 0.1))


class FineStep(NamedTuple):
    maps: Tensor  # [..., 4 * rows, 4 * cols], as sharp as the passes so far can make them
    passes: int
    all_passes: int


def fine_steps(
    first: Tensor, map_of: Callable[[Tensor], Tensor], pixels: Tensor, shifts: Sequence[tuple[int, int]] = SHIFTS
) -> Iterator[FineStep]:
    """One step for each pass. `first` is [..., rows, cols], what `map_of` gives for the pixels as they are."""
    rows, cols = first.shape[-2:]
    total, count = _enlarged(first), first.new_ones(FINENESS * rows, FINENESS * cols)
    yield FineStep(total, 1, len(shifts))
    for passes, (down, right) in enumerate(shifts[1:], start=2):
        maps = _enlarged(map_of(_shifted(pixels, down / (FINENESS * rows), right / (FINENESS * cols))))
        total = total + _moved_back(maps, down, right)
        count = count + _moved_back(torch.ones_like(count), down, right)
        yield FineStep(total / count, passes, len(shifts))


def fine_class_steps(class_pass: ClassPass, method: ClassMapMethod) -> Iterator[FineStep]:
    """A method whose maps are shares also sees parts of the picture alone. Any other is only shifted."""
    pixels = class_pass.pixels

    def run(compute: Callable[[ClassPass], Tensor], changed: Tensor) -> Tensor:
        return replace(class_pass, pixels=changed).map_by(compute)

    if not method.shares:
        yield from fine_steps(run(method.compute, pixels), partial(run, method.compute), pixels, SHIFTS[:12])
        return
    shares_of, all_passes = partial(run, method.shares), FINENESS + len(RANKS_SEEN)
    first = shares_of(pixels)
    for shifted in fine_steps(_agreed(first), lambda moved: _agreed(shares_of(moved)), pixels, SHIFTS[:FINENESS]):
        yield shifted._replace(all_passes=all_passes)
    for passes, shares in enumerate(_shares_of_parts(first, shares_of, pixels), start=FINENESS + 1):
        yield FineStep(_with_patch_means(shifted.maps, _agreed(shares)), passes, all_passes)


def on_patch_grid(maps: Tensor, grid: Grid) -> Tensor:
    """[..., rows, cols]: the mean over each patch of a fine map. A plain map comes back as it is."""
    return maps.unflatten(-1, (grid[1], -1)).unflatten(-3, (grid[0], -1)).mean(dim=(-3, -1))


def _shares_of_parts(first: Tensor, shares_of: Callable[[Tensor], Tensor], pixels: Tensor) -> Iterator[Tensor]:
    """[layers, rows, cols]: the mean of `first` and of ever more passes with parts of the picture erased.

    Strong evidence hides weaker evidence, which shows once the strong is erased. The strongest is told apart best
    with all else erased. The ranks come from the shares alone: no probability is looked at.
    """
    total, grid = first, (first.shape[1], first.shape[2])
    for count, (start, end) in enumerate(RANKS_SEEN, start=2):
        ranked = total.sum(dim=0).flatten().argsort(descending=True, stable=True).tolist()
        edits = Edits(erased=(*ranked[: round(start * len(ranked))], *ranked[math.ceil(end * len(ranked)) :]))
        holes = edits.holes(grid)
        shares = shares_of(erase(pixels, holes))
        total = total + shares.masked_fill(holes.to(shares.device), 0)
        yield total / count


def _agreed(shares: Tensor) -> Tensor:
    """The sum over the layers, times how well they agree: 1 if all give a patch the same share, near 0 for noise."""
    agreement = shares.mean(dim=0).square() / shares.square().mean(dim=0).clamp_min(1e-30)
    return shares.sum(dim=0) * agreement


def _with_patch_means(fine: Tensor, means: Tensor) -> Tensor:
    """`fine` raised or lowered until each patch has that mean: smoothly at first, so that few edges show."""
    rows, cols = means.shape
    for _ in range(8):
        missing = means - on_patch_grid(fine, (rows, cols))
        fine = fine + F.interpolate(missing[None, None], scale_factor=FINENESS, mode="bilinear")[0, 0]
    return fine + _enlarged(means - on_patch_grid(fine, (rows, cols)))


def _enlarged(maps: Tensor) -> Tensor:
    return maps.repeat_interleave(FINENESS, dim=-2).repeat_interleave(FINENESS, dim=-1)


def _shifted(pixels: Tensor, down: float, right: float) -> Tensor:
    """[3, h, w] moved by these shares of its height and width. The edge is mirrored to fill the gap."""
    motion = pixels.new_tensor([[[1, 0, -2 * right], [0, 1, -2 * down]]])
    sources = F.affine_grid(motion, [1, *pixels.shape], align_corners=False)
    return F.grid_sample(pixels[None], sources, padding_mode="reflection", align_corners=False)[0]


def _moved_back(maps: Tensor, down: int, right: int) -> Tensor:
    """Zero where the shifted picture had no such part. Padding by a negative amount cuts."""
    return F.pad(maps, (-right, right, -down, down))
