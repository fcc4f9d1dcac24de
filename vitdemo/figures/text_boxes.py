"""Writes text into a box of a matplotlib figure, and holds the size that all exported figures share."""

from typing import Any

from matplotlib.figure import Figure

from vitdemo.figures.bidi import in_reading_order
from vitdemo.figures.fonts import families_for, fit_text
from vitdemo.text import printable

SLIDE_INCHES = (12, 6.75)  # This is a 16:9 slide.
POINTS_PER_INCH = 72
Box = tuple[float, float, float, float]  # A box is its left, bottom, width and height, as fractions of the figure.


def write(figure: Figure, text: str, box: Box, size: float, centred: bool = False, **style: Any) -> None:
    """Writes the whole text inside the box. It wraps the lines, and shrinks the font if they still do not fit."""
    (left, bottom, width, height), text = box, printable(text)
    figure_width, figure_height = figure.get_size_inches() * POINTS_PER_INCH
    lines, size = fit_text(text, width * figure_width, height * figure_height, size)
    x, y = (left + width / 2, bottom + height / 2) if centred else (left, bottom + height)
    style |= {"ha": "center", "va": "center"} if centred else {"va": "top"}
    families = list(families_for(text))
    figure.text(x, y, in_reading_order(lines), fontfamily=families, fontsize=size, parse_math=False, **style)
