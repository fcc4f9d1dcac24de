"""Turns a module that our ViT cannot reproduce into a model that runs as it is, on a copy."""

import copy
from dataclasses import replace
from typing import Any

from torch import Tensor, nn

from vitdemo.errors import InputError
from vitdemo.loading.as_is.libraries import describe
from vitdemo.loading.as_is.measuring import input_channels, measured, noise, output_of, scores_of
from vitdemo.loading.as_is.own_outputs import with_plain_ending, with_scores_alone
from vitdemo.loading.converting.foreign_model import check_finite
from vitdemo.loading.converting.unsupported import UnsupportedPart, refusing_unsupported
from vitdemo.loading.converting.wrappers import adds_weights, pass_down_timm_record, with_wrappers, wrappers_of
from vitdemo.model.as_is import AsIsNetwork
from vitdemo.model.loaded import Model
from vitdemo.model.module_copies import independent_copy
from vitdemo.pictures.framing import Size

USUAL_SIDES = (224, 32, 28, 64, 96, 128, 256, 299, 384, 48, 150, 160, 192, 227, 320, 448, 512)


def open_as_is(module: nn.Module, name: str | None, size: Size | None, why_not_ours: str | None) -> Model:
    """Returns a model that runs a copy of `module`. For a ViT, `why_not_ours` says why it could not be converted."""
    whole = independent_copy(module)
    check_finite(whole)
    pass_down_timm_record(whole)
    channels = input_channels(whole)
    part, source = describe(whole, channels)
    wrappers = wrappers_of(part, whole)
    source = with_wrappers(source, wrappers)
    inner = part if _only_wraps_timm(wrappers) else whole
    remarks = [f"It runs as it is, so vitdemo does not see its attention: {why_not_ours}."] if why_not_ours else []
    if not (size := size or source.size):
        size = _first_size_that_runs(inner, channels)
        remarks.append(
            f"Its input is assumed to be {size[0]} × {size[1]} pixels. If it was trained on another size, load it "
            "with image_size=."
        )
    has_head = source.has_head or adds_weights(wrappers)
    blueprint, pixels = source.blueprint if inner is part else None, noise(channels, size, count=2)
    if not blueprint:
        _check_one_view(inner, pixels)
    tidied = inner if blueprint else with_plain_ending(with_scores_alone(inner, pixels), pixels)
    network = measured(tidied, channels, size, has_head, blueprint)
    source.provenance = replace(source.provenance, remarks=tuple(remarks))
    if not blueprint and _normalises_pixels(inner, part if part is not inner else None, pixels[:1]):
        fault = "it normalises the pixels itself. If it takes them from 0 to 1, its mean is 0 and its std is 1"
        source.provenance = replace(source.provenance, preprocessing_fault=fault)
    return source.as_model(name or source.name, network, network.config.ending)


def at_size(model: Model, size: Size) -> Model:
    """Returns the model for another input size than its source records."""
    network, (height, width) = model.network, model.config.input_size
    if not isinstance(network, AsIsNetwork):
        raise InputError(f"{model.title} is a ViT that records its size, {height} × {width}. Leave out the image size.")
    with refusing_unsupported(model.title):
        config, has_head = network.config, network.config.head is not None
        fresh = measured(network.inner, config.channels, size, has_head, config.blueprint).config
    resized = copy.copy(network)
    kept = {name: getattr(config, name) for name in ("classes", "ending", "has_one_logit", "new_head_width")}
    resized.config = replace(fresh, **kept)
    return replace(model, network=resized)


def _first_size_that_runs(network: nn.Module, channels: int) -> Size:
    """Returns the first of the usual input sizes at which the network gives scores."""
    failures = []
    for side in USUAL_SIDES:
        pixels = noise(channels, (side, side), count=2)
        try:
            scores_of(with_scores_alone(network, pixels), pixels)
        except UnsupportedPart as error:
            failures.append(error)
        else:
            return side, side
    raise UnsupportedPart(f"{failures[0]}. If it takes another size, load it with image_size=(height, width)")


def _check_one_view(network: nn.Module, pixels: Tensor) -> None:
    """Refuses a network that reads several views of a picture. The map of a mirrored view would itself be mirrored."""
    calls: list[nn.Module] = []

    def watch(copy: nn.Module) -> None:
        for part in copy.modules():
            if isinstance(part, nn.Conv2d):
                part.register_forward_pre_hook(lambda part, _: calls.append(part))

    output_of(network, pixels, watch)
    if calls and calls.count(calls[0]) > 1:
        raise UnsupportedPart(
            "it reads several views of each picture, as test-time augmentation does, and a map can show only one. "
            "Give the network that is inside it"
        )


def _only_wraps_timm(wrappers: list[nn.Module]) -> bool:
    """Says whether these are Transformers' own wrapper, which adds nothing, and the network of timm's in it."""
    whole = wrappers[0]
    is_plain = type(whole).__name__ == "TimmWrapperForImageClassification" and not whole._forward_hooks
    return is_plain and len(wrappers) == 2


def _normalises_pixels(whole: nn.Module, library_part: nn.Module | None, pixels: Tensor) -> bool:
    """Says whether the pixels are shifted or scaled before a library's network, or the first convolution, gets them.

    vitdemo must then not assume a normalisation of its own, which would be applied twice.
    """
    arrived: list[Tensor] = []
    paths = [path for path, part in whole.named_modules() if part is library_part or isinstance(part, nn.Conv2d)]

    def keep(_: nn.Module, given: Any) -> None:
        arrived.extend(each.clone() for each in given[:1] if not arrived and isinstance(each, Tensor))

    # These pixels are smooth, so that resizing them changes neither their mean nor their spread.
    smooth = pixels.new_tensor([0.25, 0.75]).repeat_interleave((pixels.shape[-1] + 1) // 2)[: pixels.shape[-1]]
    smooth = smooth.expand_as(pixels)
    output_of(whole, smooth, lambda own: [own.get_submodule(path).register_forward_pre_hook(keep) for path in paths])
    if not arrived or arrived[0].ndim != 4 or arrived[0].shape[1] not in (1, 3):
        return False
    return bool((arrived[0].max() - 0.75).abs() > 0.1 or (arrived[0].median() - 0.5).abs() > 0.3)
