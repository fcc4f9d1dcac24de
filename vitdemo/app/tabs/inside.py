"""Answers the Inside tab's questions: one step of `vitdemo.inside` for the page, or the same step as a file."""

import inspect
import textwrap
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from pydantic import Field, PrivateAttr
from typing_extensions import TypedDict

from vitdemo.app import limits
from vitdemo.app.protocol.refusals import errors_about
from vitdemo.app.protocol.replies import FileReply, Reply
from vitdemo.app.protocol.requests import ExportFormat, PassRequest
from vitdemo.app.questions import PictureQuestion
from vitdemo.app.services.caches.pass_cache import PassKey
from vitdemo.app.services.job import Job
from vitdemo.app.services.services import Services
from vitdemo.errors import check_range
from vitdemo.explaining.explain import explain
from vitdemo.explaining.explanation import Explanation
from vitdemo.explaining.view import View
from vitdemo.figures import captions
from vitdemo.figures.part_types import FigurePart
from vitdemo.figures.payload import encode
from vitdemo.inside.contents import STEPS, StepMaker
from vitdemo.inside.neuron_peaks import NeuronPeaks
from vitdemo.inside.step import Focus, Step
from vitdemo.inside.wording import names

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from PIL.Image import Image

PEAK_PASSES = 3  # Finding the strongest patches of all neurons in one picture costs about this many forward passes.


class StepRequest(PassRequest):
    step: int = 0
    substep: int = 0  # Substep 0 is the step itself.
    aside: bool = False  # If it is true, the step's aside is shown in place of the step.
    view: View = View()  # Only its patch, layer and head are read.
    seed: int = Field(0, ge=0, lt=2**31)  # It picks the values that Dropout drops.
    neuron: int | None = None
    # The step on neurons searches the examples, the picture and these uploads. With None, it searches nothing.
    photos: tuple[str, ...] | None = Field(None, max_length=limits.SEARCHED_PHOTOS)
    _searched: Sequence[NeuronPeaks] = PrivateAttr(())  # `StepQuestion` fills this in.


class StepExportRequest(StepRequest, ExportFormat):
    pass


class StepReply(TypedDict):
    """A `Step` as the page gets it, with what the row of step buttons must know about the model."""

    title: str
    formula: str
    shapes: str
    sentences: list[str]
    figure: FigurePart
    source: str
    grid: tuple[int, int]
    skipped_steps: list[int]  # This model lacks the parts that these steps explain.
    is_norm_last: bool  # Its blocks apply the norm after attention and the MLP.


def _step(explanation: Explanation, request: StepRequest) -> tuple[Step, Focus]:
    view, (rows, cols), config = request.view, explanation.grid, explanation.model.vit.config
    check_range("step", request.step, len(STEPS))
    check_range("substep", request.substep, 1 + len(STEPS[request.step].substeps))
    middle = rows // 2 * cols + cols // 2
    patch = middle if view.patch is None else view.patch
    focus = Focus(patch, view.layer or 0, view.head or 0, request.seed, request.neuron, request._searched)
    check_range("neuron", focus.neuron or 0, config.mlp_width)
    check_range("layer", focus.layer, config.depth)
    check_range("head", focus.head, config.heads)
    with errors_about("patch"):
        check_range("patch", focus.patch, rows * cols)
    return _maker(request).step(explanation, focus), focus


def _maker(request: StepRequest) -> StepMaker:
    return STEPS[request.step].shown(request.substep, request.aside)


def inside(explanation: Explanation, request: StepRequest) -> Iterator[StepReply]:
    (step, _), config = _step(explanation, request), explanation.model.vit.config
    is_skipped = {3: not config.prefix, 4: config.position == config.rotary == "none"}
    yield StepReply(
        title=step.title,
        formula=step.formula,
        shapes=step.shapes,
        sentences=step.sentences,
        figure=step.figure,
        source="\n".join(textwrap.dedent(inspect.getsource(function)) for function in step.source),
        grid=explanation.grid,
        skipped_steps=[number for number in is_skipped if is_skipped[number]],
        is_norm_last=config.norm_place == "post",
    )


def step_slide(explanation: Explanation, request: StepRequest) -> "Figure":
    """Draws a step with all that the page says about it, and with the settings of its sliders in the heading."""
    from vitdemo.figures.slides import draw_slide  # matplotlib is slow to import, so it waits until it is needed.

    (step, focus), config = _step(explanation, request), explanation.model.vit.config
    layer = names("layer_setting", layer=focus.layer + 1, depth=config.depth)
    settings = {"layer": layer, "depth": layer, "head": names("head_setting", head=focus.head + 1, heads=config.heads)}
    chosen = [settings[name] for name in _maker(request).depends_on if name in settings]
    heading = " · ".join([step.title, captions.setup(explanation), *chosen])
    sentences = step.sentences if request.step else []  # The overview's sentences are about using the page.
    formula = "      ".join([*step.formula.splitlines(), step.shapes]).strip()
    notes = *explanation.model.assumptions, captions.switch_note(explanation), captions.credit_note(explanation)
    text = " ".join(filter(None, [*sentences, *notes]))
    return draw_slide(step.figure, heading, explanation.image, explanation.grid, focus.patch, text, formula)


def export_step(explanation: Explanation, request: StepExportRequest) -> Iterator[FileReply]:
    from vitdemo.figures.export import figure_bytes

    yield {"file": encode(figure_bytes(step_slide(explanation, request), request.export))}


class StepQuestion(PictureQuestion):
    """A question about a step. If the request asks for it, the neurons' strongest patches are found first."""

    async def replies(self, services: Services, request: StepRequest) -> AsyncIterator[Reply]:  # type: ignore[override]
        if request.photos is not None:
            job = Job(services, request.setups(), request)
            async for status in job.load_models():
                yield status
            examples = [*services.pictures.examples][: limits.SEARCHED_EXAMPLES]
            pictures = dict.fromkeys([request.picture, *examples, *request.photos])
            request._searched = [await _peaks_of(job, request, name) for name in pictures]
        # A reply that shows a visitor's photos must not stay in the cache that all visitors share.
        question = replace(self, is_cached=False) if request.photos else self
        async for reply in PictureQuestion.replies(question, services, request):
            yield reply


async def _peaks_of(job: Job, request: StepRequest, name: str) -> NeuronPeaks:
    services, key = job.services, PassKey(name, job.models[0], request.patch_size, request.adapted)

    def find(picture: "Image") -> NeuronPeaks:
        explanation = explain(key.model, picture, key.patch_size, adapted=key.adapted)
        return NeuronPeaks.of(explanation, name if name in services.pictures.examples else None)

    async def make() -> NeuronPeaks:
        return await job.queue(PEAK_PASSES).run(partial(find, await services.picture(name)))

    return await services.peaks.get_or_await(key, make)


QUESTIONS = {"inside": StepQuestion(inside, is_cached=True), "export_step": StepQuestion(export_step, passes=100)}
