"""A map over its picture, as every exported figure draws it. web/viewer/patch-canvas.js draws the same on the page."""

from dataclasses import replace

from PIL import Image, ImageDraw
from torch import Tensor

from vitdemo.explaining.explanation import Explanation, pass_of
from vitdemo.explaining.view import View
from vitdemo.figures.colours import MARK, overlay_colours
from vitdemo.figures.payload import partner_levels, shown_aspect

_GRID_LINE = (255, 255, 255, 70)


def fitted_picture(explanation: Explanation, side: int) -> Image.Image:
    """About `side` pixels along its longer side, and a whole number of pixels to a patch."""
    (rows, cols), aspect = explanation.grid, shown_aspect(explanation)
    across = max(2, round(side * min(1, aspect) / cols))
    down = max(2, round(side / max(1, aspect) / rows))
    return explanation.image.resize((cols * across, rows * down), Image.Resampling.BILINEAR)


def main_panel(explanation: Explanation, view: View, levels: Tensor, layer: int, side: int) -> Image.Image:
    """One of the layers of `levels`, large; and beside it the second picture of the Features view."""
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


def overlay(explanation: Explanation, view: View, picture: Image.Image, levels: Tensor) -> Image.Image:
    """`levels` on a fitted picture, in the look and with the marks that `view` asks for."""
    result = picture.copy() if view.look == "photo" else _under_map(explanation, view, picture, levels)
    rows, cols = explanation.grid
    across, down = picture.width // cols, picture.height // rows
    pen, thickness = ImageDraw.Draw(result, "RGBA"), max(1, max(picture.size) // 250)

    def cell(row: int, col: int, inset: float = 0) -> tuple[float, float, float, float]:
        return (col + inset) * across, (row + inset) * down, (col + 1 - inset) * across, (row + 1 - inset) * down

    if view.grid_lines:
        for col in range(1, cols):
            pen.line((col * across, 0, col * across, picture.height), _GRID_LINE)
        for row in range(1, rows):
            pen.line((0, row * down, picture.width, row * down), _GRID_LINE)
    if view.sinks:
        for row, col in explanation.sinks().nonzero().tolist():
            pen.ellipse(cell(row, col, inset=0.1), outline=MARK, width=thickness)
    if view.patch is not None:
        pen.rectangle(cell(*divmod(view.patch, cols)), outline=MARK, width=thickness)
    return result


def _under_map(explanation: Explanation, view: View, picture: Image.Image, levels: Tensor) -> Image.Image:
    """Heat lies on a grey photo, so that no colour of the map can be taken for the photo's. Holes stay blank."""
    is_colours, is_fine = levels.ndim == 3, levels.shape[:2] != explanation.grid
    is_heat = view.look == "heat" or is_colours
    colours = levels.numpy() if is_colours else overlay_colours(view.look, view.is_signed(explanation))[levels.numpy()]
    cells = Image.fromarray(colours).convert("RGBA")
    layer = cells.resize(picture.size, Image.Resampling.BILINEAR if is_fine else Image.Resampling.NEAREST)
    opacity = layer.getchannel("A").point(lambda alpha: round(alpha * (view.opacity if is_heat else 1)))
    result = Image.composite(layer.convert("RGB"), picture.convert("L").convert("RGB") if is_heat else picture, opacity)
    holes = Image.fromarray(pass_of(explanation).holes.numpy()).resize(picture.size, Image.Resampling.NEAREST)
    return Image.composite(picture, result, holes)
