"""Draws classes as bars in exported figures. `web/viewer/class-bars.js` draws the same bars on the page."""

from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from vitdemo.figures.bidi import LEFT_TO_RIGHT_MARK, has_right_to_left
from vitdemo.figures.class_rows import ClassRow
from vitdemo.figures.colours import ACCENT
from vitdemo.figures.fonts import text_width
from vitdemo.figures.text_boxes import POINTS_PER_INCH, Box, write

TRACK_COLOUR = "#e5e7eb"


def draw_class_bars(
    figure: Figure, rows: Sequence[ClassRow], box: Box, size: float, label_colours: Mapping[int, str] | None = None
) -> None:
    """Draws each class's label, value and bar, from the top of the box down.

    After an edit, a tick marks the probability from before it. `label_colours` is keyed by class index.
    """
    left, bottom, width, height = box
    figure_width, figure_height = figure.get_size_inches() * POINTS_PER_INCH
    row_height = min(2.85 * size / figure_height, height / max(1, len(rows)))
    size = min(size, 0.5 * row_height * figure_height)
    for place, row in enumerate(rows):
        top, value = bottom + height - place * row_height, value_text(row)
        label_width = max(width / 3, width - size * (text_width(value) + 0.5) / figure_width)
        label_box = (left, top - 0.65 * row_height, label_width, 0.63 * row_height)
        write(figure, row["label"], label_box, size, color=(label_colours or {}).get(row["index"], "black"))
        figure.text(left + width, top - 0.02 * row_height, value, fontsize=size, ha="right", va="top")
        if row["probability"] is None:
            continue
        for share, colour in ((1, TRACK_COLOUR), (max(0, row["probability"]), ACCENT)):
            figure.add_artist(Rectangle((left, top - 0.84 * row_height), share * width, 0.18 * row_height, fc=colour))
        if "before" in row:
            tick = left + max(0, row["before"]) * width
            figure.add_artist(Line2D([tick, tick], [top - 0.6 * row_height, top - 0.9 * row_height], color="black"))


def value_text(row: ClassRow) -> str:
    """Returns a row's probability or value as text. If an edit moved it, the change comes first."""
    return f"{row.get('change', '')}   {row['text']}".lstrip()


def label_and_value(row: ClassRow) -> str:
    """Returns a class's label and value as one line.

    A direction mark follows a label in Arabic or Hebrew. Without it, the digits would move to the label's other side.
    """
    return f"{row['label']}{LEFT_TO_RIGHT_MARK if has_right_to_left(row['label']) else ''}  {value_text(row)}"
