"""Brings the output of someone's own module into a form in which vitdemo finds the logits."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from vitdemo.loading.as_is.measuring import output_of, scores_of
from vitdemo.model.module_copies import copy_sharing_weights
from vitdemo.model.outputs import LastEnding, vectors_in


def with_scores_alone(network: nn.Module, pixels: Tensor) -> nn.Module:
    """Returns a network that gives only the scores, for one that also returns its features or the winning class.

    Features are told by the fact that a linear layer reads them. If several outputs remain, nothing is chosen.
    """
    read: list[Tensor] = []

    def watch(copy: nn.Module) -> None:
        for layer in copy.modules():
            if isinstance(layer, nn.Linear):
                layer.register_forward_pre_hook(lambda _, given: read.extend(each.flatten() for each in given))

    vectors = vectors_in(output_of(network, pixels, watch))
    places = [
        place
        for place, vector in enumerate(vectors)
        if vector.is_floating_point() and not any(torch.equal(vector.flatten(), each) for each in read)
    ]
    return _followed_by(network, partial(_vector_at, places[0])) if len(vectors) > len(places) == 1 else network


def with_plain_ending(network: nn.Module, pixels: Tensor) -> nn.Module:
    """Returns a network that ends in one softmax or sigmoid, for one that computes probabilities in another way.

    An ensemble, for example, returns the mean of several. Taken for logits, they would be squashed a second time.
    """
    with LastEnding() as last:
        scores = scores_of(network, pixels)
    if last.gives(scores) or scores.min() < 0 or scores.max() > 1:
        return network
    if scores.shape[1] > 1 and _is_near(scores.sum(dim=1), 1):
        return _followed_by(network, _as_softmax)
    if last.name == "sigmoid" and all(_follows_sigmoids_to(limit, network, pixels) for limit in (0, 1)):
        return _followed_by(network, _as_sigmoid)
    return network


def _followed_by(network: nn.Module, change: Any) -> nn.Module:
    copy = copy_sharing_weights(network)
    copy.register_forward_hook(lambda _module, _inputs, output: change(output))
    return copy


def _vector_at(place: int, output: Any) -> Tensor:
    return vectors_in(output)[place]


def _as_softmax(output: Any) -> Tensor:
    probabilities = _vector_at(0, output)
    return probabilities.clamp_min(1e-30).log().softmax(dim=1 if probabilities.ndim > 1 else 0)


def _as_sigmoid(output: Any) -> Tensor:
    return _vector_at(0, output).logit(eps=1e-7).sigmoid()


def _is_near(values: Tensor, value: float) -> bool:
    return bool((values - value).abs().max() < 1e-5)


def _follows_sigmoids_to(limit: float, network: nn.Module, pixels: Tensor) -> bool:
    """Says whether all scores take this value when all sigmoids do, as a weighted mean of sigmoids would."""
    with _FixedSigmoids(limit):
        scores = scores_of(network, pixels)
    return _is_near(scores, limit)


class _FixedSigmoids(TorchFunctionMode):
    """A context in which every sigmoid returns one value."""

    def __init__(self, value: float) -> None:
        super().__init__()
        self._value = value

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        return result.fill_(self._value) if getattr(func, "__name__", "") in ("sigmoid", "sigmoid_") else result
