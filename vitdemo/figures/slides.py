"""Draws a tree of figure parts on a 16:9 slide, with matplotlib.

`web/widgets/figures.js` draws the same parts on the page. In SVG and PDF files, everything but the photos and the
maps is made of vectors.
"""

import base64
import io
from dataclasses import dataclass
from typing import assert_never

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch, Rectangle
from PIL import Image

from vitdemo.figures import part_types as types
from vitdemo.figures.class_bars import draw_class_bars
from vitdemo.figures.colours import ACCENT, COLOUR_SCALE, MARK, SIGNED_SCALE
from vitdemo.figures.fonts import show_as_given
from vitdemo.figures.overlay import draw_map, fit_to_grid
from vitdemo.figures.text_boxes import SLIDE_INCHES, Box, write
from vitdemo.pictures.framing import Grid
from vitdemo.text import printable

# web/widgets/chart.js has the same colours.
SERIES_COLOURS = ("#6366f1", "#e69f00", "#8b95a5", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
PALE_ACCENT, LINE_COLOUR = "#e8e7fd", "#596172"
PHOTO_PIXELS_PER_INCH = 160

# These lengths are fractions of the slide.
GAP = 0.015
TITLE_HEIGHT = 0.045
FORMULA_HEIGHT = 0.045
TEXT_LINE_HEIGHT = 0.036
COLOUR_BAR_WIDTH = 0.04  # This includes the bar's numbers.
ARROW_WIDTH = 0.018

STAGE_WIDTHS = {"patches": 2.1, "tokens": 1, "block": 1.7, "answer": 1.6}  # These are relative to each other.


class NotebookFigure(Figure):
    """A figure that a notebook can display without pyplot, which would keep every figure in memory."""

    def _repr_png_(self) -> bytes:
        self.savefig(file := io.BytesIO(), format="png")
        return file.getvalue()


def draw_slide(
    part: types.FigurePart,
    heading: str,
    photo: Image.Image | None = None,
    grid: Grid = (1, 1),
    patch: int | None = None,
    text: str = "",
    formula: str = "",
) -> Figure:
    """Returns a slide that has, from the top down, the heading, the formula, the figure and the text.

    Parts that show the picture need its `photo` and `grid`. They outline `patch`.
    """
    figure = NotebookFigure(figsize=SLIDE_INCHES)
    write(figure, heading, (0.02, 0.92, 0.96, 0.07), 15, centred=True)
    write(figure, text, (0.02, 0.01, 0.96, 0.11), 10)
    write(figure, formula, (0.02, 0.92 - FORMULA_HEIGHT, 0.96, FORMULA_HEIGHT), 11, centred=True, color=ACCENT)
    bottom = 0.14 if text else 0.02
    top = 0.91 - (FORMULA_HEIGHT if formula else 0)
    SlidePainter(figure, photo, grid, patch).draw(part, (0.02, bottom, 0.96, top - bottom))
    return figure


def _decode(text: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text), np.uint8)


def _content_height(part: types.FigurePart) -> float:
    """Returns the height of a part that does not grow."""
    lines = len(part["rows"]) if part["kind"] == "table" else len(part["classes"]) if part["kind"] == "classes" else 2
    return TEXT_LINE_HEIGHT * lines + (TITLE_HEIGHT if part["title"] else 0)


def _side_by_side(box: Box, count: int) -> list[Box]:
    left, bottom, width, height = box
    step = (width + GAP) / count
    return [(left + place * step, bottom, step - GAP, height) for place in range(count)]


def _fit_heat_map(part: types.HeatMapPart, box: Box) -> Box:
    """Trims a box that is too tall for the map, so that the title stands right above the map."""
    left, bottom, width, height = box
    map_height = (width - COLOUR_BAR_WIDTH) / part["aspect"] * SLIDE_INCHES[0] / SLIDE_INCHES[1]
    spare = max(0, height - map_height - TITLE_HEIGHT)
    return left, bottom + spare / 2, width, height - spare


def _colour_mapping(scale: types.ColourScale) -> ScalarMappable:
    """Returns the mapping from values to colours. Masked values are grey."""
    norm = LogNorm if scale["is_logarithmic"] else Normalize
    colours = colormaps[SIGNED_SCALE if scale["is_signed"] else COLOUR_SCALE].with_extremes(bad="grey")
    return ScalarMappable(norm(scale["low"], max(scale["high"], scale["low"] + 1e-9)), colours)


