"""Answers the questions of Explore's grid of layers and attention heads: what each part does, and where it looks."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

import torch
from typing_extensions import TypedDict

from vitdemo.app import limits
from vitdemo.app.protocol.replies import PartialReply, Status
from vitdemo.app.protocol.requests import MapRequest, PassRequest
from vitdemo.app.questions import PictureQuestion, Question
from vitdemo.app.services.scheduling.scheduler import Priority
from vitdemo.app.services.services import Services
from vitdemo.explaining.explanation import Explanation, pass_of
from vitdemo.figures.payload import HeadMaps, encode_head_maps


class EffectsRequest(PassRequest):
    # None is the most probable class without any edit, so that the grid stays on a class while it falls.
    target: int | None = None


class _LayerRequest(EffectsRequest):
    layer: int


class LayerEffects(TypedDict):
    """Each list has an entry for each of a layer's heads. Exact ones end with an entry for the whole layer."""

    effects: list[float]  # what the class's log-odds, or a regressor's value, lose without the part
    is_exact: bool
    answers: list[str] | None  # the class's probability or value with the part switched the other way, if it is known


class EffectsReply(PartialReply):
    """The first reply has only estimates, and each later one has exact effects for one more layer."""

    target: int
    label: str
    layers: list[LayerEffects]


class HeadMapsReply(TypedDict):
    heads: list[HeadMaps]


def maps_of_heads(explanation: Explanation, request: MapRequest) -> Iterator[HeadMapsReply]:
    """Yields the maps of one patch in every head and layer."""
    yield {"heads": encode_head_maps(explanation, request.view)}


async def head_effects(services: Services, request: EffectsRequest) -> AsyncIterator[EffectsReply | Status]:
    """Yields the estimate, and then the exact effects from the last layer to the first.

    Each layer is a job of its own. It gives way to other work, and visitors who ask about one example share it.
    """
    reply: Any
    async for reply in _ESTIMATE.replies(services, request):
        yield reply
    if reply["done"] == 1:
        return
    layers, choices = list(reply["layers"]), dict(request, target=reply["target"])
    for layer in reversed(range(len(layers))):
        exact: Any
        async for exact in _EXACT.replies(services, _LayerRequest.model_construct(**choices, layer=layer)):
            layers[layer] = exact  # The last one is the answer. Before it, there are statuses if the model must load.
        yield reply | {"layers": list(layers), "done": 1 - layer / len(layers)}


def is_too_large_for_exact_effects(explanation: Explanation) -> bool:
    """Judges by the first layer, which costs the most: a pass for each head, and one for the layer itself."""
    model = explanation.model
    cost = (model.family.layout.heads + 1) * model.gigaflops(explanation.grid, explanation.patch_size)
    return cost > limits.EXACT_LAYER_GIGAFLOPS


def _estimate(explanation: Explanation, request: EffectsRequest) -> Iterator[EffectsReply]:
    explanation.model.require_classes()
    target = pass_of(explanation).untouched_class if request.target is None else request.target
    estimate = explanation.head_effects(target).tolist()
    yield {
        "target": target,
        "label": explanation.prediction(target).label,
        "layers": [LayerEffects(effects=effects, is_exact=False, answers=None) for effects in estimate],
        "done": float(is_too_large_for_exact_effects(explanation)),
    }


def _exact(explanation: Explanation, request: _LayerRequest) -> Iterator[LayerEffects]:
    model, layer, edits = explanation.model, request.layer, request.edits
    target = pass_of(explanation).class_index(request.target)
    ablation = pass_of(explanation).ablation(target)
    effects = torch.cat([ablation.of_heads(layer), ablation.of_layer(layer)]).double()
    is_off = [*((layer, head) in edits.heads for head in range(len(effects) - 1)), layer in edits.layers]
    changes = torch.where(torch.tensor(is_off), effects, -effects)
    now = model.task.answers(explanation.logits.double())[target]
    flipped = now + changes if model.task.gives_values else (now.logit(1e-15) + changes).sigmoid()
    # A lone phrase is shown with its fit, which does not follow from its logit in the same way.
    answers = None if model.has_one_phrase else [model.task.text(answer) for answer in flipped.tolist()]
    yield {"effects": effects.tolist(), "is_exact": True, "answers": answers}


_ESTIMATE = PictureQuestion(_estimate, passes=3, is_cached=True)
_EXACT = PictureQuestion(_exact, priority=Priority.FINE, is_cached=True)

QUESTIONS: dict[str, Question] = {
    "head_effects": Question(head_effects),
    "maps_of_heads": PictureQuestion(maps_of_heads, is_cached=True),
}
