"""The inside of a pass as matplotlib figures, for slides and notebooks."""

import math
from typing import get_args

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vitdemo.errors import check_choice, check_range
from vitdemo.explaining.anatomy import Anatomy, FigureName
from vitdemo.figures.colours import COLOUR_SCALE, filter_tiles, levels, mosaic, own_patch, stretched
from vitdemo.figures.diagram import diagram
from vitdemo.figures.drawing import ShownFigure, draw
from vitdemo.figures.fonts import show_as_given
from vitdemo.figures.parts import column, image, picture, row
from vitdemo.maps.internals import receptive_fields
from vitdemo.maps.sinks import sinks
from vitdemo.pictures.framing import to_picture
from vitdemo.text import printable

MOST_TO_SINKS = 0.1  # of the attention, in the layer that "heads" shows by default


def anatomy_figure(inside: Anatomy, name: FigureName, layer: int | None, patch: int | None) -> Figure:
    check_choice("figure", name, get_args(FigureName))
    if name in ("architecture", "patches", "features"):
        return _slide(inside, name, layer, patch)
    figure = ShownFigure(figsize=(8, 6), layout="constrained")
    if name == "heads":
        title = _heads(figure, inside, _layer_free_of_sinks(inside, patch) if layer is None else layer, patch)
    else:
        painter = {"positions": _positions, "filters": _filters, "distance": _distance, "lens": _lens}[name]
        title = painter(figure.add_subplot(), inside)
    show_as_given(figure.suptitle(printable(f"{inside.model.title}: {title}")))
    return figure


def _slide(inside: Anatomy, name: str, layer: int | None, patch: int | None) -> Figure:
    (rows, cols), depth = inside.grid, len(inside.trace.layers)
    if patch is not None:
        check_range("patch", patch, rows * cols)
    if name == "architecture":
        title, part = "the whole model", diagram(inside, cols / rows)
    elif name == "patches":
        title, part = f"{rows} × {cols} = {rows * cols} patches", picture("", cols / rows, kind="sequence")
    else:
        layers = range(depth) if layer is None else [layer]
        tiles = [image(f"layer {each + 1}", inside.token_colours(each)) for each in layers]
        title, across = "its tokens as colours", math.ceil(math.sqrt(1.3 * len(tiles)))
        part = column(*(row(*tiles[first : first + across]) for first in range(0, len(tiles), across)))
    photo = to_picture((255 * inside.model.preprocessing.undo(inside.pixels)).round().clamp(0, 255).byte())
    return draw(part, f"{inside.model.title}: {title}", photo, inside.grid, patch)


def _layer_free_of_sinks(inside: Anatomy, patch: int | None) -> int:
    """The deepest whose heads look at the picture. Later ones mostly look at a few sinks."""
    is_sink = inside.trace.on_grid(sinks(inside.trace)).cpu()
    maps = [inside.heads(layer, patch).sum(dim=0) for layer in range(len(inside.trace.layers))]
    shares = [float(each[is_sink].sum() / each.sum().clamp_min(1e-30)) for each in maps]
    return max(layer for layer, share in enumerate(shares) if share <= max(MOST_TO_SINKS, min(shares)))


def _positions(axes: Axes, inside: Anatomy) -> str:
    rows, cols = inside.grid
    tiles = mosaic(inside.position_similarity().flatten(0, 1), cols, math.nan).numpy()
    shown = axes.imshow(
        tiles,
        COLOUR_SCALE,
        vmin=-1,
        vmax=1,
        extent=(0.5, cols + 0.5, rows + 0.5, 0.5),
        interpolation="nearest",
    )
    axes.set(xlabel="patch column", ylabel="patch row")
    axes.figure.colorbar(shown, ax=axes, label="cosine")
    return "how like each position is to all others"


def _filters(axes: Axes, inside: Anatomy) -> str:
    axes.imshow(mosaic(filter_tiles(inside.filters()), 7, 1).numpy(), interpolation="nearest")
    axes.set_axis_off()
    return "principal components of the patch embedding"


def _heads(figure: Figure, inside: Anatomy, layer: int, patch: int | None) -> str:
    heats, (rows, cols) = levels(inside.heads(layer, patch), own_patch(patch, inside.grid)), inside.grid
    photo, across = stretched(inside.pixels[None].cpu())[0].movedim(0, -1), math.ceil(math.sqrt(len(heats)))
    for head, heat in enumerate(heats):
        axes = figure.add_subplot(math.ceil(len(heats) / across), across, head + 1, title=f"head {head + 1}")
        axes.imshow(photo.mean(dim=-1).numpy(), "gray", extent=(0, cols, rows, 0))
        axes.imshow(
            heat.numpy(),
            COLOUR_SCALE,
            vmin=0,
            vmax=255,
            alpha=0.65,
            extent=(0, cols, rows, 0),
            interpolation="nearest",
        )
        axes.set_axis_off()
    return f"the heads of layer {layer + 1}"


def _distance(axes: Axes, inside: Anatomy) -> str:
    distances = inside.attention_distance
    layers, reach = range(1, len(distances) + 1), receptive_fields(len(distances)) / 2
    axes.plot(layers, distances, "o", color="#6366f1", alpha=0.7)[0].set_label("one head’s mean distance")
    axes.plot(layers[: len(reach)], reach, color="#e69f00", label="the farthest that a ResNet-50 can see")
    axes.set(xlabel="layer", ylabel="pixels", xticks=layers, ylim=(0, 1.2 * float(distances.max())))
    axes.legend(loc="lower right")
    return "how far attention reaches"


def _lens(axes: Axes, inside: Anatomy) -> str:
    lens = inside.logit_lens
    layers = range(1, len(lens) + 1)
    for index in lens[-1].argsort(descending=True)[:5].tolist():
        axes.plot(layers, 100 * lens[:, index], "o-")
    names = [printable(inside.model.labels[index]) for index in lens[-1].argsort(descending=True)[:5]]
    for text in axes.legend(axes.lines, names).get_texts():
        show_as_given(text)
    axes.set(xlabel="layer", ylabel="probability, %", xticks=layers, ylim=(0, 100))
    return "its answer after each layer"
