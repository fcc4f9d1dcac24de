"""Draws the figures of parts.py with matplotlib. In SVG and PDF, all but photos and maps are vectors."""

import base64
import io
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch, Rectangle
from PIL import Image

from vitdemo.figures.colours import COLOUR_SCALE, MARK, SIGNED_SCALE
from vitdemo.figures.fonts import show_as_given
from vitdemo.figures.parts import FigurePart
from vitdemo.figures.sheet import SIZE, Box, label_and_value, write
from vitdemo.pictures.framing import Grid
from vitdemo.text import printable

SERIES_COLOURS = ("#6366f1", "#e69f00", "#8b95a5", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")  # as in chart.js
ACCENT, SOFT, LINE = "#4f46e5", "#e8e7fd", "#596172"
GAP, TITLE, TEXT_ROW = 0.015, 0.045, 0.036  # shares of the figure
SCALE_WIDTH, FORMULA = 0.04, 0.045  # of the colour scale beside a map, with its numbers; of the line under the heading
STAGE_WIDTHS = {"picture": 2.1, "tokens": 1, "block": 1.7, "answer": 1.6}


class ShownFigure(Figure):
    """Shows itself in a notebook without pyplot, which would keep every figure alive."""

    def _repr_png_(self) -> bytes:
        self.savefig(file := io.BytesIO(), format="png")
        return file.getvalue()


def draw(
    part: FigurePart,
    heading: str,
    picture: Image.Image,
    grid: Grid,
    patch: int | None = None,
    text: str = "",
    formula: str = "",
) -> Figure:
    """One slide: a heading with any formula under it, the figure, and any text below it."""
    figure = ShownFigure(figsize=SIZE)
    write(figure, heading, (0.02, 0.92, 0.96, 0.07), 15, centred=True)
    write(figure, text, (0.02, 0.01, 0.96, 0.11), 10)
    write(figure, formula, (0.02, 0.92 - FORMULA, 0.96, FORMULA), 11, centred=True, color=ACCENT)
    floor, ceiling = 0.14 if text else 0.02, 0.91 - (FORMULA if formula else 0)
    Painter(figure, picture, grid, patch).part(part, (0.02, floor, 0.96, ceiling - floor))
    return figure


def _bytes(text: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text), np.uint8)


def _height_needed(part: FigurePart) -> float:
    """Of a part that does not grow."""
    lines = len(part.get("rows") or part.get("classes") or "") or 2
    return TEXT_ROW * lines + (TITLE if part.get("title") else 0)


