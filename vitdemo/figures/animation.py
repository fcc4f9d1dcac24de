"""Renders an explanation as an animated GIF, with one frame for each layer."""

import io

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from vitdemo.explaining.explanation import Explanation
from vitdemo.explaining.view import View
from vitdemo.figures import captions
from vitdemo.figures.class_bars import label_and_value
from vitdemo.figures.class_rows import class_rows
from vitdemo.figures.overlay import main_panel
from vitdemo.figures.payload import view_levels
from vitdemo.figures.text_boxes import POINTS_PER_INCH, write

MAP_SIDE, LEAST_WIDTH, MARGIN, FOOTER_HEIGHT = 640, 480, 12, 140  # pixels
FRAME_MS, LAST_FRAME_MS = 400, 1600


def animation(explanation: Explanation, view: View) -> bytes:
    levels, frames = view_levels(explanation, view), []
    for layer in range(len(levels)):
        panel = main_panel(explanation, view, levels, layer, MAP_SIDE)
        width = max(panel.width, LEAST_WIDTH)
        canvas = FigureCanvasAgg(footer(explanation, view, layer, width))
        canvas.draw()
        frame = Image.new("RGB", (width, panel.height + FOOTER_HEIGHT))
        frame.paste(panel, ((width - panel.width) // 2, 0))
        frame.paste(Image.fromarray(np.asarray(canvas.buffer_rgba())), (0, panel.height))
        frames.append(frame.quantize(256, Image.Quantize.FASTOCTREE))
    file, pauses = io.BytesIO(), [FRAME_MS] * (len(frames) - 1) + [LAST_FRAME_MS]
    frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], duration=pauses, loop=0, optimize=False)
    return file.getvalue()


def footer(explanation: Explanation, view: View, layer: int, width: int) -> Figure:
    """Returns the words under one frame: the set-up, the answer, and the caption with its notes."""
    size = width / POINTS_PER_INCH, FOOTER_HEIGHT / POINTS_PER_INCH
    figure = Figure(size, dpi=POINTS_PER_INCH, facecolor="black")
    left = MARGIN / width
    setup, family = captions.setup(explanation), explanation.model.family
    if view.takes("layer"):
        setup += f" · {family.step_name} {layer + 1} of {family.layout.depth}"
    write(figure, setup, (left, 0.8, 1 - 2 * left, 0.14), 14, color="white")
    write(figure, _answer(explanation, view), (left, 0.58, 1 - 2 * left, 0.19), 17, color="white")
    write(figure, captions.with_notes(explanation, view, layer), (left, 0.04, 1 - 2 * left, 0.5), 13, color="white")
    return figure


def _answer(explanation: Explanation, view: View) -> str:
    """Names a class map's class and any class that it is set against. For other maps, it names the top class."""
    if not explanation.model.capabilities.classes:
        return ""
    rows = {row["index"]: row for row in class_rows(explanation, view)}
    shown = [rows[each.index] for each in (view.tested_class(explanation), view.classes(explanation)[1]) if each]
    return "   against   ".join(map(label_and_value, shown))
