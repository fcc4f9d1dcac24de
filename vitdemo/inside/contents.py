"""The table of contents: the Inside tab's steps in order, each with its substeps and its aside."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from vitdemo.explaining.explanation import Explanation
from vitdemo.inside import (
    attention,
    classifier,
    depth,
    embedding,
    mlp,
    neurons,
    normalisation,
    overview,
    rollout,
    scaling,
)
from vitdemo.inside.step import Focus, Step
from vitdemo.inside.wording import Wording

# The page has two selected layers: "layer" is the one that steps 5 to 7 walk through, and "depth" is Explore's.
Selection = Literal["patch", "layer", "depth", "head", "neuron", "seed"]


class StepMaker(NamedTuple):
    make: Callable[[Explanation, Focus], Step]
    depends_on: tuple[Selection, ...] = ()  # The page asks for the step again when one of these changes.
    aside: "StepMaker | None" = None
    substeps: "tuple[StepMaker, ...]" = ()  # They follow the step, and work out its arithmetic.
    details_need_classes: bool = False  # A model with no classes gets the step, but not its substeps and its aside.

    @property
    def link(self) -> str:
        """The label of the link to an aside or a substep. Its section in `wording.toml` has its function's name."""
        return Wording(self.make.__name__)("link")

    @property
    def link_for_values(self) -> str:
        """The label of that link if the model is a regressor."""
        text = Wording(self.make.__name__)
        return text("link_for_values" if "link_for_values" in text else "link")

    def step(self, explanation: Explanation, focus: Focus) -> Step:
        """Makes the step. A skipped layer has no arithmetic, so its steps give way to one that says so."""
        is_skipped = "layer" in self.depends_on and explanation.anatomy.trace.layers[focus.layer].gates.skipped
        return (depth.skipped_layer if is_skipped else self.make)(explanation, focus)

    def shown(self, substep: int = 0, aside: bool = False) -> "StepMaker":
        """Returns the aside if it is wanted and there is one, and otherwise a substep. Substep 0 is the step itself."""
        return (aside and self.aside) or (self, *self.substeps)[substep]


def _substeps(
    depends_on: tuple[Selection, ...], *makers: Callable[[Explanation, Focus], Step]
) -> tuple[StepMaker, ...]:
    return tuple(StepMaker(make, depends_on) for make in makers)


IN_A_LAYER: tuple[Selection, ...] = ("patch", "layer")
IN_A_HEAD: tuple[Selection, ...] = ("patch", "layer", "head")

# Links and saved talks hold the numbers of a step and its substep, so a new one goes at the end.
STEPS = (
    StepMaker(overview.whole_model),
    StepMaker(embedding.patches, ("patch",), substeps=_substeps(("patch",), embedding.pixel_normalisation)),
    StepMaker(embedding.projection, ("patch",), StepMaker(embedding.filters)),
    StepMaker(embedding.class_token, ("patch",)),
    StepMaker(embedding.positions, ("patch",), StepMaker(embedding.sine_positions, ("patch",))),
    StepMaker(normalisation.layer_norm, IN_A_LAYER, StepMaker(normalisation.batch_norm, IN_A_LAYER)),
    StepMaker(
        attention.attention,
        IN_A_HEAD,
        StepMaker(attention.heads, IN_A_LAYER),
        _substeps(
            IN_A_HEAD,
            attention.query_key_value,
            attention.attention_weights,
            attention.weighted_values,
            attention.attention_output,
        ),
    ),
    StepMaker(
        mlp.mlp,
        IN_A_LAYER,
        StepMaker(mlp.dropout, (*IN_A_LAYER, "seed")),
        (
            *_substeps(IN_A_LAYER, mlp.mlp_norm, mlp.mlp_hidden, mlp.mlp_output),
            StepMaker(neurons.neurons, (*IN_A_LAYER, "neuron")),
        ),
    ),
    StepMaker(
        depth.layer_after_layer,
        ("depth",),
        StepMaker(depth.attention_distance),
        _substeps(("patch", "depth"), depth.token_by_layer),
    ),
    StepMaker(
        classifier.classifier,
        ("depth",),
        StepMaker(classifier.patch_answers, ("depth",)),
        _substeps(("patch", "depth"), classifier.final_norm, classifier.logit, classifier.probability),
        details_need_classes=True,
    ),
    StepMaker(scaling.training_data, (), StepMaker(scaling.model_sizes)),
    StepMaker(rollout.building_the_rollout, ("patch", "depth")),
)