@dataclass
class Painter:
    figure: Figure
    photo: Image.Image
    grid: Grid
    patch: int | None

    def part(self, part: FigurePart, box: Box) -> None:
        left, bottom, width, height = box
        if part.get("title"):
            write(self.figure, part["title"], (left, bottom + height - TITLE, width, TITLE), 9, centred=True)
            height -= TITLE
        painter: Callable[[FigurePart, Box], None] = getattr(self, f"_{part['kind']}")
        painter(part, (left, bottom, width, max(height, 0.01)))

    def _row(self, part: FigurePart, box: Box) -> None:
        left, bottom, width, height = box
        shares = [child["grow"] or 1 for child in part["children"]]
        for child, share in zip(part["children"], shares, strict=True):
            own = (width - GAP * (len(shares) - 1)) * share / sum(shares)
            needed = height if child["grow"] else min(height, _height_needed(child))
            self.part(child, (left, bottom + height - needed, own, needed))
            left += own + GAP

    def _column(self, part: FigurePart, box: Box) -> None:
        (left, bottom, width, height), children = box, part["children"]
        room = height - GAP * (len(children) - 1)
        fixed = sum(_height_needed(child) for child in children if not child["grow"])
        growth, top = sum(child["grow"] for child in children), bottom + height
        squeeze = min(1, (0.7 if growth else 1) * room / fixed) if fixed else 1
        for child in children:
            own = (
                (room - squeeze * fixed) * child["grow"] / growth if child["grow"] else squeeze * _height_needed(child)
            )
            self.part(child, (left, top - own, width, own))
            top -= own + GAP

    def _words(self, part: FigurePart, box: Box) -> None:
        write(self.figure, part["text"], box, 9)

    def _axes(self, box: Box) -> Axes:
        return self.figure.add_axes(box, xticks=[], yticks=[], frame_on=False)

    def _picture(self, part: FigurePart, box: Box) -> None:
        (left, bottom, width, height), (rows, cols) = box, self.grid
        axes = self._axes((left, bottom, width - (SCALE_WIDTH if "scale" in part else 0), height))
        placing: Any = {"extent": (0, cols, rows, 0), "aspect": cols / rows / part["aspect"]}
        axes.imshow(self.photo.convert("L").convert("RGB") if "scale" in part else self.photo, **placing)
        if "scale" in part:
            self._coloured(axes, part, self.grid, alpha=part.get("opacity", 0.75), **placing)
        gap = 2 if part["kind"] == "sequence" else 0.3
        axes.vlines(range(1, cols), 0, rows, "white", linewidth=gap * 14 / cols)
        axes.hlines(range(1, rows), 0, cols, "white", linewidth=gap * 14 / cols)
        if self.patch is not None:
            axes.add_patch(Rectangle(divmod(self.patch, cols)[::-1], 1, 1, fill=False, color=MARK, lw=1.5, zorder=3))

    _sequence = _picture

    def _coloured(self, axes: Axes, part: FigurePart, shape: Any, has_scale: bool = True, **options: Any) -> None:
        scale = part["scale"]
        norm = (LogNorm if scale.get("is_logarithmic") else Normalize)(
            scale["low"], max(scale["high"], scale["low"] + 1e-9)
        )
        values = norm.inverse(_bytes(part["levels"]).reshape(shape) / 255)
        if part.get("gaps"):  # what was dropped is exactly zero
            values = np.ma.masked_equal(_bytes(part["values"]).view("<f4").reshape(shape), 0)
        colours = colormaps[SIGNED_SCALE if scale["is_signed"] else COLOUR_SCALE].with_extremes(bad="grey")
        shown = axes.imshow(values, colours, norm, interpolation="none", **options)
        if has_scale:
            bar = self.figure.colorbar(
                shown, cax=axes.inset_axes((1.01, 0, 0.025, 1)), format=f"{{x:.3g}}{scale['unit']}"
            )
            bar.ax.tick_params(labelsize=6, length=1, pad=1)

    def _cells(self, part: FigurePart, box: Box) -> None:
        (rows, cols), (left, bottom, width, height) = part["shape"], box
        room = width if "rgb" in part else width - SCALE_WIDTH
        axes = self._axes((left, bottom, room * part.get("share", 1), height))
        aspect: Any = "auto" if part.get("fills") else cols / rows / part.get("aspect", cols / rows)
        if "rgb" in part:
            axes.imshow(_bytes(part["rgb"]).reshape(rows, cols, 3), aspect=aspect, interpolation="none")
        else:
            self._coloured(axes, part, (rows, cols), aspect=aspect)

    def _photo(self, part: FigurePart, box: Box) -> None:
        """A finished picture, which only a file has."""
        self._axes(box).imshow(part["image"])

    def _table(self, part: FigurePart, box: Box) -> None:
        left, bottom, width, height = box
        rows = [[str(cell).replace("\n", " ") for cell in cells] for cells in part["rows"]]
        lengths = [2 + max(len(cells[j]) for cells in rows if j < len(cells)) for j in range(max(map(len, rows)))]
        pitch = height / len(rows)
        for i, cells in enumerate(rows):
            x, y = left, bottom + height - (i + 1) * pitch
            if i == part["marked"]:
                self.figure.add_artist(Rectangle((left, y), width, pitch, color=SOFT, zorder=-1))
            for cell, length in zip(cells, lengths, strict=False):
                own = width * length / sum(lengths)
                write(self.figure, cell, (x, y, own, pitch), 9, centred=True, color=LINE if i == 0 else "black")
                x += own

    def _classes(self, part: FigurePart, box: Box) -> None:
        left, bottom, width, height = box
        pitch = min(0.07, height / max(1, len(part["classes"])))
        for place, each in enumerate(part["classes"]):
            y = bottom + height - (place + 1) * pitch
            write(self.figure, label_and_value(each), (left, y + 0.3 * pitch, width, 0.55 * pitch), 9)
            self.figure.add_artist(
                Rectangle((left, y + 0.15 * pitch), width * each["probability"], 0.12 * pitch, color=ACCENT)
            )

    def _chart(self, part: FigurePart, box: Box) -> None:
        left, bottom, width, height = box
        axes = self.figure.add_axes((left + 0.04, bottom + 0.06, width - 0.045, height - 0.1))
        for number, series in enumerate(part["series"]):
            style = {"line": "o-", "dashed": "o--", "dots": "o"}[series["style"]]
            xs, ys = ([point[axis] for point in series["points"]] for axis in (0, 1))
            colour = SERIES_COLOURS[series.get("colour", number) % len(SERIES_COLOURS)]
            axes.plot(xs, ys, style, color=colour, markersize=3, label=printable(series.get("name") or ""))
            for x, y, *name in series["points"]:
                axes.annotate("".join(name), (x, y), xytext=(4, -10), textcoords="offset points", size=7)
        x, y = part["x"], part["y"]
        axes.set(xlabel=x["label"], xlim=(x.get("low"), x.get("high")), ylim=(y.get("low", 0), y.get("high")))
        write(
            self.figure,
            f"{y['label']} {y.get('unit', '')}",
            (left, bottom + height - 0.04, width, 0.04),
            9,
            centred=True,
        )
        if "marks" in x:
            axes.set_xticks(x["marks"], x.get("names"))
        axes.tick_params(labelsize=8)
        if any(series.get("name") for series in part["series"]):
            for text in axes.legend(fontsize=7).get_texts():
                show_as_given(text)

    def _diagram(self, part: FigurePart, box: Box) -> None:
        (left, bottom, width, height), stages, arrow = box, part["stages"], 0.018
        unit = (width - arrow * (len(stages) - 1)) / sum(STAGE_WIDTHS[stage["kind"]] for stage in stages)
        for stage in stages:
            own = unit * STAGE_WIDTHS[stage["kind"]]
            write(self.figure, stage["title"], (left, bottom + 0.9 * height, own, 0.08 * height), 11, centred=True)
            write(self.figure, stage["note"], (left, bottom, own, 0.2 * height), 8)
            inner = (left, bottom + 0.24 * height, own, 0.64 * height)
            if stage["kind"] == "picture":
                self._picture({"kind": "sequence", "aspect": part["aspect"]}, inner)
            elif stage["kind"] == "answer":
                self._classes(stage, (left, bottom + 0.4 * height, own, 0.28 * height))
            else:
                getattr(self, f"_{stage['kind']}")(stage, inner)
            if stage is not stages[-1]:
                self.figure.text(left + own + arrow / 2, bottom + 0.56 * height, "→", ha="center", va="center", size=13)
            left += own + arrow

    def _tokens(self, stage: FigurePart, box: Box) -> None:
        axes, count = self._axes(box), self.grid[0] * self.grid[1]
        levels = _bytes(stage["cells"]["levels"]).reshape(stage["cells"]["shape"])
        patches = sorted({0, count // 2 if self.patch is None else self.patch, count - 1})
        rows = [
            (2 * place + 2, f"patch {patch + 1}", stage["first_patch"] + patch) for place, patch in enumerate(patches)
        ]
        for y, label, token in [*([(0, stage["front"], 0)] if stage["front"] else []), *rows]:
            edges = np.arange(levels.shape[1] + 1)
            axes.pcolormesh(
                edges, [y, y + 0.6], levels[token][None], cmap=SIGNED_SCALE, vmin=0, vmax=255, ec=LINE, lw=0.2
            )
            axes.text(0, y - 0.1, label, size=8)
        axes.text(0, 7.3, f"blue −, red +, to {stage['cells']['scale']['high']:.2g}", size=7, color=LINE)
        axes.set(xlim=(0, levels.shape[1]), ylim=(7.5, -1))

    def _block(self, stage: FigurePart, box: Box) -> None:
        axes, y = self._axes(box), 0.0
        arrow: Any = {"arrowstyle": "->", "color": LINE, "shrinkA": 0, "shrinkB": 7}

        def put(title: str) -> None:
            nonlocal y
            y += 1
            axes.add_patch(FancyBboxPatch((0.3, y - 0.28), 0.64, 0.56, "round,pad=0.02", fc=SOFT, ec=ACCENT, zorder=2))
            axes.text(0.62, y, title, ha="center", va="center", size=8.5, zorder=3)

        for branch in stage["branches"]:
            start = y + 0.45
            for each in branch["parts"]:
                put(each["title"])
            y += 1
            axes.text(
                0.62, y, "+", ha="center", va="center", bbox={"boxstyle": "circle,pad=0.15", "fc": "white"}, zorder=3
            )
            axes.plot([0.62, 0.1, 0.1], [start, start, y], color=LINE, linewidth=1)
            axes.text(0.08, (start + y) / 2, "residual", ha="right", va="center", rotation=90, size=8, color=LINE)
            axes.annotate("", (0.62, y), (0.1, y), arrowprops=arrow)
            for each in branch["after"]:
                put(each["title"])
        axes.annotate("", (0.62, y + 1), (0.62, 0.1), arrowprops=arrow, zorder=1)
        axes.set(xlim=(0, 1), ylim=(y + 1, 0))
