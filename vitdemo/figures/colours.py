"""Turns a map's values into colours, in the same way for the page and for exported figures.

A value first becomes a level, which is a byte that says where the value lies on the colour scale.
"""

import math
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

COLOUR_SCALE = "inferno"  # Its lightness rises steadily, so it can be read with any kind of colour blindness.
SIGNED_SCALE = "RdBu_r"  # It is blue below zero, white at zero and red above zero.
# Evidence against a class is blue, and evidence for it is orange. Colour-blind readers can tell these two apart.
EVIDENCE_COLOURS = ("#c7e6ff", "#3d9bff", "#1450b4", "#000004", "#a8350a", "#f7941e", "#fff3b0")
OUTLIERS = 0.02  # This share of a map's cells may lie beyond the end of its scale.
_SHORTEST_SCALE = 1e-30
ACCENT = "#4f46e5"  # Class bars and formulas have this colour, as on the page.
MARK = "#22d3ee"  # Outlines have a colour that is not on the scale.


@cache
def palette(scale: str = COLOUR_SCALE) -> np.ndarray:
    """Returns the RGB colour of each level, as [256, 3] bytes."""
    from matplotlib import colormaps

    return colormaps[scale](np.arange(256), bytes=True)[:, :3].copy()


@cache
def overlay_colours(look: str, is_signed: bool) -> np.ndarray:
    """Returns the RGBA colour that each level lays over the photo, as [256, 4] bytes.

    The look "heat" is a colour scale. The look "spotlight" is a shade that fades as the level rises.
    """
    from matplotlib import colormaps
    from matplotlib.colors import LinearSegmentedColormap

    if look == "heat":
        scale = LinearSegmentedColormap.from_list("", EVIDENCE_COLOURS) if is_signed else colormaps[COLOUR_SCALE]
        return scale(np.arange(256), bytes=True)
    light = np.interp(np.arange(256), (128 if is_signed else 0, 220), (0, 1))
    shade = np.zeros((256, 4), np.uint8)
    shade[:, 3] = np.round(220 * (1 - light) ** 1.5)
    if is_signed:  # Evidence against the class stays shaded, and is tinted blue.
        shade[:128, :3] = np.outer(np.linspace(1, 0, 128), (30, 110, 255))
    return shade


def levels(maps: Tensor, own: Tensor | None = None, holes: Tensor | None = None, is_signed: bool = False) -> Tensor:
    """Returns maps [..., rows, cols] as levels. Each map gets a scale of its own, which leaves out a few outliers.

    A signed map has zero at level 128, and the same scale on both sides. In other maps, negative values count as zero.
    A patch's own cell dominates its map and would leave all others dark, so the cells that are true in `own` do not
    count towards the top of the scale. Erased cells, which are true in `holes`, count towards neither end.
    """
    flat, _, top = _measured_from_scale_start(maps, own, holes, is_signed)
    scaled = flat * (127 / top) + 128 if is_signed else flat * (255 / top)
    return scaled.add_(0.5).clamp_(0, 255).byte().view_as(maps).cpu()


def scale_limits(values: Tensor, own: Tensor | None, holes: Tensor | None, is_signed: bool) -> tuple[float, float]:
    """Returns the values at the two ends of the scale that `levels` gives one map."""
    _, start, top = _measured_from_scale_start(values, own, holes, is_signed)
    length = float(top) if top > _SHORTEST_SCALE else 0
    return (-length, length) if is_signed else (float(start), float(start) + length)


def levels_between(values: Tensor, low: float, high: float, is_signed: bool) -> Tensor:
    """Returns values as levels on a scale with the given ends. A signed scale has zero at level 128."""
    marks = {low: 1, high: 255, 0: 128} if is_signed else {high: 255, low: 0}
    ends = sorted(marks)
    return torch.from_numpy(np.interp(values.nan_to_num(0), ends, [marks[end] for end in ends])).round().byte()


