"""Draws a map over its picture. Every exported figure gets its maps from `draw_map`.

`web/viewer/patch-canvas.js` draws the same on the page.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from PIL import Image, ImageDraw
from torch import Tensor

from vitdemo.explaining.explanation import Explanation, pass_of
from vitdemo.explaining.map_kind import Look
from vitdemo.explaining.view import View
from vitdemo.figures.colours import MARK, overlay_colours
from vitdemo.figures.payload import partner_levels, shown_aspect
from vitdemo.pictures.edits import marked_patches
from vitdemo.pictures.framing import Grid

_GRID_LINE = (255, 255, 255, 70)


def fit_to_grid(picture: Image.Image, grid: Grid, aspect: float, side: int) -> Image.Image:
    """Resizes a picture to about `side` pixels on its longer side, with a whole number of pixels for each patch."""
    rows, cols = grid
    patch_width = max(2, round(side * min(1, aspect) / cols))
    patch_height = max(2, round(side / max(1, aspect) / rows))
    return picture.resize((cols * patch_width, rows * patch_height), Image.Resampling.BILINEAR)


def draw_map(
    picture: Image.Image,
    grid: Grid,
    levels: np.ndarray | None,
    *,
    opacity: float,
    look: Look = "heat",
    is_signed: bool = False,
    holes: np.ndarray | None = None,
    grid_lines: bool = True,
    circled: Iterable[int] = (),
    outlined: int | None = None,
    mark_width: int | None = None,
) -> Image.Image:
    """Returns a picture from `fit_to_grid` with a map and marks on it. `circled` and `outlined` are patches.

    `levels` has a byte for each cell of the map, or three bytes if the map is made of colours. A map with more
    cells than `grid` is drawn smooth. The map leaves out the cells that are true in `holes`.
    By default, the marks are thicker on a larger picture.
    """
    result = picture.copy()
    if levels is not None and look != "photo":
        is_colours, is_fine = levels.ndim == 3, levels.shape[:2] != grid
        cells = Image.fromarray(levels if is_colours else overlay_colours(look, is_signed)[levels]).convert("RGBA")
        colours = cells.resize(picture.size, Image.Resampling.BILINEAR if is_fine else Image.Resampling.NEAREST)
        alpha = colours.getchannel("A")
        if look == "heat" or is_colours:  # The photo turns grey, so that its colours cannot be taken for the map's.
            result = picture.convert("L").convert("RGB")
            alpha = alpha.point(lambda value: round(value * opacity))
        result.paste(colours.convert("RGB"), mask=alpha)
        if holes is not None:
            result.paste(picture, mask=Image.fromarray(holes).resize(picture.size, Image.Resampling.NEAREST))
    _draw_marks(result, grid, grid_lines, circled, outlined, mark_width or max(1, max(picture.size) // 250))
    return result


def _draw_marks(
    picture: Image.Image, grid: Grid, lines: bool, circled: Iterable[int], outlined: int | None, thickness: int
) -> None:
    rows, cols = grid
    width, height = picture.width // cols, picture.height // rows
    pen = ImageDraw.Draw(picture, "RGBA")

    def corners(patch: int, inset: float = 0) -> tuple[float, float, float, float]:
        row, col = divmod(patch, cols)
        return (col + inset) * width, (row + inset) * height, (col + 1 - inset) * width, (row + 1 - inset) * height

    if lines:
        for col in range(1, cols):
            pen.line((col * width, 0, col * width, picture.height), _GRID_LINE)
        for row in range(1, rows):
            pen.line((0, row * height, picture.width, row * height), _GRID_LINE)
    for patch in circled:
        pen.ellipse(corners(patch, inset=0.1), outline=MARK, width=thickness)
    if outlined is not None:
        pen.rectangle(corners(outlined), outline=MARK, width=thickness)


def fitted_picture(explanation: Explanation, side: int) -> Image.Image:
    """Returns an explanation's picture in the shape in which it is shown, ready for `overlay`."""
    return fit_to_grid(explanation.image, explanation.grid, shown_aspect(explanation), side)


def main_panel(explanation: Explanation, view: View, levels: Tensor, layer: int, side: int) -> Image.Image:
    """Returns one layer of `levels` over the picture. If the view has a second picture, that stands beside it."""
    first = overlay(explanation, view, fitted_picture(explanation, side), levels[layer])
    if not (partner := view.second_picture(explanation)):
        return first
    fitted = fitted_picture(partner, round(first.height * max(1, shown_aspect(partner))))
    second = overlay(partner, replace(view, patch=None), fitted, partner_levels(explanation, view)[layer])
    second, gap = second.resize((second.width, first.height)), side // 80
    both = Image.new("RGB", (first.width + gap + second.width, first.height), "white")
    both.paste(first)
    both.paste(second, (first.width + gap, 0))
    return both


def overlay(
    explanation: Explanation,
    view: View,
    picture: Image.Image,
    levels: Tensor,
    is_signed: bool | None = None,
    holes: Tensor | None = None,
) -> Image.Image:
    """Returns `levels` drawn on a fitted picture, with the look and the marks that `view` asks for.

    By default, the view says whether the map is signed, and the holes are the erased patches.
    """
    return draw_map(
        picture,
        explanation.grid,
        levels.numpy(),
        opacity=view.opacity,
        look=view.look,
        is_signed=view.is_signed(explanation) if is_signed is None else is_signed,
        holes=(pass_of(explanation).holes if holes is None else holes).numpy(),
        grid_lines=view.grid_lines,
        circled=marked_patches(explanation.sinks()) if view.sinks else (),
        outlined=view.patch,
    )
