"""The Compare tab's questions."""

import math
from collections.abc import AsyncIterator, Iterator
from dataclasses import replace

from vitdemo.app.protocol.requests import Question, Reply, Scene
from vitdemo.app.services.dispatcher import Dispatcher
from vitdemo.app.tabs.explore import show
from vitdemo.explaining.comparison import Measured, measure
from vitdemo.explaining.explain import explain
from vitdemo.explaining.explanation import Explanation, pass_of
from vitdemo.figures import parts
from vitdemo.figures.comparison import compare_panel, sweep_figure
from vitdemo.figures.part_types import FigurePart
from vitdemo.figures.payload import encode, view_levels


def column(explanation: Explanation, scene: Scene) -> Iterator[Reply]:
    """One set-up's maps, and what its pass costs."""
    replies = show(explanation, scene.model_copy(update={"view": scene.view.suited_to(explanation.model)}))
    yield next(replies) | {name: value for name, value in vars(measure(explanation)).items() if name != "seen"}
    yield from replies


def sweep(explanation: Explanation, scene: Scene) -> Iterator[Reply]:
    """The figure so far, after each patch size. The cheap ones come first."""
    model, measured = explanation.model, list[Measured]()
    sizes = dict.fromkeys([model.patch_size, *reversed(model.patch_sizes)])
    title = f"{model.title} on the untouched picture, at every patch size. It was trained at {model.patch_size}."
    for size in sizes:
        measured.append(measure(explain(model, pass_of(explanation).untouched_image, size, adapted=scene.adapted)))
        yield {"title": title, "figure": sweep_figure(measured), "done": len(measured) / len(sizes)}


def export_sweep(explanation: Explanation, scene: Scene) -> Iterator[Reply]:
    for reply in sweep(explanation, scene):
        yield {"status": "Measuring…", "fraction": reply["done"]}
    yield _as_file(reply["figure"], reply["title"], scene)


def _panel(explanation: Explanation, scene: Scene) -> Iterator[Reply]:
    view, (rows, cols) = scene.view.suited_to(explanation.model), explanation.grid
    if scene.spot and view.takes("patch"):
        col, row = (min(int(share * count), count - 1) for share, count in zip(scene.spot, (cols, rows), strict=True))
        view = replace(view, patch=row * cols + col)
    levels = view_levels(explanation, view)
    layer = max(0, math.ceil(scene.depth * len(levels) - 0.02) - 1)
    yield compare_panel(explanation, view, levels, layer)


async def export_columns(dispatcher: Dispatcher, scene: Scene) -> AsyncIterator[Reply]:
    """All set-ups on one slide."""
    panels = []
    for setup in (None, *scene.others):
        async for reply in dispatcher.answer(
            Question(_panel, passes=2, is_timed=True), scene.model_copy(update={"beside": setup}), False
        ):
            if "status" in reply:
                yield reply
            else:
                panels.append(reply)
    yield await dispatcher.slow.run(
        lambda: _as_file(parts.row(*panels), f"One picture under {len(panels)} set-ups", scene)
    )


def _as_file(part: FigurePart, heading: str, scene: Scene) -> Reply:
    from vitdemo.figures.export import figure_bytes
    from vitdemo.figures.slides import draw_slide  # matplotlib can wait until it is needed

    return {"file": encode(figure_bytes(draw_slide(part, heading), scene.export))}


QUESTIONS = {
    "column": Question(column, passes=2, is_timed=True),
    "sweep": Question(sweep, passes=100, is_timed=True),
    "export_sweep": Question(export_sweep, passes=100, is_timed=True),
}
