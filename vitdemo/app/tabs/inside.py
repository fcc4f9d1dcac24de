"""Answers the Inside tab's questions: one step of `vitdemo.lessons` for the page, or the same step as a file."""

import inspect
import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING

from typing_extensions import TypedDict

from vitdemo.app.protocol.refusals import errors_about
from vitdemo.app.protocol.requests import Question, Reply, Scene
from vitdemo.errors import check_range
from vitdemo.explaining.explanation import Explanation
from vitdemo.figures import captions
from vitdemo.figures.part_types import FigurePart
from vitdemo.figures.payload import encode
from vitdemo.lessons.contents import STEPS, StepMaker
from vitdemo.lessons.step import Focus, Step

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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


def _step(explanation: Explanation, scene: Scene) -> tuple[Step, Focus]:
    view, (rows, cols), config = scene.view, explanation.grid, explanation.model.vit.config
    check_range("step", scene.step, len(STEPS))
    middle = rows // 2 * cols + cols // 2
    focus = Focus(middle if view.patch is None else view.patch, view.layer or 0, view.head or 0, scene.seed)
    check_range("layer", focus.layer, config.depth)
    check_range("head", focus.head, config.heads)
    with errors_about("patch"):
        check_range("patch", focus.patch, rows * cols)
    return _maker(scene).make(explanation, focus), focus


def _maker(scene: Scene) -> StepMaker:
    return (scene.aside and STEPS[scene.step].aside) or STEPS[scene.step]


def inside(explanation: Explanation, scene: Scene) -> Iterator[StepReply]:
    (step, _), config = _step(explanation, scene), explanation.model.vit.config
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


def step_slide(explanation: Explanation, scene: Scene) -> "Figure":
    """Draws a step with all that the page says about it, and with the settings of its sliders in the heading."""
    from vitdemo.figures.slides import draw_slide  # matplotlib is slow to import, so it waits until it is needed.

    (step, focus), config = _step(explanation, scene), explanation.model.vit.config
    layer = f"layer {focus.layer + 1} of {config.depth}"
    settings = {"layer": layer, "depth": layer, "head": f"head {focus.head + 1} of {config.heads}"}
    chosen = [settings[name] for name in _maker(scene).depends_on if name in settings]
    heading = " · ".join([step.title, captions.setup(explanation), *chosen])
    sentences = step.sentences if scene.step else []  # The overview's sentences only say where to point and click.
    formula = "      ".join([*step.formula.splitlines(), step.shapes]).strip()
    text = " ".join([*sentences, *explanation.model.assumptions, captions.credit_note(explanation)]).strip()
    return draw_slide(step.figure, heading, explanation.image, explanation.grid, focus.patch, text, formula)


def export_step(explanation: Explanation, scene: Scene) -> Iterator[Reply]:
    from vitdemo.figures.export import figure_bytes

    yield {"file": encode(figure_bytes(step_slide(explanation, scene), scene.export))}


QUESTIONS = {"inside": Question(inside), "export_step": Question(export_step, passes=100)}
