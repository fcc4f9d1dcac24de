"""The Inside tab. A step is a function from a pass to words and figures; web/widgets/figures.js draws the figures."""

import inspect
import textwrap
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from vitdemo.app.protocol.refusals import errors_about
from vitdemo.app.protocol.requests import Question, Reply, Scene
from vitdemo.app.tabs.inside import answer, attention, blocks, embedding, scale
from vitdemo.app.tabs.inside.step import Focus, Step
from vitdemo.errors import check_range
from vitdemo.explaining.explanation import Explanation
from vitdemo.figures import captions
from vitdemo.figures.payload import encode

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class StepMaker(NamedTuple):
    make: Callable[[Explanation, Focus], Step]
    # What the page must ask again for. "layer" is the one being walked through, and "depth" is Explore's.
    depends_on: tuple[Literal["patch", "layer", "depth", "head", "seed"], ...] = ()
    aside_name: str = ""
    aside: "StepMaker | None" = None


# A step's number is in links and saved talks, so a new one goes at the end.
STEPS = (
    StepMaker(embedding.whole_model),
    StepMaker(embedding.patches, ("patch",)),
    StepMaker(embedding.projection, ("patch",), "What it looks for", StepMaker(embedding.filters)),
    StepMaker(embedding.class_token, ("patch",)),
    StepMaker(embedding.positions, ("patch",), "Sine waves", StepMaker(embedding.other_positions, ("patch",))),
    StepMaker(blocks.layer_norm, ("patch", "layer"), "BatchNorm", StepMaker(blocks.batch_norm, ("patch", "layer"))),
    StepMaker(
        attention.attention, ("patch", "layer", "head"), "All heads", StepMaker(attention.heads, ("patch", "layer"))
    ),
    StepMaker(blocks.mlp, ("patch", "layer"), "Dropout", StepMaker(blocks.dropout, ("patch", "layer", "seed"))),
    StepMaker(answer.depth, ("depth",), "How far it looks", StepMaker(answer.distance)),
    StepMaker(answer.head, ("depth",), "Each patch’s answer", StepMaker(answer.patch_answers, ("depth",))),
    StepMaker(scale.scale, (), "Larger models", StepMaker(scale.family)),
    StepMaker(answer.building_the_rollout, ("patch", "depth")),
)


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


def inside(explanation: Explanation, scene: Scene) -> Iterator[Reply]:
    step, _ = _step(explanation, scene)
    source, config = (
        "\n".join(textwrap.dedent(inspect.getsource(part)) for part in step.source),
        explanation.model.vit.config,
    )
    # For the small diagram that stays in view: the steps that this model skips, and the order within a layer.
    skipped = [3] if not config.prefix else []
    skipped += [4] if config.position == "none" and config.rotary == "none" else []
    outline = {"skipped": skipped, "is_norm_last": config.norm_place == "post"}
    yield {**vars(step), "source": source, "grid": explanation.grid, "outline": outline}


def step_slide(explanation: Explanation, scene: Scene) -> "Figure":
    """Draws a step with all that the page says about it, and with the settings of its sliders in the heading."""
    from vitdemo.figures.drawing import draw  # matplotlib can wait until it is needed

    (step, focus), config = _step(explanation, scene), explanation.model.vit.config
    layer = f"layer {focus.layer + 1} of {config.depth}"
    settings = {"layer": layer, "depth": layer, "head": f"head {focus.head + 1} of {config.heads}"}
    chosen = [settings[name] for name in _maker(scene).depends_on if name in settings]
    heading = " · ".join([step.title, captions.setup(explanation), *chosen])
    sentences = step.sentences if scene.step else []  # those of the overview only say where to point and click
    formula = "      ".join([*step.formula.splitlines(), step.shapes]).strip()
    text = " ".join([*sentences, *explanation.model.assumptions, captions.credit_note(explanation)]).strip()
    return draw(step.figure, heading, explanation.image, explanation.grid, focus.patch, text, formula)


def export_step(explanation: Explanation, scene: Scene) -> Iterator[Reply]:
    from vitdemo.figures.export import figure_bytes

    yield {"file": encode(figure_bytes(step_slide(explanation, scene), scene.export))}


QUESTIONS = {"inside": Question(inside), "export_step": Question(export_step, passes=100)}