def _measured_from_scale_start(
    maps: Tensor, own: Tensor | None, holes: Tensor | None, is_signed: bool
) -> tuple[Tensor, Tensor | int, Tensor]:
    """Returns the flattened maps less the start of each one's scale, that start, and the length of the scale."""
    flat = maps.flatten(-2).float() if is_signed else maps.flatten(-2).float().clamp_min(0)
    if holes is not None and holes.any():
        is_hidden = mask_on_cells(holes, maps)
        lowest_shown = flat.masked_fill(is_hidden, flat.nan_to_num(0, 0, 0).amax()).amin(dim=-1, keepdim=True)
        flat = torch.where(is_hidden, 0 if is_signed else lowest_shown, flat)
    start: Tensor | int = 0
    if not is_signed:
        start = flat.amin(dim=-1, keepdim=True)
        flat = flat - start
    sizes = flat.abs() if own is None else flat.masked_fill(mask_on_cells(own, maps, margin=2), 0)
    largest = sizes.topk(1 + round(OUTLIERS * sizes.shape[-1])).values
    top = torch.where(largest[..., -1:] > 0, largest[..., -1:], largest[..., :1]).clamp_min(_SHORTEST_SCALE)
    return flat, start, top


def similarity_levels(cosines: Tensor) -> Tensor:
    """Returns cosines [..., patches] as levels, from the median up to the best match other than the patch itself.

    The scale has a least length, so that a picture without a good match stays dark.
    """
    low = cosines.median(dim=-1, keepdim=True).values
    best = cosines.masked_fill(cosines > 1 - 1e-5, -1).amax(dim=-1, keepdim=True)
    span = torch.maximum(best - low, (1 - low) / 3).clamp_min(1e-12)
    return ((cosines - low) / span).clamp_(0, 1).square_().mul_(255).add_(0.5).byte()


def own_patch(patch: int | None, grid: tuple[int, int]) -> Tensor | None:
    """Returns the `own` argument of `levels` for the map of one patch."""
    return None if patch is None else torch.arange(grid[0] * grid[1]).view(grid) == patch


def own_patches(grid: tuple[int, int]) -> Tensor:
    """Returns the `own` argument of `levels` for the maps of all patches, as [patches, rows, cols]."""
    return torch.eye(grid[0] * grid[1], dtype=torch.bool).unflatten(1, grid)


def mask_on_cells(marked: Tensor, maps: Tensor, margin: int = 0) -> Tensor:
    """Resamples a boolean mask [..., rows, cols] to the maps' cells, and flattens it.

    A resampled mask grows by `margin` cells, because a fine map spreads a patch over half of each neighbour.
    """
    if marked.shape[-2:] != maps.shape[-2:]:
        covered = F.adaptive_avg_pool2d(marked[None].float(), (maps.shape[-2], maps.shape[-1]))
        marked = F.max_pool2d(covered, 2 * margin + 1, stride=1, padding=margin)[0] > 0.5
    return marked.flatten(-2).to(maps.device)


def in_colour(levels: Tensor) -> Tensor:
    """Returns levels [...] as the scale's colours [..., 3], from 0 to 1."""
    return torch.from_numpy(palette())[levels.long()] / 255


def mosaic(tiles: Tensor, across: int) -> Tensor:
    """Returns [count, height, width, 3] colours as one image, with white lines between the tiles."""
    count, height, width, channels = tiles.shape
    down = math.ceil(count / across)
    padded = tiles.new_ones(down * across, height + 1, width + 1, channels)
    padded[:count, :height, :width] = tiles
    return padded.unflatten(0, (down, across)).transpose(1, 2).flatten(2, 3).flatten(0, 1)[:-1, :-1]


def filter_tiles(filters: Tensor) -> Tensor:
    """Returns [count, channels, p, p] filters as [count, p, p, 3] colours, in which grey is zero.

    Each filter is stretched to its own largest value. Of a CNN's many channels, the first three are shown.
    """
    shown = filters[:, :3]
    largest = shown.abs().amax(dim=(1, 2, 3), keepdim=True).clamp_min(1e-12)
    return (shown / largest / 2 + 0.5).expand(-1, 3, -1, -1).movedim(1, -1)
