"""`plot_grid`: a figure for a paper, with a row for each picture and a column for each method."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from vitdemo.errors import InputError, check_choice, check_type
from vitdemo.explaining.explanation import Explanation
from vitdemo.explaining.map_kind import PanelOptions
from vitdemo.explaining.view import View
from vitdemo.figures import captions
from vitdemo.figures.export import FIGURE_FORMATS, figure_bytes
from vitdemo.figures.overlay import fitted_picture
from vitdemo.figures.panels import Panel, panel_of
from vitdemo.figures.slides import NotebookFigure
from vitdemo.figures.text_boxes import Box, write
from vitdemo.files.disk import atomic_write

Method = View | Callable[[Explanation], Any]  # A function returns an array or a view.

DPI, FONT_SIZE = 300, 8
MOST_INCHES = 200  # A PDF page can be no longer.
# These lengths are in inches.
GAP, TITLE_HEIGHT, BAR_HEIGHT, BAR_LABEL_HEIGHT, CREDIT_HEIGHT, LABEL_WIDTH = 0.04, 0.3, 0.07, 0.2, 0.2, 0.8


def plot_grid(
    explanations: Iterable[Explanation] | Mapping[str, Explanation],
    methods: Mapping[str, Method],
    path: str | os.PathLike[str] | None = None,
    *,
    width: float = 7,
    photo: bool = True,
    colour_bar: bool = False,
    shared_scale: bool = False,
    **options: Unpack[PanelOptions],
) -> Figure:
    """Returns a figure that is `width` inches wide, and writes it to `path` as a .png, .svg or .pdf file.

    `methods` maps each column's title to a `View`, or to a function from an explanation to an array or a view.
    A row is labelled with its key in `explanations`, or else with its most probable class. With `shared_scale`,
    the maps of a column have one scale. The other options are those of `Explanation.overlay`.
    """
    file_format = "png" if path is None else Path(path).suffix[1:].lower()
    check_choice("format of figure", file_format, FIGURE_FORMATS)
    check_type(methods, Mapping, "Give the methods as a dict from each column's title to a View or a function.")
    rows = _labelled(explanations)
    if not rows or not methods:
        raise InputError("A figure needs at least one explanation and one method.")
    titles = [*(["Picture"] if photo else []), *map(str, methods)]
    label_width = LABEL_WIDTH if any(label for label, _ in rows) else 0
    cell = (width - label_width) / len(titles) - GAP
    if not 0.2 <= cell <= MOST_INCHES / len(titles):
        raise InputError(f"A width of {width} inches does not suit {len(titles)} columns.")

    side = min(round(cell * DPI), 1200)
    photos = [fitted_picture(explanation, side) for _, explanation in rows]
    heights = [cell * each.height / max(each.size) for each in photos]
    credit = " ".join(dict.fromkeys(captions.credit_note(explanation) for _, explanation in rows)).strip()
    foot = colour_bar * (BAR_HEIGHT + BAR_LABEL_HEIGHT) + bool(credit) * CREDIT_HEIGHT
    height = TITLE_HEIGHT + sum(heights) + GAP * len(rows) + foot
    if height > MOST_INCHES:
        raise InputError(f"{len(rows)} pictures would make the figure {height:.0f} inches tall. Give fewer.")
    columns = _columns(rows, methods, shared_scale, options)
    figure = NotebookFigure(figsize=(width, height))

    def box(column: float, top: float, tall: float, columns_wide: float = 1) -> Box:
        left = label_width + GAP / 2 + column * (cell + GAP)
        return left / width, 1 - (top + tall) / height, columns_wide * cell / width, tall / height

    for place, title in enumerate(titles):
        write(figure, title, box(place, 0, TITLE_HEIGHT), FONT_SIZE, centred=True)
    top = TITLE_HEIGHT
    for number, ((label, _), tall) in enumerate(zip(rows, heights, strict=True)):
        if label:
            _, bottom, _, share = box(0, top, tall)
            write(figure, label, (0, bottom, (label_width - GAP) / width, share), FONT_SIZE, centred=True)
        pictures = [*([photos[number]] if photo else []), *(column[number].picture(side) for column in columns)]
        for place, picture in enumerate(pictures):
            _show(figure, picture, box(place, top, tall))
        top += tall + GAP
    for place, column in enumerate(columns, int(photo)):
        if colour_bar and column[0].has_scale:
            axes = figure.add_axes(box(place + 0.17, top, BAR_HEIGHT, columns_wide=0.66))
            column[0].draw_colour_bar(axes, with_numbers=len({panel.limits for panel in column}) == 1)
            axes.tick_params(labelsize=min(FONT_SIZE - 2, 6 * cell), length=1.5, pad=1)
    if credit:
        write(figure, credit, box(0, height - CREDIT_HEIGHT, CREDIT_HEIGHT, len(titles)), 5, centred=True)
    if path is not None:
        atomic_write(Path(path), figure_bytes(figure, file_format, DPI))
    return figure


def _labelled(explanations: Any) -> list[tuple[str, Explanation]]:
    if isinstance(explanations, Mapping):
        rows = [(str(label), explanation) for label, explanation in explanations.items()]
    else:
        rows = [("", each) for each in (explanations if isinstance(explanations, Iterable) else [explanations])]
    for _, explanation in rows:
        check_type(explanation, Explanation, "Each row must be an explanation from vitdemo.explain.")
    if isinstance(explanations, Mapping):
        return rows
    return [(each.prediction().label if each.model.capabilities.classes else "", each) for _, each in rows]


def _columns(
    rows: list[tuple[str, Explanation]], methods: Mapping[str, Method], shared_scale: bool, options: PanelOptions
) -> list[list[Panel]]:
    """Computes the maps picture by picture, so that a long list need not repeat a picture's forward pass."""
    columns: dict[str, list[Panel]] = {title: [] for title in methods}
    for number, (_, explanation) in enumerate(rows):
        for title, method in methods.items():
            try:
                shown = method(explanation) if callable(method) else method
                if shown is None:
                    raise InputError("The method gave None in place of a map.")
                columns[title].append(panel_of(explanation, shown, **options))
            except InputError as error:
                raise InputError(f"Column “{title}”, picture {number}: {error}") from error
    return [_alike(column, shared_scale) for column in columns.values()]


def _alike(column: list[Panel], shared_scale: bool) -> list[Panel]:
    """Gives all panels the signed colours if one has them, so that a colour means the same in the whole column."""
    if signed := next((panel for panel in column if panel.is_signed), None):
        column = [replace(panel, is_signed=True, words=signed.words) for panel in column]
    limits = [end for panel in column for end in panel.limits or ()]
    if not (shared_scale and limits):
        return column
    return [replace(panel, fixed_limits=(min(limits), max(limits))) for panel in column]


def _show(figure: Figure, picture: Image.Image, box: Box) -> None:
    axes = figure.add_axes(box)
    axes.imshow(np.asarray(picture))
    axes.set_axis_off()