@dataclass
class SlidePainter:
    """Draws each kind of part into a box of one slide."""

    figure: Figure
    photo: Image.Image | None
    grid: Grid
    patch: int | None

    def draw(self, part: types.FigurePart, box: Box) -> None:
        left, bottom, width, height = _fit_heat_map(part, box) if part["kind"] == "heat_map" else box
        if part["title"]:
            height -= TITLE_HEIGHT
            write(self.figure, part["title"], (left, bottom + height, width, TITLE_HEIGHT), 9, centred=True)
        box = (left, bottom, width, max(height, 0.01))
        match part["kind"]:
            case "row":
                self._row(part["children"], box)
            case "column":
                self._column(part["children"], box)
            case "words":
                write(self.figure, part["text"], box, 9)
            case "classes":
                draw_class_bars(self.figure, part["classes"], (left + GAP, bottom, width - 2 * GAP, box[3]), 9)
            case "table":
                self._table(part, box)
            case "picture":
                self._map_on_photo(self._axes(box), part["aspect"])
            case "heat_map":
                levels = _decode(part["levels"]).reshape(self.grid)
                self._map_on_photo(self._axes(box, part["scale"]), part["aspect"], levels, part["opacity"])
            case "sequence":
                self._sequence(part["aspect"], box)
            case "numbers":
                self._numbers(part, box)
            case "attention_matrix":
                colours = _colour_mapping(part["scale"]).cmap(_decode(part["levels"]).reshape(part["shape"]))
                self._axes(box, part["scale"]).imshow(colours, interpolation="none")
            case "image":
                rows, cols = part["shape"]
                pixels = _decode(part["rgb"]).reshape(rows, cols, 3)
                self._axes(box, part["scale"]).imshow(pixels, aspect=cols / rows / part["aspect"])
            case "neuron_buttons":
                self._neuron_choices(part, box)
            case "crops":
                self._crops(part, box)
            case "chart":
                self._chart(part, box)
            case "diagram":
                self._diagram(part, box)
            case unknown:
                assert_never(unknown)

    def _row(self, children: list[types.FigurePart], box: Box) -> None:
        left, bottom, width, height = box
        shares = [child["grow"] or 1 for child in children]
        for child, share in zip(children, shares, strict=True):
            child_width = (width - GAP * (len(shares) - 1)) * share / sum(shares)
            child_height = height if child["grow"] else min(height, _content_height(child))
            self.draw(child, (left, bottom + height - child_height, child_width, child_height))
            left += child_width + GAP

    def _column(self, children: list[types.FigurePart], box: Box) -> None:
        """Gives the parts that do not grow their height first. They shrink to leave the others 30% of the box."""
        left, bottom, width, height = box
        room = height - GAP * (len(children) - 1)
        fixed = sum(_content_height(child) for child in children if not child["grow"])
        growth = sum(child["grow"] for child in children)
        shrink = min(1, (0.7 if growth else 1) * room / fixed) if fixed else 1
        top, free = bottom + height, room - shrink * fixed
        for child in children:
            child_height = free * child["grow"] / growth if child["grow"] else shrink * _content_height(child)
            self.draw(child, (left, top - child_height, width, child_height))
            top -= child_height + GAP

    def _axes(self, box: Box, scale: types.ColourScale | None = None, width_share: float = 1) -> Axes:
        """Returns empty axes in the box. With a scale, they have its colour bar on their right."""
        left, bottom, width, height = box
        width = width_share * (width - COLOUR_BAR_WIDTH if scale else width)
        axes = self.figure.add_axes((left, bottom, width, height), xticks=[], yticks=[], frame_on=False)
        if scale:
            bar_axes = axes.inset_axes((1.01, 0, 0.025, 1))
            self.figure.colorbar(_colour_mapping(scale), cax=bar_axes, format=f"{{x:.3g}}{scale['unit']}")
            bar_axes.tick_params(labelsize=9 if height > 0.75 else 6, length=1, pad=1)
        return axes

    def _map_on_photo(self, axes: Axes, aspect: float, levels: np.ndarray | None = None, opacity: float = 1) -> None:
        assert self.photo
        box_width, box_height = np.multiply(axes.get_position().size, SLIDE_INCHES) * PHOTO_PIXELS_PER_INCH
        longer_side = min(box_width, box_height * aspect) / min(1, aspect)
        fitted = fit_to_grid(self.photo, self.grid, aspect, round(longer_side))
        drawn = draw_map(fitted, self.grid, levels, opacity=opacity, outlined=self.patch, mark_width=3)
        axes.imshow(drawn, aspect=drawn.width / drawn.height / aspect)

    def _sequence(self, aspect: float, box: Box) -> None:
        """Draws the picture with white gaps between its patches."""
        assert self.photo
        axes, (rows, cols) = self._axes(box), self.grid
        axes.imshow(self.photo, extent=(0, cols, rows, 0), aspect=cols / rows / aspect)
        axes.vlines(range(1, cols), 0, rows, "white", linewidth=28 / cols)
        axes.hlines(range(1, rows), 0, cols, "white", linewidth=28 / cols)
        if self.patch is not None:
            row, col = divmod(self.patch, cols)
            axes.add_patch(Rectangle((col, row), 1, 1, fill=False, color=MARK, lw=1.5, zorder=3))

    def _numbers(self, part: types.NumbersPart, box: Box) -> None:
        values = _decode(part["values"]).view("<f4").reshape(part["shape"])
        shown = np.ma.masked_equal(values, 0) if part["zero_is_grey"] else values
        axes = self._axes(box, part["scale"], part["width_share"])
        axes.imshow(_colour_mapping(part["scale"]).to_rgba(shown), aspect="auto", interpolation="none")

    def _table(self, part: types.TablePart, box: Box) -> None:
        left, bottom, width, height = box
        rows = [[cell.replace("\n", " ") for cell in cells] for cells in part["rows"]]
        letters = [2 + max(map(len, cells)) for cells in zip(*rows, strict=True)]  # Each column is this wide.
        row_height = height / len(rows)
        for number, cells in enumerate(rows):
            x, y = left, bottom + height - (number + 1) * row_height
            if number == part["marked"]:
                self.figure.add_artist(Rectangle((left, y), width, row_height, color=PALE_ACCENT, zorder=-1))
            for cell, count in zip(cells, letters, strict=True):
                cell_width = width * count / sum(letters)
                colour = "black" if number else LINE_COLOUR
                write(self.figure, cell, (x, y, cell_width, row_height), 9, centred=True, color=colour)
                x += cell_width

    def _neuron_choices(self, part: types.NeuronButtonsPart, box: Box) -> None:
        if part["action"] != "choose":
            return
        for each, cell in zip(part["buttons"], _side_by_side(box, len(part["buttons"])), strict=True):
            face, edge = (PALE_ACCENT, ACCENT) if each["is_chosen"] else ("white", LINE_COLOUR)
            self.figure.add_artist(Rectangle(cell[:2], *cell[2:], fc=face, ec=edge, lw=0.6, zorder=-1))
            write(self.figure, f"{each['label']}: {each['note']}", cell, 9, centred=True)

    def _crops(self, part: types.CropsPart, box: Box) -> None:
        for crop, (left, bottom, width, height) in zip(part["crops"], _side_by_side(box, part["places"]), strict=False):
            axes = self._axes((left, bottom + TEXT_LINE_HEIGHT, width, height - TEXT_LINE_HEIGHT))
            axes.imshow(Image.open(io.BytesIO(base64.b64decode(crop["jpeg"]))))
            caption_box = (left, bottom, width, TEXT_LINE_HEIGHT)
            write(self.figure, f"{crop['label']}: {crop['note']}", caption_box, 8, centred=True)

    def _chart(self, part: types.ChartPart, box: Box) -> None:
        (left, bottom, width, height), x_axis, y_axis = box, part["x"], part["y"]
        size = 11 if height > 0.6 else 8  # A chart that fills the slide has larger text and dots.
        axes = self.figure.add_axes((left + 0.04, bottom + 0.06, width - 0.045, height - 0.1))
        for number, series in enumerate(part["series"]):
            style = {"line": "o-", "dashed": "o--", "dots": "o"}[series["style"]]
            xs, ys = [point[0] for point in series["points"]], [point[1] for point in series["points"]]
            colour = SERIES_COLOURS[series.get("colour", number) % len(SERIES_COLOURS)]
            axes.plot(xs, ys, style, color=colour, markersize=size - 5, label=printable(series.get("name", "")))
            for point in series["points"]:
                if len(point) == 3:
                    axes.annotate(point[2], point[:2], xytext=(4, -10), textcoords="offset points", size=size - 1)
        axes.set_xlabel(x_axis["label"])
        axes.set_xlim(x_axis.get("low"), x_axis.get("high"))
        axes.set_ylim(y_axis.get("low", 0), y_axis.get("high"))
        if "marks" in x_axis:
            axes.set_xticks(x_axis["marks"], x_axis.get("names"))
        axes.tick_params(labelsize=size)
        title = f"{y_axis['label']} {y_axis.get('unit', '')}"
        write(self.figure, title, (left, bottom + height - 0.04, width, 0.04), size + 1, centred=True)
        if any("name" in series for series in part["series"]):
            for text in axes.legend(fontsize=size - 1).get_texts():
                show_as_given(text)

    def _diagram(self, part: types.DiagramPart, box: Box) -> None:
        (left, bottom, width, height), stages = box, part["stages"]
        unit = (width - ARROW_WIDTH * (len(stages) - 1)) / sum(STAGE_WIDTHS[stage["kind"]] for stage in stages)
        for stage in stages:
            stage_width = unit * STAGE_WIDTHS[stage["kind"]]
            title_box = (left, bottom + 0.9 * height, stage_width, 0.08 * height)
            write(self.figure, stage["title"], title_box, 11, centred=True)
            write(self.figure, stage["note"], (left, bottom, stage_width, 0.2 * height), 8)
            body = (left, bottom + 0.24 * height, stage_width, 0.64 * height)
            match stage["kind"]:
                case "patches":
                    self._sequence(part["aspect"], body)
                case "tokens":
                    self._token_strips(stage, self._axes(body))
                case "block":
                    _draw_block(stage, self._axes(body))
                case "answer":
                    bars_box = (left, bottom + 0.4 * height, stage_width, 0.28 * height)
                    draw_class_bars(self.figure, stage["classes"], bars_box, 9)
            left += stage_width + ARROW_WIDTH
            if stage is not stages[-1]:
                self.figure.text(left - ARROW_WIDTH / 2, bottom + 0.56 * height, "→", ha="center", va="center", size=13)

    def _token_strips(self, stage: types.TokensStage, axes: Axes) -> None:
        """Draws the token before the patches, and then those of the first, the outlined and the last patch."""
        tokens, count = stage["tokens"], self.grid[0] * self.grid[1]
        levels = _decode(tokens["levels"]).reshape(tokens["shape"])
        edges = np.arange(levels.shape[1] + 1)

        def draw_strip(y: int, label: str, token: int) -> None:
            strip = levels[token][None]
            axes.pcolormesh(edges, [y, y + 0.6], strip, cmap=SIGNED_SCALE, vmin=0, vmax=255, ec=LINE_COLOUR, lw=0.2)
            axes.text(0, y - 0.1, label, size=8)

        if stage["prefix_label"]:
            draw_strip(0, stage["prefix_label"], 0)
        for place, patch in enumerate(sorted({0, count // 2 if self.patch is None else self.patch, count - 1})):
            draw_strip(2 * place + 2, f"Patch {patch + 1}", stage["first_patch"] + patch)
        limit = tokens["scale"]["high"]
        axes.text(0, 7.3, f"Blue is −{limit:.2g}.\nRed is +{limit:.2g}.", size=7, color=LINE_COLOUR)
        axes.set(xlim=(0, levels.shape[1]), ylim=(7.5, -1))


def _draw_block(stage: types.BlockStage, axes: Axes) -> None:
    """Draws a Transformer block as a flow chart, with an arrow around each branch for its residual connection."""
    arrow = {"arrowstyle": "->", "color": LINE_COLOUR, "shrinkA": 0, "shrinkB": 7}
    y = 0.0

    def add_box(title: str) -> None:
        nonlocal y
        y += 1
        frame = FancyBboxPatch((0.3, y - 0.28), 0.64, 0.56, "round,pad=0.02", fc=PALE_ACCENT, ec=ACCENT, zorder=2)
        axes.add_patch(frame)
        axes.text(0.62, y, title, ha="center", va="center", size=8.5, zorder=3)

    for branch in stage["branches"]:
        start = y + 0.45
        for link in branch["parts"]:
            add_box(link["title"])
        y += 1
        circle = {"boxstyle": "circle,pad=0.15", "fc": "white"}
        axes.text(0.62, y, "+", ha="center", va="center", bbox=circle, zorder=3)
        axes.plot([0.62, 0.1, 0.1], [start, start, y], color=LINE_COLOUR, linewidth=1)
        axes.text(0.08, (start + y) / 2, "residual", ha="right", va="center", rotation=90, size=8, color=LINE_COLOUR)
        axes.annotate("", (0.62, y), (0.1, y), arrowprops=arrow)
        for link in branch["after"]:
            add_box(link["title"])
    axes.annotate("", (0.62, y + 1), (0.62, 0.1), arrowprops=arrow, zorder=1)
    axes.set(xlim=(0, 1), ylim=(y + 1, 0))
