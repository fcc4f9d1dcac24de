"""Implements `Anatomy.figure`, which draws one of Inside's figures on a slide by itself."""

import math
from typing import get_args

from matplotlib.figure import Figure

from vitdemo.errors import check_choice, check_range
from vitdemo.explaining.anatomy import Anatomy, FigureName
from vitdemo.figures.part_types import FigurePart
from vitdemo.figures.parts import image, linear_scale, picture, tiled
from vitdemo.figures.slides import draw_slide
from vitdemo.inside.attention import head_maps
from vitdemo.inside.classifier import lens_chart
from vitdemo.inside.depth import distance_chart
from vitdemo.inside.embedding import filter_mosaic, position_mosaic
from vitdemo.inside.overview import diagram
from vitdemo.inside.wording import Wording
from vitdemo.maps.sinks import sinks
from vitdemo.pictures.framing import to_picture

MOST_ATTENTION_TO_SINKS = 0.1  # By default, "heads" shows a layer that gives sinks at most this share.


def anatomy_figure(anatomy: Anatomy, name: FigureName, layer: int | None, patch: int | None) -> Figure:
    check_choice("figure", name, get_args(FigureName))
    (rows, cols), model = anatomy.grid, anatomy.model
    if patch is not None:
        check_range("patch", patch, rows * cols)
    text = Wording("anatomy_figures", model=model.title, rows=rows, cols=cols, patches=rows * cols)
    part: FigurePart
    match name:
        case "architecture":
            part = diagram(anatomy, cols / rows)
        case "patches":
            part = picture("", cols / rows, "sequence")
        case "features":
            layers = range(len(anatomy.trace.layers)) if layer is None else [layer]
            tiles = [image(text("tokens", layer=each + 1), anatomy.token_colours(each)) for each in layers]
            part = tiled(tiles, across=math.ceil(math.sqrt(1.3 * len(tiles))))
        case "positions":
            part = image(text("positions"), position_mosaic(anatomy.position_similarity()), scale=linear_scale(-1, 1))
        case "filters":
            part = image("", filter_mosaic(anatomy))
        case "heads":
            layer = _last_layer_without_sinks(anatomy, patch) if layer is None else layer
            part = head_maps(anatomy, cols / rows, layer, patch)
        case "distance":
            part = distance_chart(anatomy)
        case "lens":
            part = lens_chart(anatomy, model.task.ranking(anatomy.logit_lens[-1])[:5])
    photo = to_picture((255 * model.preprocessing.undo(anatomy.pixels)).round().clamp(0, 255).byte())
    return draw_slide(part, text(f"heading.{name}", layer=(layer or 0) + 1), photo, anatomy.grid, patch)


def _last_layer_without_sinks(anatomy: Anatomy, patch: int | None) -> int:
    """Returns the deepest layer whose heads attend to the picture. Later ones mostly attend to attention sinks."""
    is_sink = anatomy.trace.on_grid(sinks(anatomy.trace)).cpu()
    maps = [anatomy.heads(layer, patch).sum(dim=0) for layer in range(len(anatomy.trace.layers))]
    shares = [float(each[is_sink].sum() / each.sum().clamp_min(1e-30)) for each in maps]
    return max(layer for layer, share in enumerate(shares) if share <= max(MOST_ATTENTION_TO_SINKS, min(shares)))
