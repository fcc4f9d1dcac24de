"""The `Step` that every step returns, and the names and small figures that several steps share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from vitdemo.explaining.explanation import Explanation
from vitdemo.figures import parts
from vitdemo.figures.part_types import FigurePart, PicturePart
from vitdemo.figures.payload import shown_aspect
from vitdemo.inside.neuron_peaks import NeuronPeaks
from vitdemo.inside.wording import Wording, names
from vitdemo.model.config import ViTConfig
from vitdemo.model.traced_vit import TracedBlock, TracedViT
from vitdemo.model.vit import Block, ViT


class Focus(NamedTuple):
    """What the visitor has selected within a step. Patches, layers, heads and neurons count from 0."""

    patch: int
    layer: int
    head: int
    seed: int  # It decides what the aside on dropout drops.
    neuron: int | None = None  # None is the neuron that ranks first on the patch.
    searched: Sequence[NeuronPeaks] = ()  # The step on neurons looks for the strongest patches in these pictures.


@dataclass
class Step:
    """Everything that one step shows."""

    title: str
    sentences: list[str]  # Each is shown as a short paragraph.
    figure: FigurePart
    source: Sequence[Callable[..., Any]]  # "Show the code" displays these functions.
    formula: str = ""
    shapes: str = ""  # These are the shapes of the tensors that go in and come out.


def picture(explanation: Explanation, title: str = names("picture_to_point_at")) -> PicturePart:
    return parts.picture(title, shown_aspect(explanation))


def forward_source(config: ViTConfig) -> Callable[..., Any]:
    """Returns the plainest `forward` method that is true of this model."""
    return ViT.forward if config.follows_the_paper else TracedViT.forward


def block_source(config: ViTConfig) -> Callable[..., Any]:
    """Returns the plainest `forward` method that is true of this model's blocks."""
    return Block.forward if config.norm_place == "pre" and not config.layer_scale else TracedBlock.forward


def prefix_names(config: ViTConfig) -> list[str]:
    """Returns the names of the tokens that stand before the patches."""
    special = {"class_token": config.class_token, "distillation_token": config.distilled}
    registers = [names("register", register=number + 1) for number in range(config.registers)]
    return [names(key) for key, is_present in special.items() if is_present] + registers


def pooled_name(config: ViTConfig) -> str:
    """Returns the name of what the classifier reads, such as "the class token"."""
    return Wording("pooled")("distilled" if config.distilled else config.pool)
