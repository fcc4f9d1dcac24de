"""Declares the default rollout, which weights attention by the size of the values that it carries."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from torch import Tensor

from vitdemo.explaining.explanation import Explanation, pass_of
from vitdemo.explaining.kinds.attention import query_name
from vitdemo.explaining.map_kind import KindFamily, MapKind
from vitdemo.maps.fine import FineStep
from vitdemo.maps.rollout import patch_rollouts, transitions

if TYPE_CHECKING:
    from vitdemo.explaining.view import View


def maps(explanation: Explanation, view: "View", weighted: bool = True) -> Tensor:
    return explanation.rollout(weighted, patch=view.patch, fusion=view.fusion, discard=view.discard)


def fine_steps(explanation: Explanation, view: "View", weighted: bool = True) -> Iterator[FineStep]:
    return pass_of(explanation).fine_rollout_steps(weighted, view.patch, view.fusion, view.discard)


def patch_maps(
    explanation: Explanation, view: "View", layers: Sequence[int], weighted: bool = True
) -> Iterator[Tensor]:
    trace = pass_of(explanation).trace
    rollouts = patch_rollouts(trace, transitions(trace, weighted, view.fusion, view.discard))
    # A layer's rollout builds on all earlier layers, so those are computed too.
    return (rollout.flatten(1) for layer, rollout in enumerate(islice(rollouts, max(layers) + 1)) if layer in layers)


def caption(explanation: Explanation, view: "View", layer: int, from_patch: bool, name: str = "a rollout map") -> str:
    model = explanation.model
    if model.labels and not from_patch and layer == model.family.layout.depth - 1:
        return f"Bright patches contributed most to the model’s answer. This colouring is called {name}."
    query = query_name(explanation, from_patch)
    return f"By layer {layer + 1}, the bright patches have contributed most to {query}. This is {name}."


KIND = MapKind(
    label="Value-weighted",
    description="This method scales each attention weight by the length of its value, and leaves out attention sinks.",
    family=KindFamily("Rollout", "This map shows how much each patch contributed.", position=1, in_compare=True),
    needs=("attention",),
    default_for=("attention", "classes"),
    options=("layer", "patch", "fine"),
    maps=maps,
    fine_steps=fine_steps,
    patch_maps=patch_maps,
    caption=caption,
    value_format="share",
)
