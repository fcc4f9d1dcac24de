"""Draws the slide that an explanation is saved as: the map, the classes, the caption and a strip of all layers."""

from dataclasses import replace

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image
from torch import Tensor

from vitdemo.explaining.explanation import Explanation
from vitdemo.explaining.view import View
from vitdemo.figures import captions
from vitdemo.figures.class_bars import draw_class_bars
from vitdemo.figures.class_rows import class_rows
from vitdemo.figures.overlay import fitted_picture, main_panel, overlay
from vitdemo.figures.panels import Panel
from vitdemo.figures.payload import view_levels
from vitdemo.figures.text_boxes import SLIDE_INCHES, Box, write

TARGET_COLOUR, AGAINST_COLOUR = "#c2410c", "#1d6fe0"  # A class's label has the colour of its evidence in the map.


def explanation_slide(explanation: Explanation, view: View) -> Figure:
    levels = view_levels(explanation, view)
    layer, figure = view.shown_layer(levels), Figure(figsize=SLIDE_INCHES)
    bottom = 0.25 if len(levels) > 1 else 0.06

    heading = f"{captions.setup(explanation)} · {captions.arithmetic(explanation)}"
    write(figure, heading, (0.03, 0.915, 0.56, 0.07), 14, centred=True)
    _show(figure.add_axes((0.03, bottom, 0.56, 0.91 - bottom)), main_panel(explanation, view, levels, layer, 1000))

    _draw_classes(figure, explanation, view, (0.63, 0.56, 0.34, 0.38))
    legend = Panel(explanation, view, None, view.is_signed(explanation), view.scale_ends(explanation))
    if legend.has_scale:
        legend.draw_colour_bar(figure.add_axes((0.63, 0.52, 0.34, 0.02)))
    write(figure, captions.with_notes(explanation, view, layer), (0.63, bottom, 0.34, 0.46 - bottom), 11)

    if len(levels) > 1:
        _draw_filmstrip(figure, explanation, view, levels)
    return figure


def _draw_filmstrip(figure: Figure, explanation: Explanation, view: View, levels: Tensor) -> None:
    """Draws a thumbnail of each layer's map along the bottom, even if the main panel shows only the photo."""
    strip = figure.add_gridspec(1, len(levels), left=0.03, right=0.97, bottom=0.06, top=0.21, wspace=0.06)
    look = "heat" if view.look == "photo" else view.look
    unmarked = replace(view, grid_lines=False, sinks=False, patch=None, look=look)
    thumbnail = fitted_picture(explanation, 160)
    for layer, layer_levels in enumerate(levels):
        axes = figure.add_subplot(strip[layer])
        _show(axes, overlay(explanation, unmarked, thumbnail, layer_levels))
        axes.set_xlabel(str(layer + 1), weight="bold" if layer == view.shown_layer(levels) else "normal")


def _show(axes: Axes, picture: Image.Image) -> None:
    axes.imshow(picture)
    axes.set(xticks=[], yticks=[], frame_on=False)


def _draw_classes(figure: Figure, explanation: Explanation, view: View, box: Box) -> None:
    rows = class_rows(explanation, view)
    if not rows:
        write(figure, "This model has no classes.", box, 13)
        return
    mapped = zip(view.classes(explanation), (TARGET_COLOUR, AGAINST_COLOUR), strict=True)
    draw_class_bars(figure, rows, box, 13, {prediction.index: colour for prediction, colour in mapped if prediction})
