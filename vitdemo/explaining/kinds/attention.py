"""Declares the attention map, which shows the attention weights of one layer and head."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from vitdemo.explaining.explanation import Explanation, pass_of
from vitdemo.explaining.map_kind import KindFamily, MapKind
from vitdemo.maps.rollout import raw_attention

if TYPE_CHECKING:
    from vitdemo.explaining.view import View


def maps(explanation: Explanation, view: "View") -> Tensor:
    layers = range(explanation.model.family.layout.depth)
    return torch.stack([explanation.attention(layer, view.head, view.patch) for layer in layers])


def patch_maps(explanation: Explanation, view: "View", layers: Sequence[int]) -> Iterator[Tensor]:
    trace = pass_of(explanation).trace
    return (raw_attention(trace, layer, view.head)[trace.prefix :, trace.prefix :] for layer in layers)


def caption(explanation: Explanation, view: "View", layer: int, from_patch: bool) -> str:
    query, traced = query_name(explanation, from_patch), pass_of(explanation).trace.layers[layer]
    on = traced.heads_on
    cause = "this layer is skipped" if traced.gates.skipped else "it is switched off"
    if view.head is None and not on:
        state = "is skipped" if traced.gates.skipped else "has all its attention heads switched off"
        return f"Layer {layer + 1} {state}, so no patch gets any attention in it."
    if view.head is None:
        which = "all attention heads" if traced.gates.heads is None else "the attention heads that are on"
        heads = f"This is the mean of {which}."
    elif view.head in on:
        heads = f"This is attention head {view.head + 1}."
    else:
        heads = f"This is attention head {view.head + 1}, but {cause}, so it passes nothing on."
    return f"In layer {layer + 1}, the bright patches get the most attention from {query}. {heads}"


def query_name(explanation: Explanation, from_patch: bool) -> str:
    """Returns a caption's words for the token or tokens whose map is shown."""
    if from_patch:
        return "the outlined patch"
    model, trace = explanation.model, pass_of(explanation).trace
    if trace.pooling is not None:
        return "the tokens that are pooled to give the answer"
    if not trace.reads_class_token:
        return "the average patch"
    if model.labels and model.vit.config.pool == "class":
        return "the class token, which gives the answer"
    return "the class token"


KIND = MapKind(
    label="Attention",
    description="This map shows the attention weights of one layer.",
    family=KindFamily("Attention", "This map shows the attention weights of one layer.", position=3),
    needs=("attention",),
    options=("layer", "patch", "head"),
    maps=maps,
    patch_maps=patch_maps,
    caption=caption,
    value_format="share",
)
