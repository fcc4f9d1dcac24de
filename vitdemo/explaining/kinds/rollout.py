"""Declares the default rollout, which weights attention by the size of the values that it carries."""

from collections.abc import Callable, Iterator, Sequence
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


def caption_ending_with(rule: str) -> Callable[[Explanation, "View", int, bool], str]:
    def caption(explanation: Explanation, view: "View", layer: int, from_patch: bool) -> str:
        query = query_name(explanation, from_patch)
        return f"By layer {layer + 1}, brighter patches have passed more on to {query}. {rule}"

    return caption


KIND = MapKind(
    label="Value-weighted",
    description="Where information flowed, with attention weighed by what it carries, and sinks left out.",
    family=KindFamily("Rollout", "Where information flowed, through all layers so far", position=1, in_compare=True),
    needs=("attention",),
    default_for=("attention", "classes"),
    options=("layer", "patch", "fine"),
    maps=maps,
    fine_steps=fine_steps,
    patch_maps=patch_maps,
    caption=caption_ending_with("Attention counts by what it carries."),
    value_format="share",
)
