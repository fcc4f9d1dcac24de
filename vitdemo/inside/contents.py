"""The table of contents: the Inside tab's steps in order, each with its aside."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from vitdemo.explaining.explanation import Explanation
from vitdemo.inside import attention, classifier, depth, embedding, mlp, normalisation, overview, rollout, scaling
from vitdemo.inside.step import Focus, Step
from vitdemo.inside.wording import Wording

# The page has two selected layers: "layer" is the one that steps 5 to 7 walk through, and "depth" is Explore's.
Selection = Literal["patch", "layer", "depth", "head", "seed"]


class StepMaker(NamedTuple):
    make: Callable[[Explanation, Focus], Step]
    depends_on: tuple[Selection, ...] = ()  # The page asks for the step again when one of these changes.
    aside: "StepMaker | None" = None

    @property
    def link(self) -> str:
        """The text of the link to an aside. Its section in `wording.toml` has the name of its function."""
        return Wording(self.make.__name__)("link")


# Links and saved talks hold a step's number, so a new step goes at the end.
STEPS = (
    StepMaker(overview.whole_model),
    StepMaker(embedding.patches, ("patch",)),
    StepMaker(embedding.projection, ("patch",), StepMaker(embedding.filters)),
    StepMaker(embedding.class_token, ("patch",)),
    StepMaker(embedding.positions, ("patch",), StepMaker(embedding.sine_positions, ("patch",))),
    StepMaker(normalisation.layer_norm, ("patch", "layer"), StepMaker(normalisation.batch_norm, ("patch", "layer"))),
    StepMaker(attention.attention, ("patch", "layer", "head"), StepMaker(attention.heads, ("patch", "layer"))),
    StepMaker(mlp.mlp, ("patch", "layer"), StepMaker(mlp.dropout, ("patch", "layer", "seed"))),
    StepMaker(depth.layer_after_layer, ("depth",), StepMaker(depth.attention_distance)),
    StepMaker(classifier.classifier, ("depth",), StepMaker(classifier.patch_answers, ("depth",))),
    StepMaker(scaling.training_data, (), StepMaker(scaling.model_sizes)),
    StepMaker(rollout.building_the_rollout, ("patch", "depth")),
)
