"""The ways in which a tensor can hold a feature map, and a test that tells which of them a given tensor uses."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median

import torch
import torch.nn.functional as F
from torch import Tensor

Size = tuple[int, int]  # height and width
MOST_EXTRA_TOKENS = 16  # class, distillation and register tokens
LEAST_LOCALITY = 0.3  # Tokens in another order than row by row score about 0, and those in that order 0.6 or more.


@dataclass(frozen=True)
class TensorLayout:
    """Says which axis of a tensor is which, and which of its tokens belong to no place in the picture."""

    axes: tuple[int, ...]  # This permutation gives [B, channels, rows, cols], or [B, channels, tokens].
    prefix: int = 0  # the number of extra tokens before the patches
    suffix: int = 0  # and after them

    def as_map(self, tensor: Tensor, picture: Size) -> Tensor:
        """Returns the tensor as [B, channels, rows, cols]. `picture` is the size of the network's input."""
        ordered = tensor.permute(self.axes)
        if ordered.ndim == 4:
            return ordered
        patches = ordered[..., self.prefix : ordered.shape[-1] - self.suffix]
        return patches.unflatten(-1, _grid_of(patches.shape[-1], picture))


def probe_pictures(channels: int, *size: int) -> Tensor:
    """Returns two pictures of coloured noise, [2, channels, h, w], which differ only in their top right quarter."""
    generator = torch.Generator().manual_seed(0)
    blobs = F.interpolate(torch.randn(2, channels, 16, 16, generator=generator), size, mode="bilinear")
    first, other = blobs + 0.3 * torch.randn(2, channels, *size, generator=generator)
    return torch.stack([first, torch.where(_changed_quarter(size), other, first)])


def find_layout(outputs: Sequence[Tensor], picture: Size) -> TensorLayout | None:
    """Returns the layout of tensors of one shape that the probe pictures gave, or None if they hold no feature map.

    A shape can be read in several ways: [2, 196, 256] might be 14 × 14 tokens or 16 × 16. Under the right reading, the
    two pictures' features differ most in the top right quarter.
    """
    layouts = list(_layouts_that_fit(outputs[0].shape, picture))
    if not layouts:
        return None
    scores = {each: median(_locality(each.as_map(output, picture)) for output in outputs) for each in layouts}
    best = max(layouts, key=scores.__getitem__)
    return best if len(best.axes) == 4 or scores[best] >= LEAST_LOCALITY else None


def _layouts_that_fit(shape: torch.Size, picture: Size) -> Iterator[TensorLayout]:
    for axes in ((0, 1, 2, 3), (0, 3, 1, 2), (0, 2, 1), (0, 1, 2), (1, 2, 0)):
        if len(axes) != len(shape) or shape[axes[0]] != 2:
            continue
        places = [shape[axis] for axis in axes[2:]]
        if len(places) == 2:
            if _is_shaped_like(*places, picture=picture):
                yield TensorLayout(axes)
            continue
        for extra in range(min(MOST_EXTRA_TOKENS + 1, places[0] // 2)):
            if _is_shaped_like(*_grid_of(places[0] - extra, picture), picture=picture):
                yield from dict.fromkeys([TensorLayout(axes, prefix=extra), TensorLayout(axes, suffix=extra)])


def _is_shaped_like(rows: int, cols: int, *, picture: Size) -> bool:
    """Says whether a grid has the proportions of the picture, apart from rounding."""
    height, width = picture
    return min(rows, cols) > 1 and abs(rows * width - cols * height) < max(height, width)


def _grid_of(count: int, picture: Size) -> Size:
    """Returns the rows and columns that make exactly `count` cells, with the proportions nearest to the picture's."""
    ideal = math.sqrt(count * picture[0] / picture[1])
    divisors = (rows for rows in range(1, count + 1) if count % rows == 0)
    rows = min(divisors, key=lambda rows: abs(math.log(rows / ideal)))
    return rows, count // rows


def _changed_quarter(size: Sequence[int]) -> Tensor:
    quarter = torch.zeros(*size, dtype=torch.bool)
    quarter[: size[0] // 2, -(size[1] // 2) :] = True
    return quarter


def _locality(maps: Tensor) -> float:
    """Returns the correlation between the changed quarter and where the maps [2, channels, rows, cols] differ."""
    first, second = maps.double().cpu()
    change = (first - second).norm(dim=0) / (first.norm(dim=0) + second.norm(dim=0)).clamp_min(1e-300)
    pair = torch.stack([change.flatten(), _changed_quarter(change.shape).flatten().double()])
    return float(torch.corrcoef(pair)[0, 1].nan_to_num(0))
