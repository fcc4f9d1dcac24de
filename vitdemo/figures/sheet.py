"""An explanation as one matplotlib figure: the map, the classes and a filmstrip of the layers."""

import unicodedata
from dataclasses import replace
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from vitdemo.explaining.explanation import Explanation
from vitdemo.explaining.view import View
from vitdemo.figures import captions
from vitdemo.figures.colours import overlay_colours
from vitdemo.figures.fonts import families_for, fit_text
from vitdemo.figures.overlay import fitted_picture, main_panel, overlay
from vitdemo.figures.payload import class_rows, view_levels
from vitdemo.text import printable

SIZE = (12, 6.75)  # inches: a 16:9 slide
POINTS_PER_INCH = 72
LEFT_TO_RIGHT_MARK = "\u200e"
TARGET_COLOUR, AGAINST_COLOUR = "#c2410c", "#1d6fe0"  # of the classes' names, as in the map
Box = tuple[float, float, float, float]  # left, bottom, width and height, as shares of the figure


def sheet(explanation: Explanation, view: View) -> Figure:
    levels = view_levels(explanation, view)
    layer, figure = view.shown_layer(levels), Figure(figsize=SIZE)
    floor = 0.25 if len(levels) > 1 else 0.06

    write(
        figure,
        f"{captions.setup(explanation)} · {captions.arithmetic(explanation)}",
        (0.03, 0.915, 0.56, 0.07),
        14,
        centred=True,
    )
    main = figure.add_axes((0.03, floor, 0.56, 0.91 - floor))
    _show(main, main_panel(explanation, view, levels, layer, 1000))

    _draw_classes(figure, explanation, view, (0.63, 0.56, 0.34, 0.38))
    if view.look != "photo" and view.drawing(explanation) != "colours":
        _draw_scale(figure.add_axes((0.63, 0.52, 0.34, 0.02)), view.look, view.is_signed(explanation))
    write(figure, captions.with_notes(explanation, view, layer), (0.63, floor, 0.34, 0.46 - floor), 11)

    if len(levels) > 1:
        strip = figure.add_gridspec(1, len(levels), left=0.03, right=0.97, bottom=0.06, top=0.21, wspace=0.06)
        strip_look = "heat" if view.look == "photo" else view.look  # twelve plain photos would say nothing
        small, unmarked = (
            fitted_picture(explanation, 160),
            replace(view, grid_lines=False, sinks=False, patch=None, look=strip_look),
        )
        for number, each in enumerate(levels):
            axes = figure.add_subplot(strip[number])
            _show(axes, overlay(explanation, unmarked, small, each))
            axes.set_xlabel(str(number + 1), weight="bold" if number == layer else "normal")
    return figure


def value_text(row: dict[str, Any]) -> str:
    """A class's probability, behind its change in points if an edit moved it."""
    change = 100 * (row["probability"] - row.get("before", row["probability"]))
    if abs(change) < 0.05:
        return row["text"]
    return f"{'▼' if change < 0 else '▲'} {abs(change):.1f}   {row['text']}"


def label_and_value(row: dict[str, Any]) -> str:
    """Both in one line. A mark ends a label in Arabic or Hebrew, which would draw the digits to its other side."""
    is_right_to_left = any(unicodedata.bidirectional(letter) in ("R", "AL") for letter in row["label"])
    return f"{row['label']}{LEFT_TO_RIGHT_MARK if is_right_to_left else ''}  {value_text(row)}"


def _draw_scale(axes: Axes, look: str, is_signed: bool) -> None:
    axes.imshow(overlay_colours(look, is_signed)[None], aspect="auto")
    axes.set_yticks([])
    axes.set_xticks([12, 243], ["against", "for"] if is_signed else ["least", "most"])


def _show(axes: Axes, picture: Image.Image) -> None:
    axes.imshow(picture)
    axes.set(xticks=[], yticks=[], frame_on=False)


def write(figure: Figure, text: str, box: Box, size: float, centred: bool = False, **style: Any) -> None:
    """All of the text inside the box, in a smaller font if need be."""
    (left, bottom, width, height), text = box, printable(text)
    across, down = figure.get_size_inches() * POINTS_PER_INCH
    lines, size = fit_text(text, width * across, height * down, size)
    x, y = (left + width / 2, bottom + height / 2) if centred else (left, bottom + height)
    style |= {"ha": "center", "va": "center"} if centred else {"va": "top"}
    figure.text(x, y, lines, fontfamily=list(families_for(text)), fontsize=size, parse_math=False, **style)


def _draw_classes(figure: Figure, explanation: Explanation, view: View, box: Box) -> None:
    rows, (left, bottom, width, height) = class_rows(explanation, view), box
    if not rows:
        write(figure, "This model has no classes.", box, 13)
        return
    places, bars = max(5, len(rows)), figure.add_axes(box, xlim=(0, 1))
    bars.set(ylim=(places, 0))
    bars.set_axis_off()
    of_each = zip(view.classes(explanation), (TARGET_COLOUR, AGAINST_COLOUR), strict=True)
    colours = {chosen.index: colour for chosen, colour in of_each if chosen}
    for place, row in enumerate(rows):
        top = bottom + height * (1 - place / places)
        name_box = (left, top - 0.65 * height / places, width * 0.62, 0.6 * height / places)
        write(figure, row["label"], name_box, 13, color=colours.get(row["index"], "black"))
        bars.text(1, place + 0.05, value_text(row), fontsize=13, ha="right", va="top")
        bars.barh([place + 0.75] * 2, [1, row["probability"]], 0.18, color=["#e5e7eb", "#4f46e5"])
        if "before" in row:
            bars.vlines(row["before"], place + 0.6, place + 0.9, color="black", clip_on=False)
