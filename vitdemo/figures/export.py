"""Implements the methods of `Explanation` that draw or save: `save`, `overlay`, `plot` and the notebook display."""

import html
import io
import os
import secrets
from pathlib import Path
from typing import Any, Unpack

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from vitdemo.errors import check_choice, check_type
from vitdemo.explaining.explanation import Explanation
from vitdemo.explaining.map_kind import PanelOptions
from vitdemo.explaining.view import View
from vitdemo.figures import FORMATS
from vitdemo.figures.animation import animation
from vitdemo.figures.explanation_slide import explanation_slide
from vitdemo.figures.html_export import as_script_json, html_page
from vitdemo.figures.panels import panel_of
from vitdemo.figures.payload import INLINE_BYTES, encode
from vitdemo.files.disk import atomic_write

FIGURE_FORMATS = ("png", "svg", "pdf")
PANEL_SIDE = 896  # pixels
BAR_PIXELS, BAR_DPI = 200, 160  # The colour bar of `overlay` takes this width, with its numbers.


def render(explanation: Explanation, file_format: str, view: View | None = None, dpi: int = 160) -> bytes:
    """Returns the content of a PNG, SVG, PDF, GIF or HTML file that shows one view of the explanation."""
    check_choice("export format", file_format, FORMATS)
    check_type(view, View | None, "`save` takes a View. To save an array, write overlay(array).save(path).")
    view = view or View.default(explanation)
    if file_format == "gif":
        return animation(explanation, view)
    if file_format == "html":
        return html_page(explanation, view)
    return figure_bytes(explanation_slide(explanation, view), file_format, dpi)


def figure_bytes(figure: Figure, file_format: str, dpi: int = 160) -> bytes:
    check_choice("export format", file_format, FIGURE_FORMATS)
    file = io.BytesIO()
    options = {"pil_kwargs": {"compress_level": 3}} if file_format == "png" else {}
    figure.savefig(file, format=file_format, dpi=dpi, **options)  # type: ignore[arg-type]
    return file.getvalue()


def overlay(explanation: Explanation, shown: Any, colour_bar: bool, **options: Unpack[PanelOptions]) -> Image.Image:
    """Returns a view's map or an array over its picture. A colour bar widens the image on the right."""
    panel = panel_of(explanation, shown, **options)
    picture = panel.picture(PANEL_SIDE)
    if not (colour_bar and panel.has_scale):
        return picture
    legend = Figure(figsize=(BAR_PIXELS / BAR_DPI, picture.height / BAR_DPI))
    panel.draw_colour_bar(legend.add_axes((0.08, 0.08, 0.12, 0.84)), upright=True)
    both = Image.new("RGB", (picture.width + BAR_PIXELS, picture.height), "white")
    both.paste(picture)
    both.paste(Image.open(io.BytesIO(figure_bytes(legend, "png", BAR_DPI))), (picture.width, 0))
    return both


def plot(
    explanation: Explanation, axes: Axes | None, shown: Any, colour_bar: bool, **options: Unpack[PanelOptions]
) -> Axes:
    check_type(axes, Axes | None, "The first argument of plot is the axes. To choose a map, write plot(view=…).")
    panel = panel_of(explanation, shown, **options)
    if axes is None:
        from matplotlib import pyplot  # It is imported only here, because it picks a backend for the whole process.

        axes = pyplot.gca()
    axes.imshow(panel.picture(PANEL_SIDE))
    axes.set_axis_off()
    if colour_bar and panel.has_scale:
        panel.draw_colour_bar(axes.inset_axes((1.02, 0, 0.04, 1)), upright=True)
    return axes


def notebook_html(explanation: Explanation) -> str:
    """Returns a still image and a script that replaces it by the interactive viewer, where scripts may run.

    The viewer stands in an iframe, which keeps its styles apart from the notebook's.
    """
    view, name = View.default(explanation), f"vitdemo-{secrets.token_hex(6)}"
    page = as_script_json(html_page(explanation, view, most_patch_maps=INLINE_BYTES).decode())
    return f"""<img id="{name}" alt="An explanation by {html.escape(explanation.model.title)}" style="max-width: 100%"
src="data:image/png;base64,{encode(render(explanation, "png", view, dpi=70))}">
<script>{{
const frame = Object.assign(document.createElement("iframe"), {{ srcdoc: {page}, title: "vitdemo" }});
frame.style = "width: 100%; height: 560px; border: 0";
document.getElementById("{name}")?.replaceWith(frame);
}}</script>"""


def save(explanation: Explanation, path: str | os.PathLike[str], view: View | None = None) -> None:
    path = Path(path)
    atomic_write(path, render(explanation, path.suffix[1:].lower(), view))
