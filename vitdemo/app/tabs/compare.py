"""Answers the Compare tab's questions: a column for each model and patch size, and the sweep over patch sizes."""

import math
from collections.abc import AsyncIterator, Iterator
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

from pydantic import Field

from vitdemo.app.protocol.replies import FileReply, PartialReply, Status
from vitdemo.app.protocol.requests import ExportFormat, MapRequest, ModelSetup, PassRequest
from vitdemo.app.questions import PictureQuestion, Question
from vitdemo.app.services.scheduling.scheduler import Priority
from vitdemo.app.services.services import Services
from vitdemo.app.tabs.explore import PatchMapsReply, ShowReply, first_paint, patch_maps
from vitdemo.explaining.comparison import Measured, measure
from vitdemo.explaining.explain import explain
from vitdemo.explaining.explanation import Explanation, pass_of
from vitdemo.figures import captions, parts
from vitdemo.figures.comparison import compare_panel, sweep_figure
from vitdemo.figures.part_types import FigurePart
from vitdemo.figures.payload import encode, view_levels

Share = Annotated[float, Field(ge=0, le=1)]


class SweepExportRequest(PassRequest, ExportFormat):
    pass


class ColumnsExportRequest(MapRequest, ExportFormat):
    others: list[ModelSetup] = Field([], max_length=3)  # the set-ups beside the first
    depth: Share = 1  # which layer to draw, as a share of each model's layers
    spot: tuple[Share, Share] | None = None  # the point whose patch is followed in every column, across and down


class ColumnReply(ShowReply):
    """One set-up's maps, and the cost of its forward pass."""

    tokens: int | None
    parameters: int
    gigaflops: float
    milliseconds: float


class SweepReply(PartialReply):
    """The charts of the patch sizes that have been measured so far."""

    title: str
    figure: FigurePart


def column(explanation: Explanation, request: MapRequest) -> Iterator[ColumnReply | PatchMapsReply]:
    view = request.view.suited_to(explanation.model)
    shown, cost = first_paint(explanation, view), measure(explanation)
    reply: ColumnReply = {
        **shown,
        "tokens": cost.tokens,
        "parameters": cost.parameters,
        "gigaflops": cost.gigaflops,
        "milliseconds": cost.milliseconds,
    }
    yield reply
    if shown["more"]:
        yield patch_maps(explanation, view, shown)


def sweep(explanation: Explanation, request: PassRequest) -> Iterator[SweepReply]:
    """Yields the figure after each patch size. The model's own size comes first, and then the cheapest."""
    model, measured = explanation.model, list[Measured]()
    picture, switches = pass_of(explanation).untouched_image, pass_of(explanation).edits.only_switches()
    sizes = dict.fromkeys([model.patch_size, *reversed(model.patch_sizes)])
    title = f"{model.title} reads the unedited picture at every patch size. It was trained at size {model.patch_size}."
    if switches.has_switches:
        title += f" In the upper charts, {captions.switched_parts(switches)}"
    for size in sizes:
        measured.append(measure(explain(model, picture, size, edits=switches, adapted=request.adapted)))
        yield {"title": title, "figure": sweep_figure(measured), "done": len(measured) / len(sizes)}


def export_sweep(explanation: Explanation, request: SweepExportRequest) -> Iterator[FileReply | Status]:
    for reply in sweep(explanation, request):
        yield {"status": "Measuring…", "fraction": reply["done"]}
    yield _as_file(reply["figure"], reply["title"], request.export)


async def export_columns(services: Services, request: ColumnsExportRequest) -> AsyncIterator[FileReply | Status]:
    """Draws all set-ups on one slide. Each is computed as a job of its own."""
    question, panels = PictureQuestion(_panel, passes=2, priority=Priority.TIMED), []
    reply: Any
    for setup in (None, *request.others):
        async for reply in question.replies(services, request.model_copy(update={"beside": setup})):
            if "status" in reply:
                yield reply
            else:
                panels.append(reply)
    heading = f"{len(panels)} models read the same picture"
    yield await services.scheduler.heavy.run(partial(_as_file, parts.row(*panels), heading, request.export))


def _panel(explanation: Explanation, request: ColumnsExportRequest) -> Iterator[FigurePart]:
    """Yields one column of the slide: the map, the classes, the cost and the caption."""
    view, (rows, cols) = request.view.suited_to(explanation.model), explanation.grid
    if request.spot and view.takes("patch"):
        across, down = request.spot
        view = replace(view, patch=min(int(down * rows), rows - 1) * cols + min(int(across * cols), cols - 1))
    levels = view_levels(explanation, view)
    # web/widgets/compare-panel.js picks the same layer. The margin allows for the rounding of `depth`.
    layer = max(0, math.ceil(request.depth * len(levels) - 0.02) - 1)
    yield compare_panel(explanation, view, levels, layer)


def _as_file(part: FigurePart, heading: str, file_format: str) -> FileReply:
    from vitdemo.figures.export import figure_bytes
    from vitdemo.figures.slides import draw_slide  # matplotlib is slow to import.

    return {"file": encode(figure_bytes(draw_slide(part, heading), file_format))}


QUESTIONS: dict[str, Question] = {
    "column": PictureQuestion(column, passes=2, priority=Priority.TIMED, is_cached=True),
    "sweep": PictureQuestion(sweep, passes=100, priority=Priority.TIMED),
    "export_sweep": PictureQuestion(export_sweep, passes=100, priority=Priority.TIMED),
    "export_columns": Question(export_columns),
}
